import jax
import jax.numpy as jnp
import pytest

import vernal as vn
from tests.support import Counter


class Affine(vn.Module):
    slope: jax.Array
    shift: jax.Array = vn.frozen_field()
    last: jax.Array = vn.state_field()

    def loss(self, x, *, power=2):
        return (self.slope * x + self.shift + self.last) ** power


MODEL = Affine(jnp.asarray(2.0), jnp.asarray(1.0), 3.0)


def test_only_params_have_gradients():
    value, grads = vn.filter_value_and_grad(Affine.loss)(MODEL, 5.0, power=3)
    assert (float(value), float(grads.slope)) == (14.0**3, 3 * 14.0**2 * 5)
    assert (grads.shift, grads.last) == (None, None)


def test_the_auxiliary_output_is_any_tree():
    def loss(counter):
        y, counter = counter(3.0)
        return y, (counter, "tag")

    (value, (counter, tag)), grads = vn.filter_value_and_grad(loss, has_aux=True)(Counter())
    assert (float(value), int(counter.calls), tag, float(grads.weight)) == (6.0, 1, "tag", 3.0)
    grads, (counter, tag) = vn.filter_grad(has_aux=True)(loss)(Counter())
    assert (float(grads.weight), int(counter.calls), tag) == (3.0, 1, "tag")


def test_gradients_nest():
    second = vn.filter_grad(lambda m: vn.filter_grad(Affine.loss)(m, 5.0).slope)
    assert second(MODEL).slope == 2 * 5.0**2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vn.filter_grad(jnp.sin)(1.0), r"jnp\.asarray\(1\.0\)"),
        (lambda: vn.filter_grad(jnp.add, argnums=1)(MODEL, MODEL), "first positional"),
        (lambda: vn.filter_grad(Affine.loss, has_aux=True)(MODEL, 1.0), r"\(value, aux\)"),
    ],
)
def test_misuse_is_refused_with_the_fix(call, message):
    with pytest.raises(TypeError, match=message):
        call()
