"""Files that were saved in format 1 still open. A failure here calls for a migration.

Each file holds what the function of its name, here or in `released.py`, returned then. Never
rewrite them: add new ones.
"""

import shutil
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file

import vernal as vn
from tests.checkpoint import released
from tests.support import assert_trees_equal
from vernal import bijectors, nn
from vernal import distributions as dist

FOLDER = Path(__file__).with_name("version_1")
X = np.sin(np.arange(120.0) ** 2).reshape(60, 2)
Y = 10 + X[:, 0] ** 2 - X[:, 1]
ADAM = optax.adam(0.01)

# Parts of the names in the files, and how they are spelled now.
RENAMED = {"._ramps.": "._piecewise_linear."}


def ensemble():
    def member(key):
        return nn.Regressor(X, Y, key=key, width=4, bins=2)

    return vn.Ensemble(member, 2, key=jax.random.key(0))


def run(folder, steps=25):
    options = {"optimizer": ADAM, "batch_size": 16, "validation": 0.1, "progress": False}
    return vn.fit(
        ensemble(), (X, Y), key=jax.random.key(1), steps=steps, checkpoint=folder, **options
    )


def values():
    normal, coin = dist.Normal([0.0, 1.0], 2.0), dist.Categorical(probs=[0.25, 0.75])
    one = [dist.Exponential, dist.HalfNormal, dist.HalfCauchy, dist.Chi2, dist.Poisson, dist.Delta]
    two = [dist.LogNormal, dist.Cauchy, dist.Uniform, dist.Gamma, dist.Beta, dist.Laplace]
    two += [dist.Logistic, dist.Gumbel, dist.Weibull, dist.InverseGamma]
    steps = [bijectors.Affine(1.0, 2.0), bijectors.Inverse(bijectors.Softplus()), bijectors.Exp()]
    families = [
        *(family(3.0) for family in one),
        *(family(2.0, 3.0) for family in two),
        dist.StudentT(4.0, 1.0, 2.0),
        dist.TruncatedNormal(0.0, 1.0, -2.0, 3.0),
        dist.Dirichlet([1.0, 2.0]),
        dist.Bernoulli(logits=0.5),
        dist.Geometric(probs=0.25),
        dist.Binomial(5, probs=0.25),
        dist.NegativeBinomial(5.0, logits=0.5),
        dist.BetaBinomial(2.0, 3.0, 5),
        dist.Multinomial(5, logits=[0.0, 1.0]),
        dist.MultivariateNormal([0.0, 1.0], scale_tril=[[1.0, 0.0], [0.5, 2.0]]),
        dist.LowRankMultivariateNormal([0.0, 1.0], [[1.0], [2.0]], [3.0, 4.0]),
        normal.to_event(1),
        dist.Mixture(coin, normal),
        dist.Mixture(coin, [dist.Normal(0.0, 1.0), dist.Cauchy(2.0, 3.0)]),
        dist.Transformed(dist.Gamma(2.0, 3.0), bijectors.Chain(steps)),
        dist.ZeroInflated(dist.Poisson(3.0), 0.25),
        dist.Censored(normal, -1.0, 1.0),
        dist.HiddenMarkov(coin, dist.Categorical(logits=np.eye(2)), normal, 3),
    ]
    return {
        "families": families,
        "key": jax.random.key(7),
        "bfloat16": jnp.array([1.5, -2], jnp.bfloat16),
        "complex": jnp.array([1 + 2j]),
        "numpy": np.array([2**40]),
        "epoch": 3,
    }


def layers():
    key = jax.random.key(0)
    return {
        "classifier": nn.Classifier(X, 3, key=key, width=2, bins=0),
        "head": nn.Head(dist.Normal, 2, key=key, components=2),
        "learnable": nn.Learnable(dist.Gamma(2.0, 3.0)),
        "sequential": nn.Sequential([eqx.nn.Linear(2, 2, key=key), nn.BatchNorm(2), jax.nn.relu]),
        "stacked": nn.Stacked(lambda k: eqx.nn.Linear(2, 2, key=k), 2, key=key),
        "recurrent": nn.Recurrent(eqx.nn.GRUCell(2, 2, key=key)),
    }


def test_distributions_keys_and_other_values_come_back_as_they_were():
    expected = values()
    blank = jax.tree.map(lambda leaf: leaf if isinstance(leaf, int) else zeros(leaf), expected)
    assert_trees_equal(vn.load(FOLDER / "values.safetensors", blank | {"epoch": 0}), expected)


def zeros(array):
    return (np if isinstance(array, np.ndarray) else jnp).zeros_like(array)


def load_whole(build):
    """The file of this function's name, having checked that each array is in its named place."""
    path = FOLDER / f"{build.__name__}.safetensors"
    loaded = vn.load(path, vn.filter_eval_shape(build))
    leaves = jax.tree.leaves_with_path(eqx.filter(loaded, eqx.is_array))
    arrays = {jax.tree_util.keystr(place): array for place, array in leaves}
    stored = {name_today(name): array for name, array in load_file(path).items()}
    assert arrays.keys() == stored.keys()
    for name, array in stored.items():
        assert_array_equal(arrays[name], array, err_msg=name, strict=True)
    return loaded


def name_today(name):
    for old, new in RENAMED.items():
        name = name.replace(old, new)
    return name


def test_layers_get_every_array_of_the_file():
    load_whole(layers)


@pytest.mark.exhaustive
@pytest.mark.parametrize("group", released.GROUPS)
def test_models_give_the_outputs_that_they_gave(group):
    assert_gives_the_stored_outputs(load_whole(group), group)


def test_networks_that_were_frozen_in_a_learnable_keep_their_weights_and_can_now_train():
    like = vn.filter_eval_shape(released.holding_networks, 7)
    models = vn.load(FOLDER / "holding_networks.safetensors", like)
    assert_gives_the_stored_outputs(models, released.holding_networks)
    shapes = [array.shape for array in jax.tree.leaves(vn.partition(models["flow"])[0])]
    assert sorted(shapes) == [(1,), (1,), (1, 1), (2,)]  # Bias, scale, weight and loc.


@pytest.mark.exhaustive
def test_the_optimiser_starts_afresh_for_weights_that_were_frozen():
    path, model = FOLDER / "flow_train_state.safetensors", released.holding_networks(7)["chain"]
    like = vn.TrainState.create(model, released.ADAM, jax.random.key(0))
    state, stored = vn.load(path, like), load_file(path)
    flow = state.model()
    for index, link in enumerate(flow.bijector.bijectors):
        assert_array_equal(
            link.layer.weight, stored[f"state._start.bijector.bijectors[{index}].layer.weight"]
        )
    moments = jax.tree.leaves(state.opt_state[0].nu)
    assert sorted(bool(array.any()) for array in moments) == [False] * 4 + [True] * 2
    with pytest.raises(ValueError, match="missing the arrays opt_state"):
        vn.load(path, vn.filter_eval_shape(lambda: like))


@pytest.mark.exhaustive
def test_a_run_whose_network_was_frozen_goes_on(tmp_path):
    folder = shutil.copytree(FOLDER / "run_of_flow", tmp_path / "run")
    losses = released.fit_flow(folder, steps=6).history["loss"]
    stored = load_file(FOLDER / "run_of_flow" / "run.safetensors")["['history']['loss']"]
    assert_array_equal(losses[:4], stored)
    assert len(losses) == 6


def assert_gives_the_stored_outputs(models, group):
    stored = load_file(FOLDER / f"{group.__name__}.outputs.safetensors")
    points = {name: stored[f"{name}: points"] for name in models}
    for name, output in released.outputs(models, points).items():
        assert_allclose(output, stored[f"{name}: output"], rtol=1e-4, atol=1e-4, err_msg=name)


def assert_knows_its_columns(model, is_ready_made=False):
    swapped = released.FRAME[["dose", "age"]]
    if is_ready_made:
        assert_trees_equal(vn.predict(model, swapped), vn.predict(model, released.FRAME))
    else:
        with pytest.raises(ValueError, match="their order"):
            vn.predict(model, swapped)
    with pytest.raises(ValueError, match=r"missing \['age'\], extra \['year'\]"):
        vn.predict(model, released.FRAME.rename(columns={"age": "year"}))


def test_loaded_models_know_their_columns():
    models = load_whole(released.on_frames)
    for name, model in models.items():
        assert_knows_its_columns(model, is_ready_made=not name.startswith("trained"))
    line = models["trained module"]
    assert_allclose(vn.predict(line, released.FRAME).mean(), released.X @ line.weight, atol=1e-6)


def test_a_model_of_other_columns_does_not_take_the_file(monkeypatch):
    monkeypatch.setattr(released, "FRAME", released.FRAME[["dose", "age"]])
    with pytest.raises(ValueError, match=r"'age', 'dose'.* in the file but .*'dose', 'age'"):
        load_whole(released.on_frames)


def test_a_run_on_a_frame_goes_on_and_keeps_its_columns(tmp_path):
    start, folder = released.Line(jnp.zeros(2)), FOLDER / "run_on_frame"
    resumed = released.fit_on_frame(start, shutil.copytree(folder, tmp_path / "run"), steps=6)
    stored = load_file(folder / "run.safetensors")["['history']['loss']"]
    assert_array_equal(resumed.history["loss"][:4], stored)
    assert len(resumed.history["loss"]) == 6
    assert_knows_its_columns(resumed.model)


def test_a_trained_ensemble_predicts_what_it_did():
    like = {"model": vn.filter_eval_shape(ensemble), "log_prob": np.zeros(60, np.float32)}
    saved = vn.load(FOLDER / "ensemble.safetensors", like)
    assert_allclose(vn.predict(saved["model"], X).log_prob(Y), saved["log_prob"], atol=1e-4)


@pytest.mark.exhaustive
def test_a_run_goes_on_from_its_folder(tmp_path):
    resumed = run(shutil.copytree(FOLDER / "run", tmp_path / "run"), steps=50)
    stored = load_file(FOLDER / "run" / "run.safetensors")["['history']['loss']"]
    assert_array_equal(resumed.history["loss"][:25], stored)
    assert_allclose(resumed.history["loss"], run(None, steps=50).history["loss"], atol=1e-3)


def test_a_file_of_this_format_asks_for_a_like():
    with pytest.raises(ValueError, match=r"release 0\.1\.0.*load\(path, like\)"):
        vn.load(FOLDER / "layers.safetensors")


def test_networks_keep_the_scaling_that_they_saved():
    like = {"model": released.on_wild_data(), "mean": np.zeros(20, np.float32)}
    saved = vn.load(FOLDER / "on_wild_data.safetensors", like)
    assert saved["model"][0].y_scale > 1000 * like["model"][0].y_scale
    # The last column is now centred before it is rounded, so this gives it as it was seen then.
    rows = released.WILD_X.astype(np.float32)
    assert_allclose(vn.predict(saved["model"], rows).mean(), saved["mean"], rtol=1e-5)


def test_a_run_goes_on_with_the_scaling_that_it_saved_even_twice(tmp_path):
    folder = shutil.copytree(FOLDER / "run_on_wild_data", tmp_path / "run")
    stored = load_file(folder / "run.safetensors")
    for steps in (6, 8):
        resumed = released.fit_on_wild_data(folder, steps)
        assert_array_equal(resumed.history["loss"][:4], stored["['history']['loss']"])
        assert len(resumed.history["loss"]) == steps
        assert_array_equal(resumed.model.members.y_scale, stored["['last'].state.members.y_scale"])


def test_a_network_that_was_made_from_a_pyarrow_table_loads():
    table = pa.table({"a": X[:, 0], "b": X[:, 1]})
    like = nn.Regressor(table, Y, key=jax.random.key(0), width=2, bins=0)
    model, expected = vn.load(FOLDER / "on_pyarrow.safetensors", (like, np.zeros(60, "f")))
    assert_allclose(vn.predict(model, table.select(["b", "a"])).loc, expected, rtol=1e-5)
