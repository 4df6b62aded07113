import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vernal as vn
from tests.support import Counter
from vernal import nn


def test_layers_run_in_order_and_a_stateless_chain_returns_its_output_alone(key):
    net = nn.Sequential([jnp.negative, jax.nn.relu, lambda x: x + 1])
    assert_array_equal(net(jnp.array([-2.0, 3.0]), key=key), [3, 1])


def test_state_is_threaded_at_any_depth():
    net = nn.Sequential([Counter(), nn.Sequential([jnp.negative, Counter(calls=10)])])
    y, net = net(jnp.array(1.0))
    assert (y, net[0].calls, net[1][1].calls) == (-4, 1, 11)


def test_layer_i_takes_the_ith_split_of_the_key(key):
    def draw(drawn, *, key):
        return [*drawn, int(jax.random.bits(key))]

    keys = jax.random.split(key, 3)
    expected = [int(jax.random.bits(keys[i])) for i in (0, 2)]
    assert nn.Sequential([draw, lambda x: x, draw])([], key=key) == expected


def test_inference_mode_reaches_its_layers():
    net = nn.Sequential([eqx.nn.Dropout(0.5), nn.BatchNorm(2, eps=0)])
    assert_array_equal(vn.predict(net, np.eye(2)), np.eye(2))


def test_it_is_a_sequence():
    net = nn.Sequential(iter([jnp.negative, jnp.abs, jnp.square]))
    assert (len(net), list(net)) == (3, [jnp.negative, jnp.abs, jnp.square])
    assert net[:1](2.0) == -2


@pytest.mark.parametrize("layer", [3, nn.BatchNorm, None])
def test_what_is_not_a_layer_is_refused(layer):
    with pytest.raises(TypeError, match="Layer 1"):
        nn.Sequential([jnp.abs, layer])


def test_a_layer_that_needs_equinox_state_points_to_the_adapter():
    with pytest.raises(TypeError, match="FromEquinox"):
        nn.Sequential([eqx.nn.BatchNorm(3, vn.BATCH_AXIS, mode="batch")])
