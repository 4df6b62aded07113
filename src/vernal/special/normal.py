"""The CDF and tail integrals of the standard normal distribution."""

import functools
import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import jit
from jax.lax import erfc, optimization_barrier
from numpy.polynomial import chebyshev

from vernal.special.elementary import Floats, is_double, log1p, polynomial
from vernal.special.partials import Sloped, forward_partials, with_partials
from vernal.special.quadrature import points_until, quadratic_reach, short_integral

# (-1)^n (2n - 1)!!, the asymptotic series of erfcx in 1 / (2 x^2).
_ERFCX_SERIES = [float((-1) ** n * math.prod(range(1, 2 * n, 2))) for n in range(10)]
_DOUBLE_SERIES_START = 15.0
_SWAMPED = 1e18  # From here log(erfcx(x)) is lost beside x^2, and further out it would underflow.
_POLE = 2.0  # The one with which float32 rounds least.


def _series_start(x: Floats) -> float:
    """From here the series is exact to rounding; until here `erfc(x) ** 2` does not underflow."""
    return _DOUBLE_SERIES_START if is_double(x) else 5.5


def _erfcx_series(x: Floats) -> Floats:
    inverse = 1 / x
    terms = _ERFCX_SERIES if is_double(x) else _ERFCX_SERIES[:7]
    return polynomial(terms, inverse * inverse / 2) * inverse / math.sqrt(math.pi)


@functools.cache
def _erfcx_polynomial() -> list[float]:
    """Interpolate (x + pole) erfcx(x) at Chebyshev points in (x - pole) / (x + pole), to 3e-8."""

    def scaled(t: float) -> float:
        x = _POLE * (1 + t) / (1 - t)
        if x < _DOUBLE_SERIES_START:
            return (x + _POLE) * math.exp(x * x) * math.erfc(x)
        series = sum(c * (0.5 / x**2) ** n for n, c in enumerate(_ERFCX_SERIES))
        return (1 + _POLE / x) * series / math.sqrt(math.pi)

    return chebyshev.cheb2poly(chebyshev.chebinterpolate(np.vectorize(scaled), 10)).tolist()


def erfcx(x: Floats) -> Floats:
    """`exp(x^2) erfc(x)` for x >= 0. JAX's own gives 0 just below where it turns to a series."""
    if not is_double(x):
        inverse = 1 / (x + _POLE)
        return polynomial(_erfcx_polynomial(), 1 - 2 * _POLE * inverse) * inverse
    start = _series_start(x)
    near, far = jnp.where(x < start, x, 0), jnp.where(x < start, start, x)
    return jnp.where(x < start, jnp.exp(near * near) * erfc(near), _erfcx_series(far))


def cdf(z: Floats) -> Floats:
    return erfc(-z * math.sqrt(0.5)) / 2


def log_cdf(z: Floats) -> Floats:
    x = -z * math.sqrt(0.5)
    start = _series_start(x)
    is_far = x >= start
    far = jnp.where(is_far, x, start)
    tail = erfc(jnp.where(x < 0, -x, x)) / 2
    series = _erfcx_series(jnp.minimum(far, _SWAMPED))
    lower = jnp.log(jnp.where(is_far, series / 2, jnp.where(x < 0, 1, tail)))
    return jnp.where(x < 0, log1p(-tail), lower - jnp.where(is_far, far * far, 0))


def mills_ratio(z: Floats) -> Floats:
    """The mass above z >= 0, in units of the density at z."""
    return math.sqrt(math.pi / 2) * erfcx(z * math.sqrt(0.5))


def tail_integral(start: Floats, factor: Callable[[Floats], Floats]) -> Floats:
    """The integral of a smooth `factor(t)` times density(start + t) / density(start).

    The distances t > 0 lie along a new last axis. `start` is at least -1.
    """
    t, weights = points_until(quadratic_reach(start, 1.0))
    return (weights * _height(start[..., None], t) * factor(t)).sum(-1)


@jit
@with_partials
def mass_from(start: Floats, length: Floats) -> Sloped:
    """The mass from `start` >= 0 to `start + length`, in units of the density at `start`."""
    by_start, _ = forward_partials(_mass_from, start, length)
    # Without the barrier, XLA computes the derivative again for each parameter of a family.
    partials = (lambda: optimization_barrier(by_start()), lambda: _height(start, length))
    return Sloped(_mass_from(start, length), partials, is_impossible=False)


def _height(start: Floats, t: Floats) -> Floats:
    return jnp.exp(-t * (start + t / 2))


def _mass_from(start: Floats, length: Floats) -> Floats:
    height = functools.partial(_height, start)

    is_short = length * (start + length / 2) < 1  # The difference below would cancel.
    short = short_integral(height, jnp.where(is_short, length, 0))
    return jnp.where(
        is_short, short, mills_ratio(start) - height(length) * mills_ratio(start + length)
    )
