"""Elementwise inverses of increasing functions."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import custom_jvp, jvp, make_jaxpr
from jax.core import eval_jaxpr
from jax.lax import (
    bitcast_convert_type,
    custom_root,
    stop_gradient,
    while_loop,
)
from jaxtyping import Array, Bool

from vernal.core.kernels import standard_promotion
from vernal.special.elementary import Floats, is_double
from vernal.special.varying import varying_like

# After this many rounds only bisection of the bits is left, and then none of those.
_NEWTON_ROUNDS, _BISECTION_ROUNDS = 24, 66
# A residual of this many ULPs is noise.
_NOISE = 4
# A step too small to move x ends the search only this near the target: a spike in the derivative
# makes small steps far from it too.
_NEAR = 1e-3


_Residual = Callable[[list[Any], Floats], Any]


class _Search(NamedTuple):
    x: Any
    low: Any
    high: Any
    last_step: Any  # -1 once x is the root.


def invert_increasing(
    function: Callable[[Floats], tuple[Floats, Floats]],
    target: Floats,
    guess: Floats,
    low: Any,
    high: Any,
) -> Floats:
    """The x in [low, high] at which `function` is `target`, by Newton's method inside a bracket.

    `function` returns its value and its derivative. The derivative only steers, so it may be rough.
    A negative one marks a stretch where the function is constant, whose left end is the answer. The
    bounds may be infinite. The result has the shape of `guess`, and derivatives of every order from
    the implicit function theorem.
    """
    low, high = (
        stop_gradient(jnp.broadcast_to(bound, guess.shape).astype(guess.dtype))
        for bound in (low, high)
    )
    size = stop_gradient(1 + abs(target))

    def residual(x: Floats) -> tuple[Floats, Floats]:
        value, derivative = function(x)
        return (value - target) / size, derivative / size

    largest = jnp.finfo(guess.dtype).max
    start = jnp.clip(jnp.clip(jnp.nan_to_num(stop_gradient(guess)), low, high), -largest, largest)
    start, low, high = varying_like((start, low, high), lambda: (start, low, high, residual(start)))
    # One trace serves the loop and the derivatives, which are not traced until they are needed.
    program = make_jaxpr(residual)(start)
    return _root(functools.partial(eval_jaxpr, program.jaxpr), program.consts, start, low, high)


@functools.partial(custom_jvp, nondiff_argnums=(0,))
def _root(residual: _Residual, inputs: list[Any], x: Floats, low: Floats, high: Floats) -> Floats:
    def improve(state: tuple[Floats, Any]) -> tuple[Floats, Any]:
        search = _Search(*state[0])
        error, derivative = residual(inputs, search.x)
        # One array for the whole state makes one kernel of the update.
        return jnp.stack(_improve(error, derivative, search, state[1])), state[1] + 1

    def continues(state: tuple[Floats, Any]) -> Bool[Array, ""]:
        is_open = _Search(*state[0]).last_step >= 0
        # XLA may round the residual one way for the step and another for the test of the end.
        return is_open.any() & (state[1] < _NEWTON_ROUNDS + _BISECTION_ROUNDS)

    start = jnp.stack(_Search(x, low, high, jnp.full_like(x, jnp.inf)))
    return while_loop(continues, improve, (start, 0))[0][0]


@_root.defjvp
@standard_promotion()
def _root_jvp(residual: _Residual, primals: Any, tangents: Any) -> tuple[Floats, Floats]:
    inputs, x = primals[0], _root(residual, *primals)
    change = jvp(lambda inputs: residual(inputs, x)[0], (inputs,), (tangents[0],))[1]
    return x, _solve_linear(
        lambda dx: jvp(lambda x: residual(inputs, x)[0], (x,), (dx,))[1], -change
    )


def on_level(function: Callable[[Floats], Floats], x: Floats) -> Floats:
    """`x`, with the derivatives that keep an increasing `function` of it as it is."""
    return custom_root(function, stop_gradient(x), lambda _, x: x, _solve_linear)


def _solve_linear(linear: Callable[[Floats], Floats], y: Floats) -> Floats:
    derivative = linear(jnp.ones_like(y))
    # A derivative that has underflowed must not turn an unused result's zero cotangent to NaN.
    return y / jnp.maximum(derivative, jnp.finfo(y.dtype).tiny)


def _improve(error: Floats, derivative: Floats, search: _Search, round_: Any) -> _Search:
    x, limits = search.x, jnp.finfo(search.x.dtype)
    is_noise, is_flat = abs(error) <= _NOISE * limits.eps, derivative < 0
    is_short = (error < 0) & ~(is_noise & is_flat)
    low, high = jnp.where(is_short, x, search.low), jnp.where(is_short, search.high, x)
    newton = x - error / derivative
    step = abs(newton - x)

    is_early = round_ < _NEWTON_ROUNDS
    is_promising = is_early & (low < newton) & (newton < high) & (step < 0.75 * search.last_step)
    middle = low / 2 + high / 2
    middle = jnp.where(is_early & jnp.isfinite(middle), middle, _middle_float(low, high))
    proposal = jnp.where(is_promising, newton, middle)

    is_close = ~is_flat & (is_noise | ((step == 0) & (abs(error) < _NEAR)))
    is_exhausted = _order(high) - 1 <= _order(low)
    # A bracket that closes on an infinite bound means that the root has overflowed.
    end = jnp.where(jnp.isinf(low), low, high)
    result = jnp.where(is_close, x, jnp.where(is_exhausted, end, proposal))
    result = jnp.where(jnp.isnan(error), jnp.nan, result)
    was_done = search.last_step < 0
    is_done = was_done | is_close | is_exhausted | jnp.isnan(error)
    # Steps between infinite ends are NaN, which must neither end the search nor promise a next one.
    last_step = jnp.where(is_done, -1, jnp.fmax(abs(proposal - x), 0))
    return _Search(jnp.where(was_done, x, result), low, high, last_step)


def first_integer(
    reached: Callable[[Floats], Bool[Array, "..."]], low: Floats, high: Floats
) -> Floats:
    """The smallest whole number in [low, high] at which a monotone predicate holds, else `high`."""

    def probe(bracket: tuple[Floats, Floats]) -> tuple[Floats, Bool[Array, "..."]]:
        below, above = bracket
        # Most counts are small, so the first probes stay near the start.
        near = jnp.where(jnp.isinf(low), jnp.inf, low + (below + 1 - low) ** 2)
        middle = jnp.minimum(jnp.floor(_middle_float(below, above)), near)
        middle = jnp.clip(middle, below + 1, above - 1)
        return middle, (below < middle) & (middle < above)

    def halve(bracket: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
        middle, is_open = probe(bracket)
        holds = reached(middle)
        return (
            jnp.where(is_open & ~holds, middle, bracket[0]),
            jnp.where(is_open & holds, middle, bracket[1]),
        )

    start = varying_like((low - 1, high), lambda: (low, high, reached(low)))
    return while_loop(lambda bracket: probe(bracket)[1].any(), halve, start)[1]


def _order(x: Floats) -> Array:
    """Number the floats consecutively, with 0 at zero."""
    return _mirror_negatives(bitcast_convert_type(x, jnp.int64 if is_double(x) else jnp.int32))


def _mirror_negatives(bits: Array) -> Array:
    return jnp.where(bits < 0, jnp.iinfo(bits.dtype).min - bits, bits)


def _middle_float(low: Floats, high: Floats) -> Floats:
    """The float with as many floats below it in the bracket as above."""
    a, b = _order(low), _order(high)
    return bitcast_convert_type(_mirror_negatives((a >> 1) + (b >> 1) + (a & b & 1)), low.dtype)
