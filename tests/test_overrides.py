import jax
import jax.numpy as jnp
import numpy as np
import pytest

import vernal as vn
from tests.support import Net, assert_trees_close, compilations
from tests.transforms.calls import FILTERED, NAMES, PLAIN, XS, in_vernal
from vernal import overrides

READY_MADE = {
    "python_loops": overrides.python_loops(),
    "rematerialize": overrides.rematerialize(),
    "unroll": overrides.unroll(),
    "unroll by 2": overrides.unroll(2),
}


@pytest.mark.exhaustive_after(4)
@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in READY_MADE for name in READY_MADE[kind]]
)
def test_results_are_unchanged_eagerly_and_under_jit(kind, name):
    def results():
        return FILTERED[name][0](), PLAIN[name][0](in_vernal(name))

    with vn.override_context(READY_MADE[kind]):
        for filtered, plain in (results(), jax.jit(results)()):
            np.testing.assert_array_equal(filtered, FILTERED[name][1])
            np.testing.assert_array_equal(plain, PLAIN[name][1])


def looped(x):
    """Every loop that has reverse-mode derivatives, with bounds and conditions known or traced."""
    x, ys = vn.filter_scan(lambda c, x: (jnp.sin(c * x), c), x, XS, reverse=True)
    x = vn.filter_fori_loop(0, 2, lambda i, c: c * jnp.cos(c + i), x)
    x = vn.filter_cond(x > 0, jnp.tanh, jnp.exp, x)
    x = vn.filter_switch((x > 0).astype(int), [jnp.tanh, jnp.exp], x)
    return x + vn.filter_map(jnp.sin, vn.filter_associative_scan(jnp.multiply, ys)).sum()


@pytest.mark.parametrize("kind", READY_MADE)
def test_gradients_are_unchanged(kind):
    expected = jax.jit(jax.value_and_grad(looped))(0.3)
    with vn.override_context(READY_MADE[kind]):
        assert_trees_close(jax.jit(jax.value_and_grad(looped))(0.3), expected)


def test_python_loops_show_values_in_every_kind_of_body():
    seen = []

    def show(x):
        seen.append(float(x.sum()))
        return x

    @vn.filter_jit
    def program(xs):
        vn.filter_scan(lambda c, x: (c, show(x)), None, xs, reverse=True)
        vn.filter_map(vn.filter_checkpoint(show), xs)
        vn.filter_vmap(show)(xs)
        vn.filter_fori_loop(7, 9, lambda i, c: show(i), 0)
        vn.filter_while_loop(lambda c: c < 2, lambda c: show(c) + 1, 0)
        vn.filter_cond(xs[0] > 0, show, lambda x: show(-x), xs[0])
        vn.filter_switch(-1, [show, lambda x: show(-x)], xs[1])
        vn.filter_associative_scan(lambda a, b: show(a + b), xs)

    with vn.override_context(overrides.python_loops()):
        program(jnp.asarray(XS))
    assert seen == [3, 2, 1, 1, 2, 3, 1, 2, 3, 7, 8, 0, 1, 1, 2, 3, 6]


@pytest.mark.exhaustive
def test_python_loops_leave_to_jax_what_python_cannot_do(key):
    def traced(n):
        total = vn.filter_fori_loop(0, n, lambda i, c: c + i, 0)
        return vn.filter_while_loop(lambda c: c < 50, lambda c: c * n, total)

    net, xs = Net(key=key), jnp.eye(3)
    expected = vn.apply(net, xs, key)
    with vn.override_context(overrides.python_loops()):
        assert jax.jit(traced)(4) == 96
        assert vn.filter_scan(lambda c, x: (c, x), 0, jnp.zeros((0, 2)))[1].shape == (0, 2)
        assert vn.filter_vmap(jnp.sin)(jnp.zeros(0)).shape == (0,)
        assert_trees_close(vn.apply(net, xs, key), expected)


def test_python_loops_refuse_what_jax_refuses():
    with vn.override_context(overrides.python_loops()):
        with pytest.raises(TypeError, match=r"shape of carry is \(\) going in but \(1,\)"):
            vn.lax.scan(lambda c, x: (c[None], x), 0.0, XS)
        with pytest.raises(ValueError, match="different leading axis sizes"):
            vn.lax.scan(lambda c, x: (c, x), 0.0, (XS, XS[:2]))
        with pytest.raises(ValueError, match="out_axes is None for result"):
            vn.filter_vmap(jnp.sin, out_axes=None)(XS)


def temporary_bytes(function, *args):
    return jax.jit(function).lower(*args).compile().memory_analysis().temp_size_in_bytes


@pytest.mark.parametrize("loop", ["scan", "map", "fori_loop"])
def test_rematerializing_lowers_the_memory_of_a_gradient(loop):
    def wide(x):
        return jnp.sin(jnp.outer(x, x)).mean(0)

    def loss(x):
        if loop == "map":
            return vn.filter_map(wide, jnp.tile(x, (50, 1))).sum()
        if loop == "fori_loop":
            return vn.filter_fori_loop(0, 50, lambda i, c: wide(c), x).sum()
        return vn.filter_scan(lambda c, _: (wide(c), None), x, length=50)[0].sum()

    gradient, x = jax.grad(loss), jnp.ones(64)
    with vn.override_context(overrides.rematerialize()):
        rematerialized = temporary_bytes(gradient, x)
    assert 5 * rematerialized < temporary_bytes(gradient, x)


@pytest.mark.parametrize(("steps", "copies"), [(False, 1), (2, 2), (True, 6)])
def test_unrolling_repeats_the_body(steps, copies):
    def program(x):
        x, _ = vn.filter_scan(lambda c, _: (jnp.sin(c), None), x, length=6, unroll=3)
        return vn.filter_fori_loop(0, 6, lambda i, c: jnp.cos(c), x)

    with vn.override_context(overrides.unroll(steps)):
        text = jax.jit(program).lower(1.0).compile().as_text()
    assert (text.count(" sine("), text.count(" cosine(")) == (copies, copies)


def test_unrolling_leaves_a_loop_of_unknown_length():
    with vn.override_context(overrides.unroll()):
        assert jax.jit(lambda n: vn.filter_fori_loop(0, n, jnp.add, 0))(4) == 6


@pytest.mark.parametrize("make", [overrides.rematerialize, overrides.unroll])
def test_opening_a_ready_made_scope_again_compiles_nothing(make):
    function = jax.jit(lambda xs: vn.filter_scan(lambda c, x: (c + x, c), 0.0, xs))
    with vn.override_context(make()):
        function(XS)
    with vn.override_context(make()), compilations() as seen:
        function(XS)
    assert seen == []


def test_there_are_13_names():
    assert sorted(name.removeprefix("lax.") for name in NAMES) == vn.lax.__all__


def test_python_loops_give_a_jitted_function_jax_arrays():
    def increment(x):
        x += 1
        return x.at[...].multiply(2)

    given = np.zeros(2)
    with vn.override_context(overrides.python_loops()):
        assert vn.filter_jit(increment)(given).tolist() == [2, 2]
        assert vn.lax.jit(increment)(1.0) == 4
    assert given.tolist() == [0, 0]
