"""Quotients that are smooth through 0, with derivatives that are too."""

import functools
import math

import jax.numpy as jnp

from vernal.special.elementary import Floats, is_double, log1p, polynomial

# Further out, the derivatives of a plain quotient keep most of their digits.
_SERIES_REACH = 0.25


def log1p_over_x(x: Floats) -> Floats:
    """`log(1 + x) / x`."""
    is_small = abs(x) < _SERIES_REACH
    small, large = jnp.where(is_small, x, 0), jnp.where(is_small, 1, x)
    inverse = 1 / (1 + small / 2)  # The log is 2 atanh(x / (2 + x)).
    terms = [1 / (4**k * (2 * k + 1)) for k in range(11 if is_double(x) else 5)]
    series = inverse * polynomial(terms, (small * inverse) ** 2)
    return jnp.where(is_small, series, log1p(large) / large)


def expm1_over_x(x: Floats) -> Floats:
    """`(exp(x) - 1) / x`."""
    is_small = abs(x) < 2 * _SERIES_REACH
    small, large = jnp.where(is_small, x, 0), jnp.where(is_small, 1, x)
    terms = [1 / math.factorial(n) for n in range(1, 17 if is_double(x) else 10)]
    return jnp.where(is_small, polynomial(terms, small), (jnp.exp(large) - 1) / large)


@functools.cache
def zeta(n: int) -> float:
    """Riemann's, for n >= 2, by Euler-Maclaurin summation. It is a coefficient of many series."""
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
