import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import vernal as vn
from vernal import distributions as dist
from vernal import nn
from vernal.train.defaults import DefaultOptimizer, reach


def descend(params, gradient, steps):
    """The updates that a constant gradient brings, with the parameters held still."""
    optimizer = DefaultOptimizer(np.int32(steps))
    grads = jax.tree.map(lambda leaf: jnp.full_like(leaf, gradient), params)

    def step(state, _):
        return optimizer.update(grads, state, params)[::-1]

    return jax.lax.scan(step, optimizer.init(params), length=steps)[1]


def test_the_rate_warms_up_and_then_follows_a_cosine():
    rates = -descend(jnp.zeros(()), 1e6, 199)
    done = np.arange(1, 200) / 200
    expected = 0.01 * np.minimum(20 * done, 1) * np.cos(np.pi * done / 2) ** 2
    assert_allclose(rates, expected, atol=1e-6)
    assert 0.9 * reach(199) < expected.sum() < reach(199)


def test_only_weight_matrices_decay(key):
    model = eqx.nn.Linear(2, 2, key=key), nn.Learnable(dist.Normal(np.ones((2, 2)), 3.0))
    linear, learnable = descend(vn.partition(model)[0], 0.0, 3)
    assert (linear.weight * model[0].weight < 0).all()
    assert not any(leaf.any() for leaf in jax.tree.leaves((linear.bias, learnable)))


@pytest.mark.exhaustive
def test_neither_a_stack_nor_a_padded_bias_makes_an_offset_decay(key):
    def block(key):
        return nn.Sequential([eqx.nn.Conv1d(2, 2, 1, key=key), eqx.nn.LayerNorm(2)])

    model = block(key), nn.Stacked(block, 3, key=key)
    plain, stacked = descend(vn.partition(model)[0], 0.0, 3)
    for conv, norm in (plain.layers, stacked.layers.layers):
        assert conv.weight.all()
        assert not any(leaf.any() for leaf in jax.tree.leaves((conv.bias, norm)))


def test_gains_of_any_rank_and_marked_fields_are_spared(key):
    class Noisy(vn.Module):
        weight: jax.Array
        log_sigma: jax.Array = vn.field(metadata={"weight_decay": False})

    normed = eqx.nn.WeightNorm(eqx.nn.Linear(2, 2, key=key))
    model = Noisy(*jnp.ones((2, 2, 2))), normed, eqx.nn.LayerNorm((2, 2)), eqx.nn.RMSNorm((2, 2))
    noisy, normed, *norms = descend(vn.partition(model)[0], 0.0, 3)
    assert noisy.weight.all()
    assert normed.layer.weight.all()
    assert not any(leaf.any() for leaf in jax.tree.leaves((noisy.log_sigma, normed.g, norms)))
