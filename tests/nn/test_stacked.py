import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import vernal as vn
from tests.support import Counter, assert_trees_close, assert_trees_equal
from vernal import nn

XS = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)


def block(key):
    linear = eqx.nn.Linear(4, 4, key=key)
    return nn.Sequential([linear, jnp.tanh, nn.BatchNorm(4), eqx.nn.Dropout(0.25)])


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize("remat", [False, True, jax.checkpoint_policies.dots_saveable])
def test_it_equals_its_layers_in_sequence_in_output_state_and_gradient(remat, key):
    @vn.filter_jit
    @vn.filter_value_and_grad(has_aux=True)
    def loss(model):
        ys, model = vn.apply(model, XS, key)
        return jnp.sin(ys).sum(), model

    in_sequence = nn.Sequential(map(block, jax.random.split(key, 3)))
    (value, updated), grads = loss(nn.Stacked(block, 3, key=key, remat=remat))
    (expected, expected_updated), expected_grads = loss(in_sequence)
    assert_trees_close(value, expected)
    assert_trees_close(list(updated), list(expected_updated))
    assert_trees_close(list(grads), list(expected_grads), rtol=1e-3, atol=1e-5)


def test_each_layer_keeps_its_own_statistics(key):
    class Observe(vn.Module):
        norm: nn.BatchNorm

        def __call__(self, x):
            return x + 1, self.replace(norm=self.norm(x)[1])

    stack = nn.Stacked(lambda _: Observe(nn.BatchNorm(1)), 3, key=key)
    _, stack = vn.apply(stack, jnp.array([[0.0], [2.0]]))
    assert stack.layers.norm.running_mean.tolist() == [[1], [2], [3]]


def test_each_layer_draws_its_own_noise(key):
    stack = nn.Stacked(lambda _: eqx.nn.Dropout(0.5), 3, key=key)
    assert float((stack(jnp.ones(8000), key=key) > 0).mean()) == pytest.approx(1 / 8, abs=0.015)
    assert_trees_equal(vn.predict(stack, XS), XS)


def test_further_arguments_reach_every_layer(key):
    stack = nn.Stacked(lambda _: lambda x, shift, *, factor: factor * x + shift, 3, key=key)
    assert stack(0, 1.0, factor=2) == 7


@pytest.mark.exhaustive
def test_a_layer_is_traced_as_often_at_any_depth(key):
    def equations(depth):
        stack = nn.Stacked(block, depth, key=key)
        return str(eqx.filter_make_jaxpr(vn.apply)(stack, XS, key)[0]).count("\n")

    assert equations(4) == pytest.approx(equations(64), abs=5)


def test_stacks_nest_and_index(key):
    stack = nn.Stacked(lambda k: nn.Stacked(lambda _: Counter(), 2, key=k), 3, key=key)
    y, stack = stack(1.0)
    assert (float(y), stack.layers.layers.calls.tolist()) == (64.0, [[1, 1]] * 3)
    assert (len(stack[1:]), stack[1:](1.0)[0], stack[-1][0](1.0)[0]) == (2, 16, 2)
    with pytest.raises(IndexError):
        stack[3]


def test_a_layer_that_changes_the_shape_is_refused(key):
    stack = nn.Stacked(lambda k: eqx.nn.Linear(4, 2, key=k), 3, key=key)
    with pytest.raises(TypeError, match=r"x is \(4,\) going in but \(2,\) coming out"):
        stack(XS[0])


def test_bad_arguments_are_refused(key):
    with pytest.raises(TypeError, match="lambda key"):
        nn.Stacked(block(key), 3, key=key)
    with pytest.raises(ValueError, match="depth must be at least 1"):
        nn.Stacked(block, 0, key=key)
    with pytest.raises(TypeError, match="checkpoint_policies"):
        nn.Stacked(block, 2, key=key, remat="yes")


def test_layers_made_without_their_key_get_a_warning(key):
    with pytest.warns(UserWarning, match="layers of this Stacked start with identical weights"):
        nn.Stacked(lambda _: block(key), 2, key=key)
