"""The log of a ratio, and the deviance, which is what is left of it beyond the first order.

Both come from one reduction: x is y 2^n (1 + s) / (1 - s) for a whole n and |s| <= 1/5, so the log
is n log(2) + 2 atanh(s). No ratio is formed that could overflow, and near x = y nothing cancels.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax.lax import bitcast_convert_type

from vernal.core.kernels import standard_promotion
from vernal.special.elementary import LOG_2, Floats, is_double, is_lost, polynomial
from vernal.special.logs import Positive, value_of
from vernal.special.partials import Sloped, with_partials


def twice_atanh(gap: Floats, total: Floats, reach: float = 0.2) -> tuple[Floats, Floats]:
    """2 s and 2 atanh(s) - 2 s, for s = gap / total of a size up to `reach`."""
    first = gap / total * 2  # XLA would store a quotient that several steps read.
    terms = int(math.log(jnp.finfo(first.dtype).eps) / math.log(reach**2))
    series = polynomial([1 / (4 ** (k + 1) * (2 * k + 3)) for k in range(terms)], first * first)
    return first, first * (first * first) * series


def reduced(x: Floats, y: Floats, doublings: Any = None) -> tuple[Floats, Floats, Floats]:
    """n log(2), and a `gap` and a `total` whose ratio is s. `doublings` are added to n."""
    x, y = (a.astype(jnp.result_type(x, y)) for a in (x, y))
    digits, x_bits, y_bits = jnp.finfo(x.dtype).nmant, _bits(x), _bits(y)
    # The bits of a float are its log to within 0.09, in units of 2^-digits.
    n = (x_bits - y_bits + (1 << (digits - 1))) >> digits
    # With y's exponent taken off both, their sum stays in range.
    one = (jnp.finfo(x.dtype).maxexp - 1) << digits
    shift = (y_bits - one) & (-1 << digits)
    near = bitcast_convert_type(x_bits - (n << digits) - shift, x.dtype)
    unit = bitcast_convert_type(y_bits - shift, x.dtype)
    n = n if doublings is None else n + doublings
    return n.astype(x.dtype) * LOG_2, near - unit, near + unit


def mantissa_and_exponent(x: Floats) -> tuple[Floats, Any]:
    """m from 1 to 2 and a whole e with x = m 2^e, for x > 0. They have no gradient."""
    limits = jnp.finfo(x.dtype)
    bits = _bits(x)
    exponent = (bits >> limits.nmant) - (limits.maxexp - 1)
    return bitcast_convert_type(bits - (exponent << limits.nmant), x.dtype), exponent


def _bits(x: Floats) -> Any:
    return bitcast_convert_type(x, jnp.int64 if is_double(x) else jnp.int32)


def log_of_reduced(twos: Floats, gap: Floats, total: Floats) -> Floats:
    first, rest = twice_atanh(gap, total)
    return twos + (first + rest)


def deviance_of_reduced(count: Floats, excess: Floats, is_centred: Any, parts: Any) -> Floats:
    """`excess - count log(ratio)`, from the `reduced` ratio.

    Where `is_centred`, the excess is `count (ratio - 1)`.
    """
    twos, (first, rest) = parts[0], twice_atanh(*parts[1:])
    # Near a ratio of 1, excess - 2 s count would cancel. It equals s excess there.
    is_near = is_centred & (twos == 0)
    whole = jnp.where(is_near, 0, excess - count * twos)
    return whole + (first * jnp.where(is_near, excess * 0.5, -count) - count * rest)


def _log_change(x: Any, change: Any) -> Floats:
    """The tangent of log(x), which is 0 at x = 0."""
    return (
        change.log if isinstance(x, Positive) else change * (1 / jnp.where(is_lost(x), jnp.inf, x))
    )


@with_partials
def log_product_ratio(x: Floats, y: Floats, z: Floats) -> Sloped:
    """`log(x y / z)` for x, y > 0 and z >= 1. The product need not be in range."""
    mantissa, exponent = mantissa_and_exponent(y)
    log = log_of_reduced(*reduced(x, z / mantissa, exponent))
    return Sloped(log, (lambda: 1 / x, lambda: 1 / y, lambda: -1 / z), is_impossible=False)


@jax.custom_jvp
def log_ratio(x: Any, y: Any) -> Any:
    """`log(x / y)` for y > 0. A `Positive` x is read by its log where its value is lost."""
    value = value_of(x)
    lost = x.log - jnp.log(y) if isinstance(x, Positive) else jnp.where(is_lost(x), -jnp.inf, x)
    return jnp.where(~is_lost(value) & (value < jnp.inf), log_of_reduced(*reduced(value, y)), lost)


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
    excess = value - jnp.where(is_centred, count, 0)
    result = deviance_of_reduced(count, excess, is_centred, reduced(value, unit))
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
