import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support import compilations
from vernal.core import programs
from vernal.core.programs import compiled, run, trace

X = np.float32([1, 2, 3])


def steeper(w):
    """The identity, with a derivative that only its rule knows."""
    f = jax.custom_vjp(lambda x: x)
    f.defvjp(lambda x: (x, None), lambda _, g: (w * g,))
    return f


def with_slope(w):
    f = jax.custom_jvp(lambda x: x)
    f.defjvp(lambda xs, ts: (f(*xs), w * ts[0]))
    return f


# Each makes a new function that multiplies by w, which it keeps in another part of its program.
PLACES = {
    "literal": lambda w: lambda x: w * x,
    "constant": lambda w: lambda x: np.full(3, w, np.float32) * x,
    "inner literal": lambda w: jax.jit(lambda x: w * x),
    "inner constant": lambda w: jax.jit(lambda x: np.full(3, w, np.float32) * x),
    "branch": lambda w: lambda x: jax.lax.cond(x[0] > 0, lambda: w * x, lambda: x),
    "length": lambda w: lambda x: jax.lax.fori_loop(0, int(w), lambda _, s: s + x, 0 * x),
    "custom_vjp": lambda w: lambda x: x * jax.grad(lambda x: steeper(w)(x).sum())(x),
    "custom_jvp": lambda w: lambda x: x * jax.grad(lambda x: with_slope(w)(x).sum())(x),
    "callback": lambda w: lambda x: jax.pure_callback(lambda x: np.float32(w) * x, x, x),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_program_is_shared_by_equal_functions_and_by_no_others(place):
    for w in (2.0, 3.0):
        assert_array_equal(run(PLACES[place](w), X), w * X)
    with compilations() as seen:
        assert_array_equal(run(PLACES[place](2.0), X), 2 * X)
    assert len(seen) == (place == "callback")


def test_programs_differ_by_dtype_by_the_sign_of_zero_and_by_the_order_of_operands():
    functions = [
        lambda x: x * 0.0,
        lambda x: x * -0.0,
        lambda x: x.astype(np.float16),
        lambda x: x.astype(jnp.bfloat16),
        lambda x: jnp.sin(x) - x,
        lambda x: (lambda sine: x - sine)(jnp.sin(x)),
    ]
    assert len({trace(function, X).program for function in functions}) == len(functions)


def test_compiled_code_keeps_no_constant_alive_and_is_dropped_in_time():
    table = jnp.asarray(X + 7)
    program, constants, _ = trace(lambda table=table: jnp.cos(table))
    function = compiled(programs.Program.__call__, program)
    function(constants)
    references = weakref.ref(table), weakref.ref(program.fingerprint)
    del table, program, constants, function
    gc.collect()
    assert [reference() is None for reference in references] == [True, False]
    for number in range(programs._MOST_COMPILED):
        compiled(max, number)
    gc.collect()
    assert references[1]() is None
