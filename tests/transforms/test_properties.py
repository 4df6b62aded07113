"""Each transform equals its plain Python loop on random trees, in value and in gradient."""

import itertools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vernal as vn
from tests.support import assert_trees_close
from tests.transforms.trees import expanded, nudged, recipes, stacked, total

VALUES = jnp.array([0.3, 1.1, 0.7])


def step(carry, x):
    return nudged(carry, total(x)), nudged(x, total(carry))


def grow(carry):
    return nudged(carry, total(carry))


def shrink(carry):
    return nudged(carry, -total(carry))


def multiply(a, b):
    """Associative but not commutative: floats multiply, and other arrays keep the later one."""
    return jax.tree.map(lambda x, y: x * y if eqx.is_inexact_array(x) else y, a, b)


def scan(first, items, flag):
    carry, ys = first, [None] * len(items)
    for index in sorted(range(len(items)), reverse=flag):
        carry, ys[index] = step(carry, items[index])
    return vn.filter_scan(step, first, stacked(items), reverse=flag), (carry, stacked(ys))


def map_(first, items, flag):
    def f(x):
        return step(first, x)

    # JAX's own map cannot join batches of empty arrays.
    in_batches = flag and all(map(np.size, jax.tree.leaves(eqx.filter(f(items[0]), eqx.is_array))))
    mapped = vn.filter_map(f, stacked(items), batch_size=2 if in_batches else None)
    return mapped, stacked([f(x) for x in items])


def vmap(first, items, flag):
    xs = vn.stack(items, axis=-1) if flag else stacked(items)
    mapped = vn.filter_vmap(step, in_axes=(None, -1 if flag else 0))(first, xs)
    return mapped, stacked([step(first, x) for x in items])


def cond(first, items, flag):
    branches = (lambda a, b: step(a, b), lambda a, b: (grow(a), b))
    chosen = vn.filter_cond(jnp.asarray(flag), *branches, first, items[0])
    return chosen, branches[not flag](first, items[0])


def switch(first, items, flag):
    branches = [grow, lambda tree: tree, shrink]
    return vn.filter_switch(jnp.asarray(2 * flag), branches, first), branches[2 * flag](first)


def while_loop(first, items, flag):
    _, looped = vn.filter_while_loop(
        lambda c: c[0] < 2 + flag, lambda c: (c[0] + 1, grow(c[1])), (0, first)
    )
    for _ in range(2 + flag):
        first = grow(first)
    return looped, first


def fori_loop(first, items, flag):
    def body(index, carry):
        return nudged(carry, index * total(carry))

    looped = vn.filter_fori_loop(1, 3, body, first, unroll=flag)
    return looped, body(2, body(1, first))


def associative_scan(first, items, flag):
    order = slice(None, None, -1 if flag else 1)
    expected = list(itertools.accumulate(items[order], multiply))[order]
    return vn.filter_associative_scan(multiply, stacked(items), reverse=flag), stacked(expected)


def jit(first, items, flag):
    return vn.filter_jit(step)(first, x=items[0]), step(first, items[0])


def checkpoint(first, items, flag):
    return vn.filter_checkpoint(step)(first, x=items[0]), step(first, items[0])


def nested(first, items, flag):
    """A scan of a cond of a checkpoint, under a vmap."""

    def body(carry, x):
        return vn.filter_cond(flag, vn.filter_checkpoint(step), lambda c, x: (c, x), carry, x)

    firsts = [first, grow(first)]
    mapped = vn.filter_vmap(lambda c: vn.filter_scan(body, c, stacked(items))[0])(stacked(firsts))
    for x in items if flag else ():
        firsts = [step(carry, x)[0] for carry in firsts]
    return mapped, stacked(firsts)


CASES = [scan, map_, vmap, cond, switch, while_loop, fori_loop, associative_scan, jit, checkpoint]


def compare(case, carry_recipe, item_recipe, flag):
    def both(values):
        first, items = carry_recipe.build(values.sum()), [item_recipe.build(v) for v in values]
        results = expanded(case(first, items, flag))
        return jnp.stack([total(result) for result in results]), results

    @eqx.filter_jit
    def results_and_gradients(values):
        differentiate = jax.jacfwd if case is while_loop else jax.jacrev
        static = []

        def on_arrays(values):
            totals, results = both(values)
            arrays, rest = eqx.partition(results, eqx.is_array)
            static.append(rest)
            return totals, arrays

        gradients, arrays = differentiate(on_arrays, has_aux=True)(values)
        return eqx.combine(arrays, static[0]), gradients

    (actual, expected), gradients = results_and_gradients(VALUES)
    assert_trees_close(actual, expected, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(gradients[0], gradients[1], rtol=1e-3, atol=1e-3)


@pytest.mark.exhaustive
@pytest.mark.parametrize("case", [*CASES, nested])
@settings(max_examples=5)
@given(recipes, recipes, st.booleans())
def test_a_transform_equals_its_python_loop(case, carry_recipe, item_recipe, flag):
    compare(case, carry_recipe, item_recipe, flag)


@pytest.mark.exhaustive
@settings(max_examples=8)
@given(recipes)
def test_gradients_equal_those_of_the_flattened_floats(recipe):
    tree = recipe.build(VALUES[0])
    leaves, treedef = jax.tree.flatten(tree)
    places = [i for i, leaf in enumerate(leaves) if eqx.is_inexact_array(leaf)]

    def on_floats(floats):
        changed = dict(zip(places, floats, strict=True))
        return total(treedef.unflatten(changed.get(i, leaf) for i, leaf in enumerate(leaves)))

    expected = jax.jit(jax.value_and_grad(on_floats))([leaves[i] for i in places])
    value, grads = vn.filter_jit(vn.filter_value_and_grad(total))(tree)
    assert_trees_close((value, jax.tree.leaves(grads)), expected)


@given(recipes)
def test_eval_shape_gives_the_shapes_of_a_real_call(recipe):
    def shapes(tree):
        arrays = (jax.Array, jax.ShapeDtypeStruct)
        return jax.tree.map(lambda x: (x.shape, x.dtype) if isinstance(x, arrays) else x, tree)

    tree = recipe.build(VALUES[0])
    abstract = vn.filter_eval_shape(recipe.build, jax.ShapeDtypeStruct((), "float32"))
    assert jax.tree.flatten(shapes(abstract)) == jax.tree.flatten(shapes(tree))
