import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import vernal as vn
from tests.support import Counter, Net, assert_trees_close, compilations
from vernal import distributions as dist


def test_jit_traces_again_only_for_a_new_static_value():
    traced = []

    def scale(x, factor):
        traced.append(factor)
        return x * factor

    results = [vn.filter_jit(scale)(jnp.asarray(x), f) for x, f in [(1, 2), (5, 2), (5, 3)]]
    assert (results, traced) == ([2, 10, 15], [2, 3])


def test_jit_tells_apart_static_values_that_python_calls_equal():
    as_array = vn.filter_jit(jnp.asarray)
    assert [as_array(one).dtype for one in (1, 1.0, True)] == ["int32", "float32", "bool"]


def test_jit_traces_the_weights_of_a_jitted_module():
    x, first, second = jnp.asarray(3.0), Counter(2.0), Counter(5.0)
    vn.filter_jit(first)(x)
    with compilations() as seen:
        y, _ = vn.filter_jit(second)(x)
    assert (float(y), seen) == (15.0, [])


def test_jit_refuses_a_static_value_that_could_change_unseen():
    @dataclasses.dataclass
    class Settings:
        factor: float

    with pytest.raises(TypeError, match=r"Settings.*frozen dataclass"):
        vn.filter_jit(lambda settings: settings.factor)(Settings(2.0))


def test_jit_decorates_methods_donates_and_lowers():
    class Adder(vn.Module):
        amount: jax.Array

        @vn.filter_jit(donate="all-except-first")
        def add(self, x):
            return x + self.amount

    adder, x = Adder(jnp.ones(3)), jnp.arange(3.0)
    compiled = Adder.add.lower(adder, x).compile()
    assert adder.add(x).tolist() == [1, 2, 3]
    assert (x.is_deleted(), adder.amount.is_deleted()) == (True, False)
    assert compiled(adder, jnp.zeros(3)).tolist() == [1, 1, 1]


def test_checkpoint_stores_inputs_in_place_of_intermediates():
    def loss(counter):
        return jnp.sin(jnp.sin(counter(jnp.arange(100.0))[0])).sum()

    def stored(function):
        _, backward = eqx.filter_vjp(function, Counter())
        return sum(np.size(x) for x in jax.tree.leaves(backward))

    everything = jax.checkpoint_policies.everything_saveable
    assert stored(vn.filter_checkpoint(loss)) < 100 <= stored(loss)
    assert stored(vn.filter_checkpoint(policy=everything)(loss)) >= 100
    assert_trees_close(*(vn.filter_grad(f)(Counter()) for f in (vn.filter_checkpoint(loss), loss)))


def test_eval_shape_makes_a_model_without_computing_and_runs_it(key):
    net = vn.filter_eval_shape(Net, 10**9, key=key)
    assert net.linear.weight.shape == (8, 10**9)
    assert net.dropout.p == 0.25
    d, _ = vn.filter_eval_shape(vn.apply, net, jax.ShapeDtypeStruct((5, 10**9), "float32"), key)
    assert (type(d), d.batch_shape) == (dist.Normal, (5,))


def test_eval_shape_passes_on_a_keyword_named_fun():
    assert vn.filter_eval_shape(lambda fun: fun(3), fun=jnp.zeros).shape == (3,)


def test_jitted_modules_of_one_kind_can_be_stacked():
    stacked = vn.stack([vn.filter_jit(Counter(2.0)), vn.filter_jit(Counter(3.0))])
    assert vn.filter_vmap(lambda counter: counter(1.0)[0])(stacked).tolist() == [2, 3]
