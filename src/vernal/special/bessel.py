"""The modified Bessel function I, in the form that normalises densities of directions.

Orders are static. A low one has a power series, then Hankel's expansion; a high one has Debye's.
"""

import functools
import math
from collections.abc import Callable
from fractions import Fraction

import jax.numpy as jnp

from vernal.special.elementary import (
    HALF_LOG_2PI,
    LOG_2,
    Floats,
    hypot,
    is_double,
    log1p,
    polynomial,
)
from vernal.special.partials import derivative


def log_mean_weight(size: int, x: Floats) -> Floats:
    """The log of the mean of exp(x (cos(angle) - 1)), over unit vectors of `size` coordinates.

    That is log(Γ(v + 1) (2 / x)^v I_v(x)) - x at the order v = size / 2 - 1.
    """
    order = size / 2 - 1
    return (_debye if order >= (16 if is_double(x) else 8) else _series_or_hankel)(order, x)


def mean_cosine(size: int, x: Floats) -> tuple[Floats, Floats]:
    """The mean cosine of the angle to the mode at concentration x, and 1 minus that mean."""
    shortfall = -derivative(functools.partial(log_mean_weight, size))(x)
    is_small = shortfall > 0.5
    ratio = jnp.exp(log_mean_weight(size + 2, x) - log_mean_weight(size, x))
    return jnp.where(is_small, x / size * ratio, 1 - shortfall), shortfall


def _until_negligible(ratio: Callable[[int], float], like: Floats) -> list[float]:
    """Terms from 1 on, each `ratio(k)` times the last, until they are lost in the sum."""
    terms = [1.0]
    while abs(terms[-1]) > float(jnp.finfo(like.dtype).eps) / 16 * abs(sum(terms)):
        terms.append(terms[-1] * ratio(len(terms)))
    return terms


def _series_or_hankel(order: float, x: Floats) -> Floats:
    # From here Hankel's terms shrink from the first, to below rounding before they grow again.
    edge = max(22.0 if is_double(x) else 11.0, order**2 / 2)
    is_small = x < edge
    small, large = jnp.where(is_small, x, 0), jnp.where(is_small, edge, x)
    rising = _until_negligible(lambda k: edge**2 / (4 * k * (k + order)), x)
    falling = _until_negligible(lambda k: ((2 * k - 1) ** 2 - 4 * order**2) / (8 * k * edge), x)
    series = polynomial(rising, (small * (1 / edge)) ** 2)
    front = math.lgamma(order + 1) + order * LOG_2 - HALF_LOG_2PI
    log = jnp.log(jnp.where(is_small, series, polynomial(falling, edge / large)))
    return log + jnp.where(is_small, -small, front - (order + 0.5) * jnp.log(large))


@functools.cache
def _debye_polynomial(order: float, terms: int) -> list[float]:
    """The sum of u_k(t) / order^k over its value at t = 1, by the recurrence of DLMF 10.41.9."""
    u, total = [Fraction(1)], [Fraction(1)] + [Fraction(0)] * 3 * terms
    for k in range(1, terms + 1):
        before, u = u, [Fraction(0)] * (len(u) + 3)
        for n, c in enumerate(before):
            u[n + 1] += c * (Fraction(n, 2) + Fraction(1, 8 * (n + 1)))
            u[n + 3] -= c * (Fraction(n, 2) + Fraction(5, 8 * (n + 3)))
        for n, c in enumerate(u):
            total[n] += c / Fraction(order) ** k
    return [float(c / sum(total)) for c in total]


def _debye(order: float, x: Floats) -> Floats:
    root = hypot(x, order)
    growth = x * (x / (root + order)) / order  # root / order - 1.
    series = polynomial(_debye_polynomial(order, 13 if is_double(x) else 6), order / root)
    fall = 2 * order * (x / (root + order + x))
    return jnp.log(series) - fall - order * log1p(growth / 2) - log1p(growth) / 2
