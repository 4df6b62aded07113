import equinox as eqx
import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vernal as vn
from tests.distributions.families import run
from vernal.distributions import Categorical, Mixture, MultivariateNormal, Normal

GRID = np.arange(24.0).reshape(2, 3, 4)


class Arrow(vn.Batched):
    """Not a distribution: a vector and a number."""

    direction: jax.Array
    length: jax.Array

    def _core_ranks(self):
        return {"direction": 1, "length": 0}


def shapes(tree):
    return [leaf.shape for leaf in jax.tree.leaves(tree)]


def test_construction_pads_and_does_not_broadcast():
    arrow = Arrow(np.zeros((4, 2)), np.zeros((3, 1)))
    assert (arrow.batch_shape, shapes(arrow)) == ((3, 4), [(1, 4, 2), (3, 1)])


def test_padding_reaches_nested_parts_and_skips_consumed_axes():
    d = Mixture(Categorical(logits=np.zeros((5, 2))), Normal(np.zeros((2, 3)), 1.0).to_event(1))
    assert (d.batch_shape, shapes(d)) == ((5,), [(5, 2), (1, 2, 3), (1, 1, 1)])
    assert shapes(d.expand((4, 5))) == [(4, 5, 2), (4, 5, 2, 3), (4, 5, 2, 3)]


def test_shapes_that_cannot_line_up_are_named():
    with pytest.raises(ValueError, match=r"do not broadcast: direction \(3,\), length \(2,\)"):
        Arrow(np.zeros((3, 2)), np.zeros(2))
    with pytest.raises(ValueError, match="direction needs at least 1 trailing axes"):
        Arrow(np.zeros(()), np.zeros(2))


def test_plain_vmap_into_a_shared_leaf_needs_expand():
    d = Normal(np.arange(3.0), 1.0)
    with pytest.raises(ValueError, match="inconsistent sizes"):
        jax.vmap(lambda d: d.loc)(d)
    assert_array_equal(jax.vmap(lambda d: d.loc)(d.expand(d.batch_shape)), [0, 1, 2])
    assert_array_equal(vn.filter_vmap(lambda d: d.loc)(d), [0, 1, 2])


@pytest.mark.parametrize("shape", [(), (4,), (3, 1), (2, 3, 2)])
def test_expand_only_grows(shape):
    with pytest.raises(ValueError, match="Only new leading axes and axes of size 1 can grow"):
        Normal(np.zeros((3, 4))).expand(shape)


def test_reshape_moves_batch_axes_and_keeps_shared_leaves_compact():
    arrow = Arrow(np.ones(5), GRID).reshape((-1, 6))
    assert shapes(arrow) == [(1, 1, 5), (4, 6)]
    assert_array_equal(arrow.length, GRID.reshape(4, 6))
    with pytest.raises(ValueError, match="same number of elements"):
        arrow.reshape(5)


@pytest.mark.parametrize(
    "index",
    [
        -1,
        np.s_[:, ::-2],
        np.s_[..., 1],
        np.s_[None, 0, ..., None],
        np.s_[[1, 0], :, (3, 0)],
        np.s_[:, [True, False, True]],
        np.s_[range(2), 1:1],
        [],
    ],
    ids=str,
)
def test_indexing_follows_numpy_on_the_batch_axes(index):
    rows = np.arange(6.0).reshape(3, 1, 2)
    found = run(lambda arrow: arrow[index], Arrow(rows, GRID))
    assert_array_equal(found.length, GRID[index])
    assert found.batch_shape == GRID[index].shape
    assert_array_equal(found.direction[..., 1], np.broadcast_to(rows[..., 1], GRID.shape)[index])


@pytest.mark.parametrize("index", [2, (0, 0), [0, 5], 0.5])
def test_an_index_out_of_the_batch_axes_is_refused(index):
    with pytest.raises(IndexError, match="counts batch axes only"):
        Arrow(np.zeros((2, 3)), np.zeros(2))[index]


def test_a_traced_index_out_of_range_gives_nan():
    found = run(lambda i, j: Normal([5.0, 6.0], 1.0)[[i, j]].mean(), -1, 2)
    assert_array_equal(found, [6, np.nan])


def test_iteration_is_over_the_first_batch_axis_and_refused_without_one():
    assert [float(d.loc) for d in Normal([5.0, 6.0], 1.0)] == [5, 6]
    with pytest.raises(TypeError, match="no batch axes"):
        list(Normal())


def test_replace_converts_and_pads_again():
    d = Normal(0.0, 1.0).replace(loc=[[1, 2]])
    assert (shapes(d), d.loc.dtype) == ([(1, 2), (1, 1)], np.float32)
    with pytest.raises(TypeError, match="no field 'sigma'"):
        d.replace(sigma=1)


def test_leaves_made_unequal_by_tree_at_raise_on_use():
    d = eqx.tree_at(lambda d: d.scale, Normal(np.zeros((2, 2)), 1.0), np.ones(2))
    with pytest.raises(ValueError, match="unequal numbers of batch axes"):
        d.log_prob(0.0)


@pytest.mark.parametrize("placeholder", [None, object(), 0, "text", jax.ShapeDtypeStruct((), "f")])
def test_repr_never_fails(placeholder):
    vectors = MultivariateNormal(np.zeros((2, 3)), scale_tril=np.eye(3))
    for d in (Normal([0, 1]).to_event(1), Mixture(Categorical(probs=[1, 1]), vectors)):
        hollow = jax.tree.map(lambda _: placeholder, d)
        assert repr(hollow).startswith(type(d).__name__)
        assert type(d).__name__ in eqx.tree_pformat([hollow])


def test_half_of_a_partition_says_what_is_missing():
    with pytest.raises(TypeError, match="rejoin partitions"):
        eqx.partition(Normal(), eqx.is_array)[1].mean()
