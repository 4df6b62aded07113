"""Maps between the real line and an interval, either of whose bounds may be infinite."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax.nn import sigmoid, softplus

from vernal.special.elementary import Floats

# How near a value may come to an open bound of 0. Its inverse square is a float32.
_SMALLEST_GAP = 1e-18

_Lazy = Callable[[], Any]


def to_interval(raw: Floats, bounds: tuple[Any, Any], is_open: bool) -> Floats:
    low, high = _inner_bounds(bounds, is_open, raw.dtype)
    return _by_kind(
        bounds,
        free=lambda: raw,
        above=lambda: low + softplus(raw),
        below=lambda: high - softplus(-raw),
        between=lambda: jnp.clip(low * sigmoid(-raw) + high * sigmoid(raw), low, high),
    )


def from_interval(x: Floats, bounds: tuple[Any, Any], is_open: bool) -> Floats:
    low, high = _inner_bounds(bounds, is_open, x.dtype)
    return _by_kind(
        bounds,
        free=lambda: x,
        above=lambda: _inverse_softplus(x - low),
        below=lambda: -_inverse_softplus(high - x),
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


def _by_kind(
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


def _inverse_softplus(y: Floats) -> Floats:
    return y + jnp.log(-jnp.expm1(-y))
