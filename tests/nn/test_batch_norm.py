import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import vernal as vn
from tests.support import assert_trees_equal
from vernal import nn

apply = vn.filter_jit(vn.apply)
BATCHES = np.random.default_rng(0).normal(3, 2, (4, 6, 2)).astype(np.float32)


def test_training_uses_the_statistics_of_this_batch_alone():
    _, norm = apply(nn.BatchNorm(1), np.array([[-1.0], [1.0]]))
    ys, _ = apply(norm, np.array([[9.0], [11.0]]))
    assert_allclose(ys, [[-1], [1]], rtol=1e-5)


def test_inference_is_standardised_after_one_batch():
    xs = np.random.default_rng(0).normal(50, 7, (200, 2))
    ys = np.asarray(vn.predict(apply(nn.BatchNorm(2), xs)[1], xs))
    assert_allclose(ys.mean(0), 0, atol=1e-5)
    assert_allclose(ys.std(0, ddof=1), 1, rtol=1e-5)


@pytest.mark.parametrize("momentum", [0, 0.9, 0.9999])
def test_running_statistics_are_weighted_averages_of_unbiased_ones(momentum):
    norm = nn.BatchNorm(2, momentum=momentum)
    for count in range(1, 5):
        _, norm = apply(norm, BATCHES[count - 1])
        seen, weights = BATCHES[:count], float(momentum) ** np.arange(count)[::-1]
        assert_allclose(norm.running_mean, np.average(seen.mean(1), 0, weights), rtol=1e-5)
        assert_allclose(norm.running_var, np.average(seen.var(1, ddof=1), 0, weights), rtol=1e-5)
        assert norm.count == count


def test_axes_after_the_first_are_pooled_and_weights_apply_to_features():
    xs = np.random.default_rng(0).normal(size=(3, 2, 4, 2))
    weight, bias = np.array([2.0, 3.0]), np.array([-1.0, 1.0])
    ys, norm = apply(nn.BatchNorm(2).replace(weight=weight, bias=bias), xs)
    pooled = {"axis": (0, 2, 3), "keepdims": True}
    standard = (xs - xs.mean(**pooled)) / np.sqrt(xs.var(**pooled) + 1e-5)
    assert_allclose(ys, standard * weight[:, None, None] + bias[:, None, None], atol=1e-5)
    assert_allclose(norm.running_var, xs.var(axis=(0, 2, 3), ddof=1), rtol=1e-5)


def test_gradient_flows_through_the_batch_statistics():
    def by_formula(xs):
        return (xs - xs.mean(0)) / jnp.sqrt(xs.var(0) + 1e-5)

    def gradient(f):
        return jax.jit(jax.grad(lambda xs: (f(xs) * BATCHES[1]).sum()))(BATCHES[0])

    actual = gradient(lambda xs: vn.apply(nn.BatchNorm(2), xs)[0])
    assert_allclose(actual, gradient(by_formula), atol=1e-5)


def test_a_large_offset_and_a_constant_feature_are_harmless():
    ys, _ = apply(nn.BatchNorm(2), np.array([[1e6 - 1, 5.0], [1e6 + 1, 5.0]]))
    assert_allclose(ys, [[-1, 0], [1, 0]], atol=1e-5)


def test_inference_leaves_the_state_and_needs_no_batch():
    norm = eqx.nn.inference_mode(nn.BatchNorm(2, eps=0, affine=False))
    norm = norm.replace(running_mean=jnp.array([1.0, 2.0]), running_var=jnp.array([4.0, 16.0]))
    y, after = norm([3, 0])
    assert_allclose(y, [1, -0.5], rtol=1e-6)
    assert_trees_equal(after, norm)


def test_half_precision_keeps_its_statistics_in_float32():
    xs = jnp.asarray(BATCHES[0], jnp.bfloat16)
    ys, norm = apply(nn.BatchNorm(2, dtype=jnp.bfloat16), xs)
    assert (ys.dtype, norm.running_mean.dtype) == (jnp.bfloat16, jnp.float32)
    assert_allclose(norm.running_mean, np.asarray(xs, np.float64).mean(0), rtol=1e-6)


def test_stacked_layers_keep_their_own_statistics():
    xs = np.array([[-1.0], [1.0]]) + np.array([1.0, 2.0, 3.0])[:, None, None]
    norms = vn.stack([nn.BatchNorm(1)] * 3)
    _, norms = vn.filter_scan(lambda _, pair: (None, vn.apply(*pair)[1]), None, (norms, xs))
    assert_allclose(norms.running_mean, [[1], [2], [3]])


def test_misuse_is_explained():
    with pytest.raises(RuntimeError, match=r"outside vn\.apply"):
        nn.BatchNorm(2)(np.ones(2))
    with pytest.raises(ValueError, match="at least 2 rows"):
        vn.apply(nn.BatchNorm(2), np.ones((1, 2)))
    with pytest.raises(ValueError, match="features first"):
        vn.apply(nn.BatchNorm(2), np.ones((4, 3)))


@pytest.mark.parametrize("option", [{"momentum": 1}, {"momentum": -0.1}, {"eps": np.nan}])
def test_invalid_options_are_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        nn.BatchNorm(2, **option)


def test_a_large_constant_is_normalised_to_zero_in_both_modes():
    xs = np.tile(np.float32([12345.678, -9.87654e8]), (64, 1))
    ys, norm = apply(nn.BatchNorm(2), xs)
    assert not ys.any()
    assert not vn.predict(norm, xs).any()


def test_a_variance_that_overflows_spoils_neither_the_batch_nor_the_running_statistics():
    _, before = apply(nn.BatchNorm(1), np.array([[9.0], [11.0]]))
    ys, after = apply(before, np.array([[-1e20], [1e20]]))
    assert_allclose(ys, [[-1], [1]], rtol=1e-6)
    assert (after.running_mean, after.running_var) == (10, 2)
