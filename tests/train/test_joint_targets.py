"""Predicting, scoring and fitting targets that are pytrees."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import vernal as vn
from vernal import distributions as dist
from vernal import metrics, nn

exhaustive = pytest.mark.exhaustive
X = np.linspace(-1, 1, 8, dtype=np.float32)
Y = {"size": np.exp(X), "kind": np.arange(8) % 3}
WEIGHTS = np.arange(8.0)
PROBS = np.array([0.2, 0.3, 0.5])
EACH = -(stats.expon(scale=np.exp(-X)).logpdf(Y["size"]) + np.log(PROBS[Y["kind"]]))
TEMPLATE = dist.Joint({"size": dist.Exponential(1.0), "kind": dist.Categorical(probs=PROBS)})
QUIET = {"validation": None, "progress": False}


def model(x):
    return TEMPLATE.replace(size=dist.Exponential(jnp.exp(x)))


def test_both_likelihoods_take_pytrees_weights_and_masks():
    masked = {
        "size": np.where(WEIGHTS, Y["size"], np.nan),
        "kind": np.where(WEIGHTS, Y["kind"], -1),
    }
    expected = np.average(EACH, weights=WEIGHTS)
    assert_allclose(metrics.nll(model(X), Y), EACH.mean(), rtol=1e-5)
    assert_allclose(metrics.nll(model(X), masked, weights=WEIGHTS), expected, rtol=1e-5)
    assert_allclose(vn.objectives.nll(model, (X, masked, WEIGHTS))[0], expected, rtol=1e-5)


@exhaustive
def test_one_prediction_serves_all_rows_and_tuples_stand_for_lists():
    d, y = dist.Joint([dist.Normal(), dist.Normal(1.0)]), (X, 2 * X)
    expected = -(stats.norm.logpdf(X) + stats.norm(1).logpdf(2 * X)).mean()
    assert_allclose(metrics.nll(d, y), expected, rtol=1e-5)
    assert_allclose(jax.jit(metrics.nll)(d, list(y)), expected, rtol=1e-5)
    assert_allclose(vn.objectives.nll(nn.Learnable(d), (None, y))[0], expected, rtol=1e-5)
    alone = metrics.nll(d, (0.0, 1.0))
    assert_allclose(alone, -2 * stats.norm.logpdf(0), rtol=1e-5)


@exhaustive
def test_a_part_may_be_censored_in_a_mixture_too():
    rates, is_open = np.array([0.5, 2.0]), X > 0
    y = Y | {"size": vn.data.Between(Y["size"], np.where(is_open, np.inf, Y["size"]))}
    logs = np.where(is_open[:, None], 0, np.log(rates)) - rates * Y["size"][:, None]
    labels = np.log(PROBS[Y["kind"]])
    both = TEMPLATE.replace(size=dist.Exponential(rates))
    assert_allclose(metrics.nll(both[0], y), -(logs[:, 0] + labels).mean(), rtol=1e-5)
    mixed = dist.Mixture(dist.Categorical(probs=[1, 1]), both)
    expected = -(special.logsumexp(logs, 1, 0.5) + labels).mean()
    assert_allclose(vn.objectives.nll(nn.Learnable(mixed), y)[0], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ((Y["size"],), r"y is one array of shape \(8,\), but should be a dict"),
        (({"size": Y["size"]},), r"keys \['kind', 'size'\]"),
        ((Y | {"size": Y["size"][:, None]},), r"For y\['size'\]: .* Pass y\[:, 0\]"),
        ((Y | {"size": Y["size"][:1]},), "one for each row"),
        ((Y, np.ones((8, 2))), r"Give weights of shape \(8,\)"),
        ((Y, {"size": WEIGHTS, "kind": WEIGHTS}), "one array of weights"),
    ],
)
def test_targets_that_do_not_match_are_refused(batch, message):
    with pytest.raises((TypeError, ValueError), match=message):
        metrics.nll(model(X), batch[0], weights=batch[1] if batch[1:] else None)
    with pytest.raises((TypeError, ValueError), match=message):
        jax.eval_shape(lambda: vn.objectives.nll(model, (X, *batch))[0])


def test_bad_values_are_named_with_their_part():
    with pytest.raises(ValueError, match=r"y\['kind'\] holds 3 in row 2"):
        metrics.nll(model(X), Y | {"kind": Y["kind"] + 1})
    with pytest.raises(ValueError, match=r"y\['size'\] holds NaN"):
        metrics.nll(model(X), Y | {"size": np.full(8, np.nan)})


TAKE_NO_TARGETS = {"decompose_entropy", "decompose_variance", "interval_width"}


@pytest.mark.parametrize("name", sorted({*metrics.__all__} - {"Conformal", "nll"}))
def test_every_other_metric_says_to_take_one_part(name, key):
    more = {"apply_temperature": (2.0,), "pinball_loss": (Y, 0.5)}
    arguments = () if name in TAKE_NO_TARGETS else more.get(name, (Y,))
    options = {"key": key} if name == "energy_score" else {}
    with pytest.raises(TypeError, match=r"pred\.parts\['kind'\] with y\['kind'\]"):
        getattr(metrics, name)(model(X), *arguments, **options)


def test_beta_nll_refuses_a_joint():
    with pytest.raises(TypeError, match=r"Use objectives\.nll"):
        jax.eval_shape(lambda: vn.objectives.beta_nll(0.5)(model, (X, Y))[0])


def test_a_head_follows_a_joint_and_can_fix_a_part(key):
    head = nn.Head(TEMPLATE, 4, components=2, key=key)
    found = jax.jit(lambda x: head(x).prob({"size": 1.0, "kind": 2}))(jnp.zeros(4))
    assert head.linear.out_features == 10
    assert_allclose(found, 0.5 / np.e, rtol=1e-5)
    head = nn.Head(TEMPLATE, 4, fixed={"kind": dist.Categorical(probs=[1, 1])}, key=key)
    assert head.linear.out_features == 1


@exhaustive
def test_a_learnable_reaches_the_weighted_maximum_likelihood(key):
    y = Y | {"size": np.where(WEIGHTS, Y["size"], np.nan)}
    options = {"optimizer": optax.adam(0.05), "steps": 300, **QUIET}
    d = vn.fit(nn.Learnable(TEMPLATE), (None, y, WEIGHTS), key=key, **options).model()
    assert_allclose(d.parts["size"].rate, 1 / np.average(Y["size"], weights=WEIGHTS), rtol=1e-3)
    assert_allclose(d.parts["kind"].probs, np.bincount(Y["kind"], WEIGHTS) / 28, rtol=1e-3)


@exhaustive
def test_an_ensemble_of_heads_is_fitted_validated_and_saved(key, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 1))
    y = (rng.normal(2 * x[:, 0], 0.5), rng.poisson(2.0, 600))
    template = dist.Joint((dist.Normal(), dist.Poisson(1.0)))
    ensemble = vn.Ensemble(lambda k: nn.Head(template, 1, key=k), 2, key=key)
    options = {"optimizer": optax.adam(0.05), "steps": 800, "progress": False}
    run = vn.fit(ensemble, (x, y), key=key, validation=(x, y), **options)
    vn.save(tmp_path / "model.safetensors", run.model)
    pred = vn.predict(vn.load(tmp_path / "model.safetensors"), x)
    best = -(stats.norm(2 * x[:, 0], 0.5).logpdf(y[0]) + stats.poisson(2).logpmf(y[1])).mean()
    assert_allclose(metrics.nll(pred, y), best, atol=0.03)
    assert metrics.rmse(pred.parts[0], y[0]) < 0.55


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize(
    ("size", "options"),
    [(dist.Exponential(1.0), {}), (dist.Uniform(0.0, 9.0), {"fixed": {"low": 0.0}})],
)
def test_fit_names_the_part_that_is_outside_its_support(size, options, key):
    learnable = nn.Learnable(TEMPLATE.replace(size=size), **options)
    with pytest.raises(ValueError, match=r"The target\['size'\] in row 0 of data is -1"):
        vn.fit(learnable, Y | {"size": X}, key=key, **QUIET)


@exhaustive
def test_a_joint_is_a_guide_for_variational_inference(key):
    objective = vn.objectives.elbo(lambda z: -((z["a"] - 1) ** 2 + z["b"] ** 2) / 2, samples=4000)
    guide = nn.Learnable(dist.Joint({"a": dist.Normal(), "b": dist.Normal()}))
    loss = vn.filter_jit(objective)(guide, None, key)[0]
    assert_allclose(loss, 0.5 - np.log(2 * np.pi), atol=0.06)
