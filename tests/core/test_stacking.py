import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import vernal as vn
from tests.support import Net, assert_trees_equal
from vernal import distributions as dist


def test_unstack_undoes_stack(key):
    nets = [Net(key=k) for k in jax.random.split(key, 3)]
    stacked = vn.stack(nets)
    assert stacked.linear.weight.shape == (3, 8, 3)
    assert_trees_equal(vn.unstack(stacked), nets)


@pytest.mark.parametrize(("axis", "batch_shape"), [(0, (2, 4)), (1, (4, 2)), (-1, (4, 2))])
def test_the_axis_of_a_distribution_is_a_batch_axis(axis, batch_shape):
    parts = [dist.Normal(jnp.full((4, 3), loc), 1.0).to_event(1) for loc in (1.0, 2.0)]
    stacked = vn.stack(parts, axis)
    assert (stacked.batch_shape, stacked.event_shape) == (batch_shape, (3,))
    assert [float(d.mean()[0, 0]) for d in vn.unstack(stacked, axis)] == [1.0, 2.0]


def test_distributions_that_share_different_parameters_stack():
    stacked = vn.stack([dist.Normal(jnp.arange(2.0), 5.0), dist.Normal(7.0, jnp.array([1.0, 2.0]))])
    np.testing.assert_array_equal(stacked.mean(), [[0, 1], [7, 7]])
    np.testing.assert_array_equal(stacked.stddev(), [[5, 5], [1, 2]])


def test_numbers_stack_as_arrays_and_keys_as_keys(key):
    stacked = vn.stack([{"n": 1, "key": key, "tag": "a"}, {"n": 2.5, "key": key, "tag": "a"}])
    np.testing.assert_array_equal(stacked["n"], [1, 2.5])
    assert (stacked["key"].shape, stacked["tag"]) == ((2,), "a")


def test_a_static_difference_is_named(key):
    mlps = [eqx.nn.MLP(1, 1, 2, 1, activation=f, key=key) for f in (jnp.tanh, jnp.sin)]
    with pytest.raises(ValueError, match=r"tree\.activation is .*tanh.* in item 0 but .*sin"):
        vn.stack(mlps)


@pytest.mark.parametrize(
    ("trees", "message"),
    [
        ([], "no trees"),
        ([np.zeros(2), np.zeros(3)], r"shape of tree is \(2,\) in item 0 but \(3,\) in item 1"),
        ([np.zeros(2, "i4"), np.zeros(2, "f4")], "int32 in item 0 but float32"),
        ([{"a": 1}, {"b": 1}], "structure"),
    ],
)
def test_trees_that_disagree_are_refused(trees, message):
    with pytest.raises(ValueError, match=message):
        vn.stack(trees)


def test_unstack_refuses_unequal_lengths():
    with pytest.raises(ValueError, match=r"2 in tree\[0\] but 3 in tree\[1\]"):
        vn.unstack((jnp.zeros(2), jnp.zeros(3)))
