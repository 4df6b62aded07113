"""Equinox's and Optax's own tools on our models, and ours on theirs."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import vernal as vn
from tests.support import Net, assert_trees_equal, regression_data
from vernal import distributions as dist

X, Y = regression_data()


class Plain(eqx.Module):
    """Written for Equinox alone."""

    linear: eqx.nn.Linear

    def __init__(self, key):
        self.linear = eqx.nn.Linear(3, "scalar", key=key)

    def __call__(self, x):
        return dist.Normal(self.linear(x), 0.1)


def test_an_ensemble_of_plain_equinox_models_reaches_least_squares(key):
    options = {"optimizer": optax.sgd(0.005), "steps": 200, "validation": None, "progress": False}
    run = vn.fit(vn.Ensemble(Plain, 2, key=key), (X, Y), key=key, **options)
    design = np.column_stack([X, np.ones(len(X))])
    expected = design @ np.linalg.lstsq(design, Y)[0]
    assert_allclose(vn.predict(run.model, X).mean(), expected, atol=1e-4)
    assert type(run.model[0]) is Plain


def test_the_transforms_of_equinox_differentiate_a_returned_distribution(key):
    @eqx.filter_jit
    @eqx.filter_grad
    def gradient(model):
        return eqx.filter_vmap(model)(X).log_prob(Y).sum()

    model = Plain(key)
    residuals = Y - X @ model.linear.weight[0] - model.linear.bias
    assert_allclose(gradient(model).linear.weight[0], X.T @ residuals / 0.1**2, rtol=1e-4)


def test_tree_at_edits_an_ensemble_and_a_distribution(key):
    ensemble = vn.Ensemble(Plain, 2, key=key)
    edited = eqx.tree_at(lambda e: e.members.linear.bias, ensemble, replace_fn=lambda b: b + 1)
    assert_allclose(vn.predict(edited, X).mean(), vn.predict(ensemble, X).mean() + 1, atol=1e-5)

    d = eqx.tree_at(lambda d: d.scale, dist.Normal(jnp.zeros(2), 1.0), jnp.array([2.0, 3.0]))
    assert_allclose(d.log_prob(1.0), stats.norm(0, [2, 3]).logpdf(1), rtol=1e-6)


def test_inference_mode_stops_dropout_and_statistics_and_can_be_undone(key):
    _, net = vn.apply(Net(key=key), X, key)
    resting = eqx.nn.inference_mode(net)
    prediction, after = vn.apply(resting, X)

    hidden = X @ net.linear.weight.T - net.norm.running_mean
    hidden = np.tanh(hidden / np.sqrt(net.norm.running_var + net.norm.eps))
    expected = hidden @ net.head.linear.weight[0] + net.head.linear.bias[0]
    assert_allclose(prediction.mean(), expected, atol=1e-5)
    assert_trees_equal(after, resting)
    assert_trees_equal(eqx.nn.inference_mode(resting, False), net)


@pytest.mark.exhaustive
def test_multi_transform_gives_each_part_of_each_member_its_own_optimizer(key):
    ensemble = vn.Ensemble(lambda k: Net(key=k), 2, key=key)

    def labels(params):
        body = jax.tree.map(lambda _: "body", params)
        return eqx.tree_at(lambda p: p.head, body, jax.tree.map(lambda _: "head", params.head))

    optimizer = optax.multi_transform(
        {"body": optax.set_to_zero(), "head": optax.adam(0.5)}, labels
    )
    options = {"steps": 1, "validation": None, "progress": False}
    before = ensemble.members
    after = vn.fit(ensemble, (X, Y), key=key, optimizer=optimizer, **options).model.members
    assert_array_equal(after.linear.weight, before.linear.weight)
    # The first step of Adam moves each weight by the rate.
    assert_allclose(abs(after.head.linear.weight - before.head.linear.weight), 0.5, rtol=1e-3)


def test_the_serialisation_of_equinox_keeps_weights_and_state(key, tmp_path):
    _, net = vn.apply(Net(key=key), X, key)
    eqx.tree_serialise_leaves(tmp_path / "net.eqx", net)
    blank = Net(key=jax.random.key(1))
    assert_trees_equal(eqx.tree_deserialise_leaves(tmp_path / "net.eqx", blank), net)
