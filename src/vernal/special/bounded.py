"""Maps between the real line and an interval, either of whose bounds may be infinite."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import custom_jvp
from jax.lax import stop_gradient
from jax.nn import sigmoid, softplus

from vernal.special.elementary import Floats

# How near a value may come to an open bound of 0. Its inverse square is a float32.
_SMALLEST_GAP = 1e-18

_SATURATED = 1e6  # From here `to_moderate` is at its limit, to rounding.

_Lazy = Callable[[], Any]


def to_interval(raw: Floats, bounds: tuple[Any, Any], is_open: bool) -> Floats:
    low, high = _inner_bounds(bounds, is_open, raw.dtype)
    return by_kind(
        bounds,
        free=lambda: raw,
        above=lambda: low + softplus(raw),
        below=lambda: high - softplus(-raw),
        between=lambda: jnp.clip(low * sigmoid(-raw) + high * sigmoid(raw), low, high),
    )


def from_interval(x: Floats, bounds: tuple[Any, Any], is_open: bool) -> Floats:
    low, high = _inner_bounds(bounds, is_open, x.dtype)
    return by_kind(
        bounds,
        free=lambda: x,
        above=lambda: inverse_softplus(x - low),
        below=lambda: -inverse_softplus(high - x),
        between=lambda: jnp.log(x - low) - jnp.log(high - x),
    )


def _inner_bounds(bounds: tuple[Any, Any], is_open: bool, dtype: Any) -> tuple[Any, Any]:
    """The bounds, with 0 for an infinite one. Open ones move in, out of the reach of rounding."""

    def finite(bound: Any) -> Any:
        value = float(bound) if isinstance(bound, int | float) else jnp.asarray(bound, dtype)
        return _if_infinite(bound, lambda: 0.0, lambda: value)

    low, high = map(finite, bounds)
    if not is_open:
        return low, high
    eps = float(jnp.finfo(dtype).eps)
    gaps = [_SMALLEST_GAP + 2 * eps * abs(bound) for bound in (low, high)]
    return low + gaps[0], high - gaps[1]


def by_kind(
    bounds: tuple[Any, Any], *, free: _Lazy, above: _Lazy, below: _Lazy, between: _Lazy
) -> Floats:
    """Call the function that suits the finite bounds, which may differ from entry to entry."""
    low, high = bounds
    return _if_infinite(
        low, lambda: _if_infinite(high, free, below), lambda: _if_infinite(high, above, between)
    )


def _if_infinite(bound: Any, then: _Lazy, otherwise: _Lazy) -> Any:
    if isinstance(bound, int | float):
        return then() if math.isinf(bound) else otherwise()
    return jnp.where(jnp.isinf(bound), then(), otherwise())


def inverse_softplus(y: Floats) -> Floats:
    return y + jnp.log(-jnp.expm1(-y))


@functools.partial(custom_jvp, nondiff_argnums=(1,))
def to_moderate(raw: Floats, factor: float) -> Floats:
    """An increasing map onto (1 / factor, factor), with 1 / value for -raw.

    It is a ratio of quadratics, since XLA does not vectorise the exponential of a short slice.
    """
    top, bottom, _ = _moderate_terms(raw, factor)
    return top / bottom


@to_moderate.defjvp
def _to_moderate_jvp(factor: float, primals: Any, tangents: Any) -> tuple[Floats, Floats]:
    top, bottom, slope = _moderate_terms(primals[0], factor)
    return top / bottom, slope / (bottom * bottom) * tangents[0]


def _moderate_terms(raw: Floats, factor: float) -> tuple[Floats, Floats, Floats]:
    size = jnp.where(raw < 0, -raw, raw)
    size = jnp.where(size > _SATURATED, _SATURATED, size)
    growth = size + size * size / 2
    more, less = 1 + growth, 1 + growth * (1 / factor)
    slope = (1 + size) * (1 - 1 / factor)
    return jnp.where(raw < 0, less, more), jnp.where(raw < 0, more, less), slope


def from_moderate(x: Floats, factor: float) -> Floats:
    ratio = jnp.where(x < 1, 1 / x, x)
    growth = (ratio - 1) / (1 - ratio / factor)
    return jnp.where(x < 1, -1, 1) * (jnp.sqrt(1 + 2 * growth) - 1)


def is_infinite(bound: Any) -> bool:
    """Whether a bound is known to be infinite without looking into an array."""
    return isinstance(bound, float) and math.isinf(bound)


def is_unbounded(bounds: tuple[Any, Any]) -> bool:
    return all(map(is_infinite, bounds))


def outermost(bounds: Sequence[Any], side: int) -> Any:
    """The highest bound, or for `side` -1 the lowest. It stays a number where it can."""
    numbers = [bound for bound in bounds if isinstance(bound, int | float)]
    if len(numbers) == len(bounds) or side * math.inf in numbers:
        return (max if side > 0 else min)(numbers)
    return functools.reduce(jnp.maximum if side > 0 else jnp.minimum, bounds)


def moved_inside(x: Floats, bounds: tuple[Any, Any], dtype: Any, is_finite: bool = False) -> Floats:
    """Move x, as rounded to `dtype`, off a bound or from beyond it to the nearest float inside.

    Infinities count as inside an infinite bound, unless `is_finite`.
    """
    if is_unbounded(bounds) and not is_finite:
        return x
    low, high = _just_above(bounds[0], dtype, is_finite), -_just_above(-bounds[1], dtype, is_finite)
    has_inside = low <= high
    return jnp.where(has_inside & (x < low), low, jnp.where(has_inside & (x > high), high, x))


def just_above(x: Floats) -> Floats:
    """The next float, which moves with x. An infinity stays."""
    return jnp.where(jnp.isinf(x), x, _just_above(jnp.where(jnp.isinf(x), 0, x), x.dtype, False))


def just_below(x: Floats) -> Floats:
    return -just_above(-x)


def _just_above(bound: Any, dtype: Any, is_finite: bool) -> Any:
    limits = jnp.finfo(dtype)
    lowest = float(limits.min) if is_finite else -math.inf
    if is_infinite(bound):
        return lowest
    bound = jnp.asarray(bound, dtype)
    fixed = stop_gradient(bound)
    # Subnormal numbers count as 0. The difference is 0 too, but it moves with the bound.
    above = jnp.where(fixed == 0, limits.tiny, jnp.nextafter(fixed, jnp.inf)) + (bound - fixed)
    return jnp.where(fixed == -jnp.inf, lowest, above)
