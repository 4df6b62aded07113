import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import vernal as vn
from tests.support import Counter, assert_trees_close
from vernal import distributions as dist

LOCS = jnp.arange(60.0).reshape(2, 10, 3)


def vector_normal(loc):
    return dist.Normal(loc, 1.0).to_event(1)


@pytest.mark.parametrize(("axis", "position"), [(0, 0), (1, 1), (-1, 1), (-2, 0)])
def test_out_axes_counts_batch_axes(axis, position):
    d = vn.filter_vmap(vector_normal, out_axes=axis)(LOCS)
    assert d.event_shape == (3,)
    np.testing.assert_array_equal(d.mean(), np.moveaxis(LOCS, 0, position))


@pytest.mark.parametrize(("axis", "position"), [(0, 0), (1, 1), (-1, 1)])
def test_in_axes_counts_batch_axes_and_maps_into_shared_parameters(axis, position):
    means = vn.filter_vmap(lambda d: d.mean(), in_axes=axis)(vector_normal(LOCS))
    np.testing.assert_array_equal(means, np.moveaxis(LOCS, position, 0))


def test_a_shared_parameter_stays_compact_inside():
    def scale_size(d):
        return jnp.asarray(d.scale.size)

    assert set(np.asarray(vn.filter_vmap(scale_size)(dist.Normal(LOCS, 1.0)))) == {1}


def test_out_axes_is_a_prefix_of_a_distribution_and_a_state():
    def predict(loc):
        return vector_normal(loc), Counter()(loc)[1], loc

    d, counter, locs = vn.filter_vmap(predict, out_axes=(-1, None, -1))(LOCS)
    assert (d.batch_shape, counter.calls.shape, locs.shape) == ((10, 2), (), (10, 3, 2))


def test_in_axes_takes_prefixes_names_and_functions():
    def f(pair, scale):
        return scale * (pair["a"] + pair["b"])

    a, b = jnp.arange(6.0).reshape(2, 3), jnp.array([10.0, 20.0])
    expected = 2 * (a.T + b)
    for in_axes in [({"a": 1, "b": None}, None), {"pair": {"a": -1, "b": None}}]:
        np.testing.assert_array_equal(vn.filter_vmap(f, in_axes)({"a": a, "b": b}, 2), expected)
    by_rank = vn.filter_vmap(f, lambda leaf: 1 if np.ndim(leaf) == 2 else None)
    np.testing.assert_array_equal(by_rank({"a": a, "b": b}, 2), expected)


def test_keyword_arguments_are_mapped():
    add = vn.filter_vmap(lambda x, *, y, tag: (x + y, tag), in_axes=1)
    total, tag = add(jnp.ones((1, 3)), y=jnp.arange(3.0), tag="sum")
    assert (total.tolist(), tag) == ([[1], [2], [3]], "sum")


def test_it_decorates_methods_and_names_its_axis():
    class Centre(vn.Module):
        @vn.filter_vmap(in_axes=(None, 0), axis_name="rows")
        def __call__(self, x):
            """Subtract the mean."""
            return x - jax.lax.pmean(x, "rows")

    assert Centre()(jnp.array([1.0, 3.0])).tolist() == [-1, 1]
    assert Centre.__call__.__doc__ == "Subtract the mean."


def test_it_makes_and_runs_a_stack_of_models(key):
    keys = jax.random.split(key, 2)

    def make(key):
        return eqx.nn.Sequential([eqx.nn.Linear(2, 1, key=key), eqx.nn.Lambda(jnp.tanh)])

    outputs = vn.filter_vmap(lambda m: m(jnp.ones(2)))(vn.filter_vmap(make)(keys))
    assert_trees_close(outputs, jnp.stack([make(k)(jnp.ones(2)) for k in keys]))


@pytest.mark.parametrize("size", [0, 4])
def test_axis_size_alone_gives_the_length(size):
    assert vn.filter_vmap(dist.Normal, axis_size=size)(0.0, 1.0).batch_shape == (size,)


@pytest.mark.parametrize("axis", [2, -3])
def test_an_axis_that_would_land_in_an_event_is_refused(axis):
    message = rf"Axis {axis} is past the batch axes of result\[1\].*\(10,\).*from -2 to 1"
    with pytest.raises(ValueError, match=message):
        vn.filter_vmap(lambda loc: (None, vector_normal(loc)), out_axes=axis)(LOCS)
    with pytest.raises(ValueError, match=r"past the batch axes of args\[0\].*\(2, 10\)"):
        vn.filter_vmap(lambda d: d, in_axes=axis)(vector_normal(LOCS))


def test_a_mapped_result_without_an_axis_is_named():
    def f(x):
        return {"a": jnp.ones(2), "b": jnp.zeros(2), "c": x, "d": x}

    with pytest.raises(ValueError, match=r"out_axes is None for result\['c'\]"):
        vn.filter_vmap(f, out_axes=None)(jnp.ones(3))


@pytest.mark.parametrize(
    ("in_axes", "args", "message"),
    [
        (0, (np.ones(2), np.ones(3)), r"length 2 in args\[0\] but 3 in args\[1\]"),
        (0, (np.ones(2), np.ones(())), r"Axis 0 is out of range for args\[1\]"),
        (0, (1.0, "text"), "no array to map over.*axis_size"),
        ((0, 0, 0), (np.ones(2), np.ones(2)), "not a prefix"),
        ({"z": 0}, (np.ones(2), np.ones(2)), r"in_axes names \['z'\]"),
    ],
)
def test_bad_axes_are_refused(in_axes, args, message):
    with pytest.raises(ValueError, match=message):
        vn.filter_vmap(lambda x, y: x, in_axes)(*args)


def test_a_mapped_layer_in_a_container_gets_a_key_for_each_slice(key):
    per_token = vn.filter_vmap(vn.filter_vmap(eqx.nn.Dropout(0.5)))
    masks = vn.nn.Sequential([per_token])(jnp.ones((2, 3, 64)), key=key)
    assert len(np.unique(masks.reshape(6, 64), axis=0)) == 6
