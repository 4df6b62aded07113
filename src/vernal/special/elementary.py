"""Elementary functions in forms that keep their accuracy and their gradients.

Where a function has regimes, each is given a harmless input in the others' territory: `where`
does not stop a NaN in the unused branch from reaching the gradient.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient
from jaxtyping import Array, Bool, Float

from vernal.core.kernels import standard_promotion

Floats = Float[Array, "..."]
LOG_2 = math.log(2)
HALF_LOG_2PI = math.log(2 * math.pi) / 2
# Below this, the rounding of 1 + x costs `log(1 + x)` at most one unit in the last place.
_PLAIN_LOG_BELOW = -0.25
# Above this, subtracting x from expm1(x) loses under three bits.
_SMALL_EXPONENT = 0.5


def is_double(x: Floats) -> bool:
    return x.dtype == jnp.float64


def is_lost(x: Floats) -> Bool[Array, "..."]:
    """Whether x >= 0 is 0 or subnormal. CPU arithmetic treats both as 0, but bit casts do not."""
    return x < jnp.finfo(x.dtype).tiny


def polynomial(coefficients: Sequence[Any], x: Floats) -> Floats:
    """Horner's rule, with the constant term first."""
    return functools.reduce(lambda total, c: total * x + c, coefficients[::-1])


def shrinkage(divisor: Any, dtype: Any) -> Floats:
    """A factor that keeps a reciprocal from rounding to 0, as that of the largest floats does."""
    return jnp.where(divisor > 1 / float(jnp.finfo(dtype).tiny), 0.25, 1.0)


@jax.custom_jvp
def divide(x: Any, y: Any) -> Any:
    """`x / y`, with a gradient that does not overflow by squaring a small `y`."""
    shrink = shrinkage(abs(y), jnp.result_type(x, y))  # XLA multiplies by 1 / y if y is shared.
    return x / (y * shrink) * shrink  # JAX 0.10 would store a quotient that several steps read.


@divide.defjvp
@standard_promotion()
def _divide_jvp(primals: Any, tangents: Any) -> Any:
    (x, y), (dx, dy) = primals, tangents
    ratio = divide(x, y)
    # Where the ratio overflows, a zero cotangent must stay zero.
    return ratio, (dx - jnp.where(jnp.isinf(ratio), 0, ratio) * dy) * (1 / y)


def log_or_minus_inf(x: Floats) -> Floats:
    """`log(x)`, with gradient 0 at 0."""
    return jnp.where(x == 0, -jnp.inf, jnp.log(jnp.where(x == 0, 1, x)))


def log1p(x: Floats) -> Floats:
    """`log(1 + x)`. In float64, that of JAX 0.10 is over 100 ULPs off near x = -0.41."""
    if not is_double(x):
        return jnp.log1p(x)
    is_low = x < _PLAIN_LOG_BELOW
    low, high = jnp.where(is_low, x, 0), jnp.where(is_low, 0, x)
    return jnp.where(is_low, jnp.log(1 + low), jnp.log1p(high))


def sqrt_or_zero(x: Floats) -> Floats:
    """`sqrt(x)`, with gradient 0 at 0."""
    return jnp.where(x == 0, 0, jnp.sqrt(jnp.where(x == 0, 1, x)))


def log1mexp(x: Floats) -> Floats:
    """`log(1 - exp(x))` for x <= 0, switching at log(1/2) as in Mächler (2012)."""
    is_near_one = x > -LOG_2
    near = log_or_minus_inf(-jnp.expm1(jnp.where(is_near_one, x, -1)))
    return jnp.where(is_near_one, near, log1p(-jnp.exp(jnp.where(is_near_one, -1, x))))


def expm1_minus_x(x: Floats) -> Floats:
    """`exp(x) - 1 - x`, accurate near 0 too."""
    is_small = abs(x) < _SMALL_EXPONENT
    small = jnp.where(is_small, x, 0)
    series = polynomial([1 / math.factorial(n) for n in range(2, 16 if is_double(x) else 9)], small)
    return jnp.where(is_small, small * small * series, jnp.expm1(x) - x)


def log_sigmoid(x: Floats) -> Floats:
    """`-log(1 + exp(-x))`, with its derivatives right at 0 and at the infinities."""
    is_negative = x < 0
    return jnp.where(is_negative, x, 0) - log1p(jnp.exp(jnp.where(is_negative, x, -x)))


def times_capped_exp(factor: Floats, x: Floats) -> Floats:
    """`factor * exp(x)`, or nearly the largest float. `exp(x)` alone may be out of range."""
    largest = float(jnp.finfo(x.dtype).max)
    half = jnp.exp(jnp.minimum(x / 2, math.log(largest) - 1e-4))
    overflows = abs(factor * half * half) == jnp.inf
    half = jnp.where(overflows, 1, half)
    return jnp.where(overflows, jnp.sign(factor) * largest, factor * half * half)


def clip(x: Any, low: Any, high: Any) -> Floats:
    """`jnp.clip`, with the whole gradient for x where it is on a bound."""
    return jnp.where(x < low, low, jnp.where(x > high, high, x))


def select(condition: Any, first: Any, second: Any) -> Any:
    """`jnp.where` for each pair of leaves of two pytrees with the same structure."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), first, second)


def with_value(x: Floats, where: Bool[Array, "..."], value: float | Floats) -> Floats:
    """Correct the rounding of `x` to a known exact value, and keep its derivatives."""
    return x + stop_gradient(jnp.where(where, value - x, 0))


def finite_above(
    limit: float, x: Floats, formula: Callable[[Floats], Floats], otherwise: Any = math.nan
) -> Floats:
    """A moment that exists only for a parameter x above a limit."""
    return jnp.where(x > limit, formula(jnp.where(x > limit, x, limit + 1)), otherwise)


def logit(p: Floats) -> Floats:
    """`log(p / (1 - p))`, with gradient 0 at 0 and 1."""
    is_end = (p == 0) | (p == 1)
    inner = jnp.where(is_end, 0.5, p)
    return jnp.where(is_end, jnp.where(p == 0, -jnp.inf, jnp.inf), jnp.log(inner) - log1p(-inner))


def wrapped(angle: Floats) -> Floats:
    """The same angle, from -pi to pi."""
    turns = jnp.where(abs(angle) > math.pi, jnp.round(angle / (2 * math.pi)), 0)
    return clip(angle - 2 * math.pi * turns, -math.pi, math.pi)


def hypot(a: Any, b: Any) -> Floats:
    """`sqrt(a^2 + b^2)` for finite a, b, not both 0. JAX's second derivative is wrong at a = b."""
    unit = stop_gradient(jnp.maximum(abs(a), abs(b)))
    return unit * jnp.sqrt(divide(1.0 * a, unit) ** 2 + divide(1.0 * b, unit) ** 2)
