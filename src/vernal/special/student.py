"""Tail probabilities and quantiles of Student's t, for any degrees of freedom, at a fixed cost.

Distances are measured as w = |t| / sqrt(df). Heavy tails still hold mass where w overflows, so
functions also take `log_w`, which they read only beyond `FAR`.
"""

import math

import jax
import jax.numpy as jnp

from vernal.special.elementary import (
    LOG_2,
    Floats,
    is_double,
    log1p,
    polynomial,
    with_value,
)
from vernal.special.gamma import log_half_step_ratio
from vernal.special.normal import erfcx
from vernal.special.partials import Sloped, with_partials
from vernal.special.ratios import log_of_reduced, reduced
from vernal.special.roots import invert_increasing

FAR = 1e9  # Beyond this, 1 + w^2 rounds to w^2 in float64.
_FAR_ANGLE = 22.0  # Its sinh is just past FAR.
_SMALL_SQUARE = 1e-3  # Below this, `_LOG1P_SERIES` is exact in float64.
_LOG1P_SERIES = [(-1) ** k / (k + 1) for k in range(6)]


def _expansion_coefficients(count: int) -> list[float]:
    """The series of (sinh(u/2) / (u/2))^(-1/2) in u^2, by Miller's recurrence for a power."""
    base = [1 / (4**k * math.factorial(2 * k + 1)) for k in range(count)]
    power = [1.0]
    for n in range(1, count):
        power.append(sum((k / 2 - n) * base[k] * power[n - k] for k in range(1, n + 1)) / n)
    return power


_EXPANSION = _expansion_coefficients(8)


def log1p_square(w: Floats, log_w: Floats) -> Floats:
    return jnp.where(w > FAR, 2 * log_w, log1p(jnp.where(w > FAR, 0, w) ** 2))


@with_partials
def log1p_square_ratio(gap: Floats, width: Floats, w: Floats) -> Sloped:
    """`log(1 + w^2)` for w = gap / width, which may have overflowed."""
    is_far, square = abs(w) > FAR, w * w
    above, below = jnp.where(is_far, abs(gap), 1 + square), jnp.where(is_far, width, 1)
    twos, excess, total = reduced(above, below)
    excess = jnp.where(twos == 0, square, excess)  # 1 + w^2 has rounded.
    log = jnp.where(is_far, 2, 1) * log_of_reduced(twos, excess, total)
    partials = (lambda: 2 * pull(gap, width, w), lambda: -2 * share(w) / width, None)
    return Sloped(log, partials, is_impossible=False)


def pull(gap: Floats, width: Floats, w: Floats) -> Floats:
    """Half the derivative of `log1p_square_ratio` in the gap."""
    is_far = abs(w) > FAR
    w = jnp.where(is_far, 1, w)
    return w / jnp.where(is_far, gap, width * (1 + w * w))


@with_partials
def share(w: Floats) -> Sloped:
    """`w^2 / (1 + w^2)`: half the derivative of `log1p_square_ratio` in log(w)."""
    w = capped(w)
    total = 1 + w * w
    return Sloped(w * w / total, [lambda: 2 * (w / total) * (1 / total)], is_impossible=False)


def capped(w: Floats) -> Floats:
    """w, clipped to where its square is in range."""
    limit = w.dtype.type(math.sqrt(jnp.finfo(w.dtype).max) / 2)
    return jax.lax.clamp(-limit, w, limit)


def _log_beta(a: Floats) -> Floats:
    """log B(a, 1/2)."""
    return (math.log(math.pi) - jnp.log(a)) / 2 - log_half_step_ratio(a)


def log_tail(df: Floats, w: Floats, log_w: Floats) -> Floats:
    """log P(T > w sqrt(df)) for w >= 0: half the incomplete beta I(x; df/2, 1/2), x = 1/(1 + w^2).

    The first terms of its power series in x are summed, and what remains is the same function at
    a larger df, where the expansion of DiDonato and Morris (1992) holds. All terms are positive.
    """
    a, u = df / 2, log1p_square(w, log_w)
    w = jnp.where(w > FAR, FAR, w)
    x = 1 / (1 + w * w)
    count = 16 if is_double(u) else 8  # The error is largest near u = 1, and there below rounding.
    # Horner's rule on a fraction, scaled to stay in range: one division in place of `count`.
    unit, first_term = 1 / (a + count), w * jnp.sqrt(x)
    above, below = _large_df_expansion(a + count, w, u, terms=count // 2) * (a + count), 1.0
    for j in reversed(range(count)):
        below = below * ((a + (j + 1)) * unit)
        above = first_term * below + x * above * ((a + (j + 0.5)) * unit)
    log_front = log_half_step_ratio(a) - a * u - math.log(2 * math.sqrt(math.pi))
    result = log_front + jnp.log(above / (below * jnp.sqrt(a)))
    return with_value(result, (w == 0) | (result > -LOG_2), -LOG_2)


def _large_df_expansion(a: Floats, w: Floats, u: Floats, terms: int) -> Floats:
    """I(x; a, 1/2) B(a, 1/2) / x^a, as a sum of incomplete gamma functions."""
    # The sum diverges past u = 2 pi, but from u = 3 on it is weighted by less than rounding.
    u = jnp.where(u < 3, u, 3)
    # sqrt(u), written to be smooth at w = 0.
    is_small = w * w < _SMALL_SQUARE
    small = jnp.where(is_small, w, 0)
    root_u = jnp.where(
        is_small,
        small * jnp.sqrt(polynomial(_LOG1P_SERIES, small * small)),
        jnp.sqrt(jnp.where(is_small, 1, u)),
    )
    rate = a - 0.25
    inverse = 1 / rate
    # Each incomplete gamma function is a multiple of the first, plus one of sqrt(u).
    of_first, of_root, power = 1.0, 0.0, 1.0
    sum_of_first, sum_of_root = 1.0, 0.0
    for order in range(1, 2 * terms - 1):
        of_first = (order - 0.5) * of_first * inverse
        of_root = ((order - 0.5) * of_root + power) * inverse
        power = power * u
        if order % 2 == 0:
            sum_of_first += _EXPANSION[order // 2] * of_first
            sum_of_root += _EXPANSION[order // 2] * of_root
    first = erfcx(jnp.sqrt(rate) * root_u) * jnp.sqrt(math.pi * inverse)
    return (sum_of_first * first + sum_of_root * root_u) * jnp.exp(u / 4)


def tail_quantile(df: Floats, tail: Floats, scale: Floats) -> Floats:
    """`scale` times the t >= 0 with P(T > t) = `tail`.

    The search is for the angle asinh(w): it cannot overflow, and its density is log-concave.
    """

    def minus_log_tail(angle: Floats) -> tuple[Floats, Floats]:
        w, log_w = _sinh_until_far(angle), angle - LOG_2
        log_mass = log_tail(df, w, log_w)
        log_density = -df / 2 * log1p_square(w, log_w) - _log_beta(df / 2)
        return -log_mass, jnp.exp(log_density - log_mass)

    angle = invert_increasing(minus_log_tail, -jnp.log(tail), _rough_angle(df, tail), 0, math.inf)
    return _distance_at(with_value(angle, tail == 0.5, 0.0), df, scale)


def rough_tail_quantile(df: Floats, tail: Floats, scale: Floats) -> Floats:
    """An estimate of `tail_quantile` in closed form, from which to start a search."""
    return _distance_at(_rough_angle(df, tail), df, scale)


def _rough_angle(df: Floats, tail: Floats) -> Floats:
    a, log_beta = df / 2, _log_beta(df / 2)
    power_law = -(jnp.log(df * tail) + log_beta) / a
    # By Pólya (1945), the normal quantile's square is about -log(4 p (1 - p)) pi / 2.
    near_normal = -jnp.log(4 * tail * (1 - tail)) * jnp.exp(2 * log_beta) / 4
    u = jnp.where(power_law > 1, power_law, near_normal)
    return u / 2 + log1p(jnp.sqrt(-jnp.expm1(-u)))


def _distance_at(angle: Floats, df: Floats, scale: Floats) -> Floats:
    width, is_far = scale * jnp.sqrt(df), angle > _FAR_ANGLE
    far = jnp.exp(jnp.where(is_far, angle - LOG_2 + jnp.log(width), 0))
    return jnp.where(is_far, far, width * _sinh_until_far(angle))


def _sinh_until_far(angle: Floats) -> Floats:
    growth = jnp.expm1(jnp.where(angle > _FAR_ANGLE, _FAR_ANGLE, angle))
    return (growth + growth / (growth + 1)) / 2
