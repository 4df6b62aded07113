import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

import vernal as vn
from tests.support import (
    Net,
    assert_trees_close,
    assert_trees_equal,
    compilations,
    regression_data,
)
from vernal import distributions as dist
from vernal import nn

X, Y = regression_data(6)


def head(key):
    return nn.Head(dist.Normal, 3, key=key)


@pytest.fixture(scope="module")
def heads():
    return vn.Ensemble(head, 3, key=jax.random.key(0))


def test_member_i_is_made_from_the_ith_split_of_the_key(heads, key):
    assert len(heads) == 3
    assert_trees_close(list(heads), [head(k) for k in jax.random.split(key, 3)])


def test_a_legacy_key_makes_the_same_members(heads):
    assert_trees_equal(vn.Ensemble(head, 3, key=jax.random.PRNGKey(0)), heads)


def test_it_can_be_made_under_jit(heads, key):
    assert_trees_close(vn.filter_jit(lambda k: vn.Ensemble(head, 3, key=k))(key), heads)


def test_a_maker_that_cannot_be_traced_still_works(key):
    def make(key):
        return {"w": jnp.asarray(float(jax.random.uniform(key)))}

    expected = [jax.random.uniform(k) for k in jax.random.split(key, 3)]
    assert_array_equal(vn.Ensemble(make, 3, key=key).members["w"], expected)


def test_indexing(heads):
    weights = np.asarray(heads.members.linear.weight)
    assert_array_equal(heads[-1].linear.weight, weights[2])
    assert_array_equal(heads[1:].members.linear.weight, weights[1:])
    assert_array_equal(heads[[2, 0]].members.linear.weight, weights[[2, 0]])
    traced = jax.jit(lambda i: heads[i].linear.weight)
    assert_array_equal(traced(1), weights[1])
    assert np.isnan(traced(3)).all()
    for index in (3, -4, slice(0)):
        with pytest.raises(IndexError):
            heads[index]


def test_predictions_are_the_exact_mixture_in_the_units_of_the_target(key):
    y = 5000 + 300 * Y
    ensemble = vn.Ensemble(lambda k: nn.Regressor(X, y, key=k, width=4, depth=1), 3, key=key)
    # Pull the members apart, so that their disagreement is a real part of the variance.
    bias = jnp.array([[3.0, -2, 0], [5, 0, 1], [9, 3, -1]])
    ensemble = eqx.tree_at(lambda e: e.members.head.linear.bias, ensemble, bias)
    members = [vn.predict(member, X) for member in ensemble]
    t = stats.t(*(np.float64([getattr(m, p) for m in members]) for p in ("df", "loc", "scale")))
    mean = t.mean().mean(0)

    @jax.jit
    def summary(d):
        return d.mean(), d.variance(), d.log_prob(y), jnp.stack(d.interval(0.9))

    prediction = vn.predict(ensemble, X)
    assert (prediction.batch_shape, prediction.components.batch_shape) == ((6,), (6, 3))
    actual = summary(prediction)
    assert_allclose(actual[0], mean, rtol=1e-6)
    assert_allclose(actual[1], (t.var() + (t.mean() - mean) ** 2).mean(0), rtol=1e-5)
    assert_allclose(actual[2], np.log(t.pdf(y).mean(0)), rtol=1e-5)

    def quantile(q, row):
        return optimize.brentq(lambda v: t.cdf(v)[:, row].mean() - q, -1e5, 1e5)

    expected = [[quantile(q, row) for row in range(6)] for q in (0.05, 0.95)]
    assert_allclose(actual[3], expected, rtol=1e-5)


@pytest.mark.exhaustive
def test_class_probabilities_are_averaged(key):
    ensemble = vn.Ensemble(lambda k: nn.Head(dist.Categorical, 3, num_classes=4, key=k), 3, key=key)
    weight, bias = jax.device_get((ensemble.members.linear.weight, ensemble.members.linear.bias))
    expected = special.softmax(np.einsum("mcf,nf->nmc", weight, X) + bias, -1).mean(1)
    assert_allclose(jax.jit(lambda d: d.probs)(vn.predict(ensemble, X)), expected, rtol=1e-5)


@pytest.mark.exhaustive
def test_mixtures_of_vectors_nest(key):
    def make(key):
        return nn.Head(dist.Normal, 3, event_size=2, components=4, key=key)

    ensemble, y = vn.Ensemble(make, 3, key=key), X[:, :2]
    prediction = vn.predict(ensemble, X, batch_size=4)
    assert (prediction.batch_shape, prediction.event_shape) == ((6,), (2,))
    densities = []
    for member in (vn.predict(member, X) for member in ensemble):
        normal = member.components.base
        each = stats.norm(normal.loc, normal.scale).pdf(y[:, None]).prod(-1)
        densities.append((special.softmax(np.asarray(member.mixing.logits), -1) * each).sum(-1))
    assert_allclose(jax.jit(lambda d: d.prob(y))(prediction), np.mean(densities, 0), rtol=1e-5)


def test_each_member_updates_its_own_state(key):
    ensemble = vn.Ensemble(lambda k: Net(key=k), 2, key=key)
    _, updated = vn.filter_jit(vn.apply)(ensemble, X, key)
    expected = np.asarray(ensemble.members.linear.weight) @ X.mean(0)
    assert_allclose(updated.members.norm.running_mean, expected, atol=1e-6)


def test_each_member_draws_its_own_noise(key):
    class Noisy(vn.Module):
        scale: jax.Array

        def __call__(self, *, key):
            return {"y": dist.Normal(jax.random.uniform(key), self.scale)}

    prediction = vn.Ensemble(lambda _: Noisy(jnp.ones(())), 3, key=key)(key=key)["y"]
    expected = [jax.random.uniform(k) for k in jax.random.split(key, 3)]
    assert_array_equal(prediction.components.loc, expected)


def test_members_that_ignore_their_key_get_a_warning(key):
    with pytest.warns(UserWarning, match="identical weights"):
        vn.Ensemble(lambda _: head(key), 2, key=key)


def test_misuse_is_explained(key):
    with pytest.raises(TypeError, match="lambda key"):
        vn.Ensemble(head(key), 3, key=key)
    with pytest.raises(ValueError, match="size must be at least 1"):
        vn.Ensemble(head, 0, key=key)
    with pytest.raises(ValueError, match="nothing with arrays"):
        vn.Ensemble(lambda _: None, 3, key=key)


def test_an_ensemble_is_made_from_a_list_or_a_stack_of_members(key):
    members = [head(k) for k in jax.random.split(key, 3)]
    for given in (members, tuple(members), iter(members), vn.stack(members)):
        ensemble = vn.Ensemble.from_members(given)
        assert len(ensemble) == 3
        assert_trees_equal(ensemble[2], members[2])
    with pytest.raises(ValueError, match=r"same leading axis.*\[model\]"):
        vn.Ensemble.from_members(eqx.nn.MLP(3, 1, 4, 1, key=key))
    with pytest.raises(ValueError, match="Cannot stack"):
        vn.Ensemble.from_members([eqx.nn.Linear(2, n, key=key) for n in (1, 2)])


def test_arrays_of_members_are_stacked_last_by_a_call_and_first_by_map(key):
    layers = [eqx.nn.Linear(3, 2, key=k) for k in jax.random.split(key, 4)]
    ensemble = vn.Ensemble.from_members(layers)
    expected = np.stack([X @ np.asarray(layer.weight).T + layer.bias for layer in layers])
    np.testing.assert_allclose(vn.predict(ensemble, X), np.moveaxis(expected, 0, -1), atol=1e-6)
    np.testing.assert_allclose(ensemble.map(lambda m: jax.vmap(m)(X)), expected, atol=1e-6)
    mapped = ensemble.map(lambda m, other, n: n * (m.bias + other.bias), ensemble, jnp.arange(4.0))
    np.testing.assert_allclose(mapped, [2 * n * m.bias for n, m in enumerate(layers)], rtol=1e-6)


def test_members_from_an_rbg_key_are_those_that_its_split_makes():
    key = jax.random.key(0, impl="rbg")
    assert_trees_close(vn.Ensemble(head, 3, key=key)[2], head(jax.random.split(key, 3)[2]))


def test_an_ensemble_for_other_data_compiles_nothing_and_has_their_statistics(key):
    def build(rows):
        x, y = regression_data(rows)
        ensemble = vn.Ensemble(lambda k: nn.Regressor(x, y, width=4, depth=1, key=k), 2, key=key)
        return ensemble[1], x, y

    build(20)
    with compilations() as seen:
        member, x, y = build(23)
    assert seen == []
    np.testing.assert_allclose(member.x_mean, x.mean(0), rtol=1e-5)
    np.testing.assert_allclose(member.y_scale, y.std(), rtol=1e-5)
