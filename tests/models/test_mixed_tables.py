"""`TableEncoder`, and the ready-made networks on tables that need one."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import vernal as vn
from tests.support import assert_trees_equal
from tests.tables import mean_of, mixed_table
from vernal import distributions as dist
from vernal import metrics, nn
from vernal.nn.noise import uniforms

FRAME, Y = mixed_table()
KEY = jax.random.key(0)
SMALL = {"key": KEY, "width": 4, "depth": 1, "bins": 2}
LABELS = np.where(np.median(Y) < Y, "high", "løw")
SGD = optax.sgd(0.01)


def fit(model, data, **options):
    options = {"validation": None, "optimizer": SGD, "steps": 2} | options
    return vn.fit(model, data, key=KEY, progress=False, **options)


class Own(vn.Module):
    encoder: nn.TableEncoder
    head: nn.Head

    def __init__(self, frame, key):
        self.encoder = nn.TableEncoder(frame, key=key, bins=2)
        self.head = nn.Head(dist.Normal, self.encoder.out_features, key=key)

    def __call__(self, x):
        return self.head(self.encoder(x))


def test_the_vector_is_the_numbers_their_ramps_the_flags_and_the_embeddings():
    x = np.arange(-200.0, 201)
    frame = pd.DataFrame({"x": x, "odd": x % 2 == 1, "name": [f"n{n % 20:02}" for n in range(401)]})
    encoder = nn.TableEncoder(frame, key=KEY, bins=4, embedding_size=3)
    ramps = np.clip((x[:, None] - [-200, -100, 0, 100]) / 100, 0, 1)
    parts = x / x.std(), 2 * (ramps - ramps.mean(0)), frame["odd"] - 0.5
    expected = np.column_stack([*parts, encoder.embeddings[1 + np.arange(401) % 20]])
    assert encoder.out_features == 9
    assert_allclose(vn.predict(encoder, frame), expected, atol=1e-4)


def test_a_far_value_is_pulled_in_and_keeps_its_order():
    encoder = nn.TableEncoder(np.sin(np.arange(100.0)), key=KEY, bins=0)
    near, far, wild = vn.predict(encoder, [3.0, 1e3, 1e300])[:, 0]
    assert 3 < near < far < wild < 100


def test_a_module_of_ones_own_takes_frames_wherever_it_holds_the_encoder():
    model = vn.Ensemble(lambda key: Own(FRAME, key), 2, key=KEY)
    untidy = pl.from_pandas(FRAME[FRAME.columns[::-1]].assign(extra="x"))
    trained = fit(model, (FRAME, Y), validation=(untidy, Y)).model
    streamed = fit(model, [(untidy[:100], Y[:100]), (FRAME[100:], Y[100:])]).history["loss"]
    assert np.isfinite(streamed).all()
    assert not np.array_equal(trained.members.encoder.embeddings, model.members.encoder.embeddings)
    expected = vn.predict(trained, FRAME).components.loc
    assert_array_equal(vn.predict(trained, untidy).components.loc, expected)
    assert_allclose(vn.apply(trained, untidy)[0].components.loc, expected, atol=1e-5)
    assert_allclose(trained[0](FRAME.iloc[3]).loc, expected[3, 0], atol=1e-5)
    with pytest.raises(TypeError, match=r"iloc\[\[0\]\]"):
        vn.predict(trained, FRAME.iloc[0])
    for from_json in (FRAME.iloc[0].to_dict(), FRAME.to_dict("list"), FRAME.to_dict("records")):
        with pytest.raises(TypeError, match=r"dict.*pandas\.DataFrame"):
            vn.predict(trained, from_json)


def test_two_encoders_share_a_frame_beside_another_input():
    def model(encoders, inputs):
        return jnp.concatenate([*(encoder(inputs["table"]) for encoder in encoders), inputs["v"]])

    encoders = [nn.TableEncoder(FRAME[[name]], key=KEY, bins=0) for name in ("age", "city")]
    joined = vn.predict(eqx.Partial(model, encoders), {"table": FRAME, "v": Y[:, None]})
    expected = np.column_stack([*(vn.predict(encoder, FRAME) for encoder in encoders), Y])
    assert_allclose(joined, expected, atol=1e-6)


def test_encoded_rows_go_through_jit_and_a_step_of_ones_own():
    model = Own(FRAME, KEY)
    rows = model.encoder.schema.encode(FRAME)
    assert_allclose(jax.jit(vn.predict)(model, rows).loc, vn.predict(model, FRAME).loc, atol=1e-5)
    step = vn.make_step(vn.objectives.nll, SGD)
    _, logs = step(vn.TrainState.create(model, SGD, KEY), (rows[:8], Y[:8]))
    assert_allclose(logs["loss"], metrics.nll(vn.predict(model, FRAME[:8]), Y[:8]), rtol=1e-5)
    with pytest.raises(TypeError, match=r"'city' is read on the host.*encode"):
        jax.jit(lambda row: model(row))(jnp.zeros(8))


def test_an_array_with_gaps_can_be_traced_and_differentiated():
    x = FRAME[["age", "count"]].to_numpy()
    model = nn.Regressor(x, Y, **SMALL)
    assert_allclose(vn.filter_jit(vn.predict)(model, x).loc, vn.predict(model, x).loc, atol=1e-5)
    slopes = jax.grad(lambda row: model(row).loc)(jnp.array([jnp.nan, 1.5]))
    rise = np.diff(vn.predict(model, [[None, 1.49], [None, 1.51]]).loc)[0]
    assert_allclose(slopes, [0, rise / 0.02], atol=1e-3)


def test_only_a_table_that_needs_an_encoder_gets_one():
    numbers = FRAME[["count", "member"]]
    assert nn.Regressor(numbers, Y, **SMALL).encoder is None
    for options in ({"categorical": ["count"]}, {"schema": vn.data.Schema(numbers)}):
        assert nn.Regressor(numbers, Y, **SMALL, **options).schema.columns == ("count", "member")
    with pytest.warns(UserWarning, match=r"'count' is categorical.*categorical=\['count'\]"):
        assert nn.Regressor(numbers.astype({"count": "category"}), Y, **SMALL).encoder is None


def test_a_model_of_plain_numbers_says_how_to_read_text_and_not_with_dummies():
    with pytest.raises(TypeError, match=r"'city', holds text.*nn\.TableEncoder") as refusal:
        vn.predict(eqx.nn.Linear(1, 1, key=KEY), FRAME[["city"]])
    assert "dummies" not in str(refusal.value)


def test_a_missing_target_stays_an_error():
    with pytest.raises(ValueError, match=r"y holds NaN .* row 2"):
        nn.Regressor(FRAME, np.where(FRAME.index == 2, np.nan, Y), **SMALL)
    with pytest.raises(ValueError, match=r"missing label.* row 2"):
        nn.Classifier(FRAME, pd.Series(LABELS).where(FRAME.index != 2), **SMALL)


@pytest.mark.parametrize(
    "labels",
    [LABELS, LABELS.tolist(), pl.Series(LABELS), pd.Categorical(LABELS, ["løw", "high"])],
    ids=["array", "list", "polars", "categorical"],
)
def test_a_classifier_keeps_its_classes(labels):
    model = nn.Classifier(FRAME, labels, **SMALL)
    assert model.classes.tolist() == ["high", "løw"]
    assert_array_equal(model.classes[model.encode_labels(labels)], LABELS)
    assert model.encode_labels(["løw"]).tolist() == [1]  # Also in a split with one class.
    numbered = fit(nn.Classifier(FRAME, 2, **SMALL), (FRAME, (LABELS == "løw") * 1))
    assert_array_equal(fit(model, (FRAME, labels)).history["loss"], numbered.history["loss"])


@pytest.mark.parametrize("classes", [[-1, 1], [1, 2], [False, True], [0.5, 10.0]])
def test_numbers_as_labels_are_matched_by_value(classes):
    labels = np.array(classes)[np.arange(200) % 2]
    model = nn.Classifier(FRAME, labels, **SMALL)
    assert model.classes.tolist() == classes
    assert_array_equal(model.encode_labels(labels), np.arange(200) % 2)


def test_an_unknown_label_is_refused_unless_it_is_masked():
    model, labels = nn.Classifier(FRAME, LABELS, **SMALL), [*LABELS[:-1], "other"]
    with pytest.raises(ValueError, match=r"'other' in row 199.*classes are"):
        fit(model, (FRAME, labels))
    assert np.isfinite(fit(model, (FRAME, labels, FRAME.index < 199)).history["loss"]).all()
    with pytest.raises(ValueError, match="measurements"):
        nn.Classifier(FRAME, Y, **SMALL)


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(
    "family", [dist.Poisson, dist.NegativeBinomial, dist.Gamma, dist.Normal, dist.LogNormal]
)
def test_the_exposure_multiplies_the_mean(family):
    frame = FRAME.assign(years=np.linspace(0.1, 2, 200))
    model = nn.Regressor(frame, np.arange(200) % 3 + 1, **SMALL, family=family, exposure="years")
    yearly = vn.predict(model, frame.assign(years=1)).mean()
    assert_allclose(vn.predict(model, frame).mean(), yearly * frame["years"].to_numpy(), rtol=1e-4)


def test_a_family_without_units_takes_no_exposure():
    with pytest.raises(TypeError, match=r"exposure.*Beta"):
        nn.Regressor(FRAME.assign(t=1.0), Y, **SMALL, family=dist.Beta, exposure="t")


@pytest.mark.parametrize("x", [FRAME, FRAME[["count"]]], ids=["mixed", "numbers"])
def test_noise_acts_in_training_alone(x):
    noisy, plain = (nn.Regressor(x, Y, **SMALL, noise=noise) for noise in (0.1, 0))
    assert_trees_equal(vn.predict(noisy, x), vn.predict(plain, x))
    assert np.std(vn.apply(noisy, x.iloc[[0] * 50], KEY)[0].loc) > 1e-3
    with pytest.raises(TypeError, match="key"):
        vn.apply(noisy, x)


def test_the_cheap_noise_is_uniform_and_uncorrelated():
    def draw(key):
        return jnp.concatenate([uniforms(key, stream, jnp.zeros(16)) for stream in range(3)])

    draws = np.asarray(jax.vmap(draw)(jax.random.split(KEY, 4000)))
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 1e-3
    assert abs(np.corrcoef(draws.T) - np.eye(48)).max() < 5 / np.sqrt(4000)


@pytest.mark.exhaustive
def test_a_regressor_learns_the_effect_of_every_kind_of_column():
    (frame, y), (test, _) = mixed_table(3000), mixed_table(500, seed=1)
    run = vn.fit(nn.Regressor(frame, y, key=KEY), (frame, y), key=KEY, progress=False)
    assert metrics.rmse(vn.predict(run.model, test), mean_of(test)) < 0.1  # The least effect: 0.29.


@pytest.mark.exhaustive
def test_dummies_of_rare_levels_do_no_worse_than_ridge_regression():
    rng = np.random.default_rng(0)
    level, x = np.minimum(rng.zipf(1.3, 3000), 300), rng.uniform(-2, 2, 3000)
    y = np.sin(2 * x) + 0.3 * rng.normal(size=301)[level] + rng.normal(0, 0.3, 3000)
    table = np.column_stack([x, pd.get_dummies(level)])
    train, test = table[:2400], table[2400:]
    ridge = np.linalg.solve(train.T @ train + np.eye(table.shape[1]), train.T @ y[:2400])
    run = vn.fit(nn.Regressor(train, y[:2400], key=KEY), (train, y[:2400]), key=KEY, progress=False)
    assert metrics.rmse(vn.predict(run.model, test), y[2400:]) < 0.7 * np.std(
        test @ ridge - y[2400:]
    )


def test_labels_that_look_like_places_or_like_each_other_are_kept_apart():
    labels = 10**18 + np.arange(2)
    assert nn.Classifier(np.eye(2), labels, key=KEY).classes.tolist() == labels.tolist()
    with pytest.raises(ValueError, match=r"holds 1 .* classes are \['1', '2'\]"):
        nn.Classifier(np.eye(2), ["1", "2"], key=KEY).encode_labels([1, 1])
