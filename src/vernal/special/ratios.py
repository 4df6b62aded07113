"""The log of a ratio, and the deviance, which is what is left of it beyond the first order.

Both come from one reduction: x is y 2^n (1 + s) / (1 - s) for a whole n and |s| <= 1/5, so the log
is n log(2) + 2 atanh(s). No ratio is formed that could overflow, and near x = y nothing cancels.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax.lax import bitcast_convert_type

from vernal.core.kernels import standard_promotion
from vernal.special.elementary import LOG_2, Floats, is_double, is_lost, polynomial
from vernal.special.logs import Positive, value_of


def _reduced(x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """n log(2), s, and 2 atanh(s) - 2 s."""
    x, y = (a.astype(jnp.result_type(x, y)) for a in (x, y))
    whole, digits = jnp.int64 if is_double(x) else jnp.int32, jnp.finfo(x.dtype).nmant
    x_bits, y_bits = (bitcast_convert_type(a, whole) for a in (x, y))
    # The bits of a float are its log to within 0.09, in units of 2^-digits.
    n = (x_bits - y_bits + (1 << (digits - 1))) >> digits
    # With y's exponent taken off both, their sum stays in range.
    shift = (y_bits - bitcast_convert_type(jnp.ones((), x.dtype), whole)) >> digits << digits
    near = bitcast_convert_type(x_bits - (n << digits) - shift, x.dtype)
    unit = bitcast_convert_type(y_bits - shift, x.dtype)
    s = (near - unit) / (near + unit)
    odd = polynomial([2 / (2 * k + 3) for k in range(11 if is_double(x) else 4)], s * s)
    return n.astype(x.dtype) * LOG_2, s, s * s * s * odd


def _log_change(x: Any, change: Any) -> Floats:
    """The tangent of log(x), which is 0 at x = 0."""
    return (
        change.log if isinstance(x, Positive) else change * (1 / jnp.where(is_lost(x), jnp.inf, x))
    )


@jax.custom_jvp
def log_ratio(x: Any, y: Any) -> Any:
    """`log(x / y)` for y > 0. A `Positive` x is read by its log where its value is lost."""
    value = value_of(x)
    twos, s, rest = _reduced(value, y)
    lost = x.log - jnp.log(y) if isinstance(x, Positive) else jnp.where(is_lost(x), -jnp.inf, x)
    return jnp.where(~is_lost(value) & (value < jnp.inf), twos + (2 * s + rest), lost)


@log_ratio.defjvp
@standard_promotion()
def _log_ratio_jvp(primals: Any, tangents: Any) -> Any:
    (x, y), (dx, dy) = primals, tangents
    return log_ratio(x, y), _log_change(x, dx) - dy * (1 / y)


@jax.custom_jvp
def deviance(count: Any, mean: Any, is_centred: Any) -> Any:
    """`mean - count log(mean)`, and where `is_centred`, less its least value, at `mean = count`.

    There `count` must be above 0. `mean` may be a `Positive`.
    """
    value, unit = value_of(mean), jnp.where(is_centred, count, 1)
    (twos, s, rest), gap = _reduced(value, unit), value - jnp.where(is_centred, count, 0)
    far = gap - count * (twos + (2 * s + rest))
    result = jnp.where(is_centred & (twos == 0), s * gap - count * rest, far)
    log = mean.log - jnp.log(unit) if isinstance(mean, Positive) else -jnp.inf
    at_zero = jnp.where(count == 0, 0, -count * log - jnp.where(is_centred, count, 0))
    return jnp.where(is_lost(value), at_zero, result)


@deviance.defjvp
@standard_promotion()
def _deviance_jvp(primals: Any, tangents: Any) -> Any:
    (count, mean, is_centred), (d_count, d_mean, _) = primals, tangents
    value, log = value_of(mean), log_ratio(mean, jnp.where(is_centred, count, 1))
    by_count = jnp.where(abs(log) == jnp.inf, 0, -log) * d_count
    by_log = jnp.where(value == jnp.inf, 0, value - count) * _log_change(mean, d_mean)
    at_zero = jnp.where(is_lost(value), value_of(d_mean), 0)
    return deviance(count, mean, is_centred), by_count + by_log + at_zero
