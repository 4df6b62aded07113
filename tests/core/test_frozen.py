import equinox as eqx
import jax.numpy as jnp

import vernal as vn
from tests.support import Counter, assert_trees_equal


def test_a_frozen_layer_computes_what_the_layer_does(key):
    linear, x = eqx.nn.Linear(2, 3, key=key), jnp.ones(2)
    assert_trees_equal(vn.Frozen(linear)(x), linear(x))


def test_a_frozen_layer_gets_its_key(key):
    dropout, x = eqx.nn.Dropout(0.5), jnp.ones(32)
    assert_trees_equal(vn.Frozen(dropout)(x, key=key), dropout(x, key=key))


def test_updates_are_discarded_but_the_convention_is_kept():
    y, frozen = vn.Frozen(Counter())(3.0)
    assert (float(y), int(frozen.layer.calls)) == (6.0, 0)


def test_gradients_pass_through_but_not_into_a_frozen_layer():
    def output(layer_and_x):
        layer, x = layer_and_x
        return layer(x)[0]

    layer, x = eqx.filter_grad(output)((vn.Frozen(Counter()), jnp.asarray(3.0)))
    assert (float(layer.layer.weight), float(x)) == (0.0, 2.0)
