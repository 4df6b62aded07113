import jax
import jax.numpy as jnp
import optax
import pytest
from numpy.testing import assert_array_equal

import vernal as vn
from tests.support import Counter, Net, assert_trees_equal
from vernal import distributions as dist
from vernal import nn

ADAM = optax.adam(0.1)


class WithPrior(Counter):
    prior: dist.Normal | None = None


class WithFrozenPrior(Counter):
    prior: dist.Normal | None = vn.frozen_field(default=None)


def test_its_leaves_are_all_arrays_and_its_model_is_the_one_given(key):
    net = Net(key=key)
    state = vn.TrainState.create(net, ADAM, key)
    assert all(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(state))
    assert_trees_equal(jax.jit(lambda state: state)(state).model, net)
    assert (state.step, state.skipped) == (0, 0)


def test_an_ensemble_gives_every_leaf_a_member_axis_and_each_member_a_key(key):
    ensemble = vn.Ensemble(lambda k: Counter(jax.random.normal(k)), 3, key=key)
    state = vn.TrainState.create(ensemble, ADAM, key)
    assert {leaf.shape for leaf in jax.tree.leaves(state)} == {(3,)}
    assert_array_equal(jax.random.key_data(state.key), jax.random.split(jax.random.PRNGKey(0), 3))


def test_a_bare_distribution_is_refused_with_both_fixes(key):
    with pytest.raises(ValueError, match=r"model\.prior .*frozen_field.*Learnable"):
        vn.TrainState.create(WithPrior(prior=dist.Normal(0.0, 1.0)), ADAM, key)
    state = vn.TrainState.create(WithFrozenPrior(prior=dist.Normal(0.0, 1.0)), ADAM, key)
    assert jax.tree.leaves(state.params) == [2]


def test_misuse_is_explained(key):
    with pytest.raises(TypeError, match=r"optax\.adam\(1e-3\)"):
        vn.TrainState.create(Counter(), optax.adam, key)
    with pytest.raises(TypeError, match="the class Regressor"):
        vn.TrainState.create(nn.Regressor, ADAM, key)
    with pytest.raises(TypeError, match=r"jax\.random\.key"):
        vn.TrainState.create(Counter(), ADAM, 0)
    for model in (vn.Frozen(Counter()), Counter(jnp.array(2))):
        with pytest.raises(ValueError, match="no trainable arrays"):
            vn.TrainState.create(model, ADAM, key)
