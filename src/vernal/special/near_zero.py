"""Quotients that are smooth through 0, with derivatives that are too."""

import functools
import math

import jax.numpy as jnp

from vernal.special.elementary import Floats, is_double, log1p, polynomial
from vernal.special.partials import Sloped, with_partials
from vernal.special.ratios import reduced

# Further out, the derivatives of a plain quotient keep most of their digits.
_SERIES_REACH = 0.25


def _atanh_rest(s: Floats) -> Floats:
    """`(atanh(s) - s) / s^3` for |s| <= 1/5."""
    return polynomial([1 / (2 * k + 3) for k in range(12 if is_double(s) else 5)], s * s)


@with_partials
def log1p_over_x(x: Floats) -> Sloped:
    """`log(1 + x) / x`, for a finite x above -1. Near 0 the log is 2 atanh(x / (2 + x))."""
    twos, gap, total = reduced(1 + x, jnp.ones((), x.dtype))
    is_near = twos == 0
    s = jnp.where(is_near, x, gap) / jnp.where(is_near, 2 + x, total)
    twice = 2 + 2 * s * s * _atanh_rest(s)
    value = jnp.where(is_near, twice, twos + s * twice) / jnp.where(is_near, 2 + x, x)
    return Sloped(value, [lambda: log1p_over_x_slope(x)], is_impossible=False)


def log1p_over_x_slope(x: Floats) -> Floats:
    is_small = abs(x) < _SERIES_REACH
    small, large = jnp.where(is_small, x, 0), jnp.where(is_small, 1, x)
    inverse = 1 / (2 + small)
    series = inverse / (1 + small) + 2 * small * inverse**3 * _atanh_rest(small * inverse)
    return jnp.where(is_small, -series, (1 / (1 + large) - log1p_over_x(x)) / large)


def expm1_over_x(x: Floats) -> Floats:
    """`(exp(x) - 1) / x`."""
    is_small = abs(x) < 2 * _SERIES_REACH
    small, large = jnp.where(is_small, x, 0), jnp.where(is_small, 1, x)
    terms = [1 / math.factorial(n) for n in range(1, 17 if is_double(x) else 10)]
    return jnp.where(is_small, polynomial(terms, small), (jnp.exp(large) - 1) / large)


@functools.cache
def zeta(n: int) -> float:
    """Riemann's zeta function for n >= 2, by Euler-Maclaurin summation."""
    cut = 1000.0
    rest = cut ** (1 - n) / (n - 1) + cut**-n / 2 + n * cut ** (-n - 1) / 12
    return math.fsum([*(float(k) ** -n for k in range(1, int(cut))), rest])


def log_sinh_over_x(x: Floats) -> Floats:
    """`log(sinh(x) / x)`, whose derivatives are the cumulants of a uniform variable, tilted."""
    is_small = abs(x) < 1
    small, large = jnp.where(is_small, x, 0) / math.pi, jnp.where(is_small, 1, abs(x))
    terms = [(-1) ** (n + 1) * zeta(2 * n) / n for n in range(1, 23 if is_double(x) else 13)]
    direct = (large - jnp.log(2 * large)) + log1p(-jnp.exp(-2 * large))
    return jnp.where(is_small, small * small * polynomial(terms, small * small), direct)
