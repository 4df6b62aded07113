"""Overrides reach what Vernal runs of the user's code, and never its numerics or `fit`'s loop."""

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
import pytest

import vernal as vn
from tests.support import Counter, Net, assert_trees_equal, regression_data
from tests.transforms.calls import NAMES, logging
from vernal import distributions as dist
from vernal import nn


@pytest.fixture
def log():
    """The names of the higher-order functions that an override reaches during the test."""
    names = []
    with vn.override_context({name: logging(name, names) for name in NAMES}, patch_jax=True):
        yield names


@pytest.mark.exhaustive
def test_numeric_kernels_are_never_reached(log, key):
    def numerics(df):
        mixture = dist.Mixture(dist.Categorical(probs=[1, 3]), dist.Normal([0.0, df]))
        normal = dist.MultivariateNormal(jnp.zeros(2), covariance_matrix=df * jnp.eye(2))
        draws = dist.StudentT(df).sample(key), normal.sample(key), mixture.mixing.icdf(0.5)
        return mixture.icdf(0.3), normal.log_prob(jnp.ones(2)), draws

    with vn.checks():
        numerics(3.0)
    nn.Head(dist.Normal, 2, key=key)
    assert log == []


@pytest.mark.exhaustive
def test_fit_runs_the_models_transforms_through_overrides_but_not_its_own(key):
    def make(key):
        k1, k2 = jax.random.split(key)
        body = nn.Stacked(lambda k: eqx.nn.Linear(3, 3, key=k), 2, key=k1)
        return nn.Sequential([body, nn.Head(dist.Normal, 3, key=k2)])

    def fit():
        ensemble = vn.Ensemble(make, 2, key=key)
        return vn.fit(ensemble, regression_data(), key=key, steps=30, progress=False).model

    log = []

    def scan(f, init, xs, **options):
        log.append(("scan", len(xs[0])))
        return vn.lax.scan(f, init, xs, **options)

    def vmap(fun, **options):
        log.append(("vmap", options.get("axis_name")))
        return vn.lax.vmap(fun, **options)

    replacements = {name: logging(name, log) for name in NAMES} | {"lax.scan": scan, "vmap": vmap}
    with vn.override_context(replacements, patch_jax=True):
        overridden = fit()
    assert set(log) == {("scan", 2), ("vmap", vn.BATCH_AXIS)}
    assert_trees_equal(overridden, fit())


def test_a_step_and_a_prediction_are_reached(log, key):
    ensemble, optimizer = vn.Ensemble(lambda k: Net(key=k), 2, key=key), optax.sgd(0.1)
    state, (x, y) = vn.TrainState.create(ensemble, optimizer, key), regression_data()
    vn.make_step(vn.objectives.nll, optimizer, shared_batch=True)(state, (x, y))
    assert log == ["jit", "vmap", "value_and_grad", "vmap"]
    log.clear()
    vn.predict(ensemble, x)
    assert log == ["jit", "vmap", "vmap"]


def test_scanned_layers_are_reached(log, key):
    nn.Stacked(lambda _: Counter(), 2, key=key, remat=True)(1.0)
    nn.Recurrent(jnp.add, 0.0)(jnp.ones(2))
    assert log == ["lax.scan", "checkpoint", "lax.scan"]
