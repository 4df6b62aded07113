"""Gamma and beta densities in the saddle-point form of Loader (2000).

The Poisson, binomial and multinomial masses are these densities at whole-number shapes. In this
form no large terms cancel, however large the shapes or counts. An argument is a `Positive` only
if its value may have underflowed, since the log costs time.
"""

import math

import jax.numpy as jnp
from jax import jit
from jax.lax import stop_gradient

from vernal.special.elementary import HALF_LOG_2PI, Floats, divide, is_lost, log1p, with_value
from vernal.special.gamma import log_minus_digamma, stirling_error
from vernal.special.hoisting import hoisted, lazily_hoisted
from vernal.special.logs import Positive, scaled
from vernal.special.partials import Sloped, forward_partials, with_partials
from vernal.special.ratios import (
    deviance,
    deviance_of_reduced,
    log_product_ratio,
    log_ratio,
    mantissa_and_exponent,
    reduced,
)
from vernal.special.rows import row_sum

Amount = Floats | Positive


def log_factorial_rest(k: Floats) -> Floats:
    """`log(k!) - k log(k) + k`."""
    safe = jnp.where(k == 0, 1, k)
    return jnp.where(k == 0, 0, stirling_error(safe) + jnp.log(safe) / 2 + HALF_LOG_2PI)


def _misfit(count: Floats, mean: Amount) -> Floats:
    return deviance(count, mean, count > 0)


@jit
def log_poisson_mass(k: Floats, rate: Amount) -> Floats:
    return -_misfit(k, rate) - log_factorial_rest(k)


@with_partials
def poisson_log_prob(k: Floats, rate: Floats) -> Sloped:
    by_count, _ = forward_partials(log_poisson_mass, k, rate)
    is_zero = is_lost(rate)
    partials = (by_count, lambda: jnp.where(is_zero, -1, _over(k - rate, rate)))
    return Sloped(log_poisson_mass(k, rate), partials, is_zero & (k != 0))


@jit
def log_binomial_mass(k: Floats, m: Floats, n: Floats, p: Amount, q: Amount) -> Floats:
    """The log probability of k successes and m failures in n = k + m trials."""
    ways = log_factorial_rest(n) - log_factorial_rest(k) - log_factorial_rest(m)
    return ways - _misfit(k, scaled(p, n)) - _misfit(m, scaled(q, n))


def _gamma_misfit(a: Floats, x: Amount) -> Floats:
    return deviance(a - 1, x, a >= 2)


@jit
def _gamma_constant(a: Floats) -> Floats:
    """What `log_gamma_density` subtracts besides `_gamma_misfit`."""
    is_large = a >= 2
    z = jnp.where(is_large, a - 1, a)
    constant = stirling_error(z) + HALF_LOG_2PI + jnp.where(is_large, 0.5, z - 0.5) * jnp.log(z)
    return constant - jnp.where(is_large, 0, z)


@jit
def log_gamma_density(a: Floats, x: Amount) -> Floats:
    """`log(x^(a - 1) exp(-x) / Γ(a))`."""
    return -_gamma_misfit(a, x) - with_value(_gamma_constant(a), a == 1, 0.0)


def _exact_gamma_constant(a: Floats) -> Floats:
    """For a caller that states its own derivatives."""
    return jnp.where(a == 1, 0, _gamma_constant(a))


def _log_over(x: Floats, a: Floats) -> Floats:
    """`log(x / a)` in a derivative by the shape, where the log of x = 0 counts for nothing."""
    return log_ratio(jnp.where(is_lost(x), 1, x), a)


def _over(a: Floats, x: Floats) -> Floats:
    """`a / x` in a derivative by x, where x = 0 counts for nothing."""
    return a / jnp.where(is_lost(x), jnp.inf, x)


@with_partials
def gamma_log_prob(a: Floats, rate: Floats, x: Floats) -> Sloped:
    """`log_gamma_density(a, x * rate) + log(rate)`, also where the product underflows."""
    is_large, is_zero, y = a >= 2, is_lost(x), x * rate
    # x rate / unit is read as 2^exponent x / (unit / mantissa), all of which are in range.
    mantissa, exponent = mantissa_and_exponent(rate)
    constant = jnp.log(rate) - _exact_gamma_constant(a)
    mode, constant = hoisted(x, jnp.where(is_large, a - 1, 1) / mantissa, constant)
    excess = y - jnp.where(is_large, a - 1, 0)
    misfit = deviance_of_reduced(a - 1, excess, is_large, reduced(x, mode, exponent))
    at_zero = jnp.where(a == 1, 0, (a - 1) * jnp.inf)

    unit = jnp.where(a > 1, a, 1)
    slopes = lazily_hoisted(x, lambda: (log_minus_digamma(a), jnp.log(a / unit), 1 / rate))
    partials = (
        lambda: (
            jnp.where(is_zero, 0, log_product_ratio(jnp.where(is_zero, 1, x), rate, unit))
            + (slopes()[0] - slopes()[1])
        ),
        lambda: jnp.where(is_zero, 1, a) * slopes()[2] - x,
        lambda: jnp.where(is_zero, -rate, _over(a - 1 - y, x)),
    )
    value = constant - jnp.where(is_zero, at_zero, misfit)
    return Sloped(value, partials, (y == jnp.inf) | (is_zero & (a > 1)))


@with_partials
def inverse_gamma_log_prob(a: Floats, rate: Floats, x: Floats) -> Sloped:
    """As a function of y = rate / x, the density is that of a gamma variable of shape a + 2."""
    limits = jnp.finfo(x.dtype)
    is_impossible = x * float(limits.max) < rate
    x = jnp.where(is_impossible, rate, x)
    is_lifted = rate < x * (2 * float(limits.tiny))
    lift = 2.0 ** (-limits.minexp // 2 + 1)  # Used twice, it brings the least ratio into range.
    y = jnp.where(is_lifted, rate * lift, rate) / jnp.where(is_lifted, x * (1 / lift), x)
    log_lift = jnp.where(is_lifted, 2 * math.log(lift), 0)
    misfit = _misfit(a + 1, y) + ((a + 1) * log_lift - jnp.where(is_lifted, y, 0))
    log_shapes, rest = hoisted(
        x, jnp.log(a) + jnp.log(a + 1), jnp.log(rate) + log_factorial_rest(a + 1)
    )
    constant, constants = (
        log_shapes - rest,
        lazily_hoisted(x, lambda: (log_minus_digamma(a), a / rate)),
    )
    partials = (
        lambda: log_ratio(y, a) - log_lift + constants()[0],
        lambda: constants()[1] - 1 / x,
        lambda: (jnp.where(is_lifted, 0, y) - (a + 1)) / x,
    )
    return Sloped(jnp.where(is_impossible, -jnp.inf, constant - misfit), partials, is_impossible)


def _common_scale(total: Floats) -> Floats:
    """Gamma variables over their sum are Dirichlet at any scale; this one is near their modes."""
    return stop_gradient(jnp.maximum(total, 1))


def log_beta_density(a: Floats, b: Floats, x: Amount, y: Amount) -> Floats:
    """`log(x^(a - 1) y^(b - 1) / B(a, b))`, where y = 1 - x."""
    scale = _common_scale(a + b)
    rest = jnp.log(scale) - log_gamma_density(a + b, scale)
    return log_gamma_density(a, scaled(x, scale)) + log_gamma_density(b, scaled(y, scale)) + rest


def _digamma_over(total: Floats, scale: Floats) -> Floats:
    """`digamma(total) - log(scale)`."""
    return jnp.log(total / scale) - log_minus_digamma(total)


def _log_peak_of_sum(total: Floats, scale: Floats, count: int) -> Floats:
    """What turns the densities of `count` gamma variables into that of their shares."""
    return (count - 1) * jnp.log(scale) + _gamma_misfit(total, scale) + _exact_gamma_constant(total)


@with_partials
def beta_log_prob(a: Floats, b: Floats, x: Floats) -> Sloped:
    """`log_beta_density(a, b, x, 1 - x)`."""
    scale, y = _common_scale(a + b), 1 - x
    own = _exact_gamma_constant(a) + _exact_gamma_constant(b)
    of_sum, own = hoisted(x, _log_peak_of_sum(a + b, scale, 2), own)
    value = (of_sum - own) - _gamma_misfit(a, x * scale) - _gamma_misfit(b, y * scale)
    offsets = lazily_hoisted(
        x, lambda: (log_minus_digamma(a), log_minus_digamma(b), _digamma_over(a + b, scale))
    )
    partials = (
        lambda: _log_over(x * scale, a) + (offsets()[0] + offsets()[2]),
        lambda: _log_over(y * scale, b) + (offsets()[1] + offsets()[2]),
        lambda: _over(a - 1, x) - _over(b - 1, y),
    )
    return Sloped(value, partials, (is_lost(x) & (a > 1)) | (is_lost(y) & (b > 1)))


def log_dirichlet_density(a: Floats, x: Positive) -> Floats:
    """`log_beta_density` for any number of shapes and shares, which lie along the last axis."""
    total = row_sum(a)
    scale = _common_scale(total)
    # The factor exp(-scale x) is constant on the simplex, but has a gradient off it.
    flat = scale[..., None] * (x.value - stop_gradient(x.value))
    terms = log_gamma_density(a, x.times(scale[..., None])) + flat
    rest = (a.shape[-1] - 1) * jnp.log(scale) - log_gamma_density(total, scale)
    return _sum_of_terms(terms) + rest


def dirichlet_log_prob(a: Floats, x: Floats) -> Floats:
    """`log_dirichlet_density` of shares that have not underflowed."""
    total = row_sum(a)
    fixed, fixed_total = stop_gradient((a, total))
    of_sum = _log_peak_of_sum(fixed_total, _common_scale(fixed_total), a.shape[-1])
    of_sum, own = hoisted(x[..., 0], of_sum, row_sum(_exact_gamma_constant(fixed)))
    return _sum_of_terms(_dirichlet_term(a, total[..., None], x)) + (of_sum - own)


@with_partials
def _dirichlet_term(a: Floats, total: Floats, x: Floats) -> Sloped:
    """What one share adds to the log density. Its partials are those of the whole density."""
    scale = _common_scale(total)
    offsets = lazily_hoisted(x, lambda: (log_minus_digamma(a), _digamma_over(total, scale)))
    partials = (
        lambda: _log_over(x * scale, a) + jnp.add(*offsets()),
        None,
        lambda: _over(a - 1, x),
    )
    return Sloped(-_gamma_misfit(a, x * scale), partials, is_lost(x) & (a > 1))


def _sum_of_terms(terms: Floats) -> Floats:
    summed = row_sum(terms)  # NaN if one share of 0 is impossible and another is singular.
    return jnp.where(jnp.isnan(summed), -jnp.inf, summed)


@jit
def log_beta_binomial_mass(a: Floats, b: Floats, k: Floats, m: Floats, n: Floats) -> Floats:
    """The log mass of k successes and m failures: likelihood times prior over posterior.

    All three are evaluated at the posterior mean.
    """
    s = a + b
    p, q = divide(a + k, s + n), divide(b + m, s + n)

    def spread(a: Floats, b: Floats, total: Floats, share: Floats) -> Floats:
        errors = stirling_error(a) + stirling_error(b) - stirling_error(total)
        return errors - jnp.log(a * share) / 2

    prior = _misfit(a, s * p) + _misfit(b, s * q) + spread(a, b, s, divide(b, s))
    log_mass = log_binomial_mass(k, m, n, p, q) - prior + spread(a + k, b + m, s + n, q)
    return with_value(log_mass, n == 0, 0.0)


@with_partials
def log_polya_term(a: Floats, k: Floats, total: Floats, n: Floats) -> Sloped:
    """`log(Γ(a + k) / (Γ(a) k!))`, less terms that cancel over all a and k with these sums."""
    p, growth = divide(a + k, total + n), log_ratio(a + k, a)
    errors = stirling_error(a + k) - stirling_error(a) - growth / 2 - log_factorial_rest(k)
    value = errors - _misfit(k, n * p) - _misfit(a, total * p)

    def by_shape() -> Floats:
        # The log of (a + k) total / (a (total + n)), which may be near 0.
        gain = divide(k * total - n * a, a) / (total + n)
        log = jnp.where(gain > -0.5, log1p(jnp.maximum(gain, -0.5)), log_ratio(total * p, a))
        return log + (log_minus_digamma(a) - log_minus_digamma(a + k))

    return Sloped(value, (by_shape, None, None, None), is_impossible=False)
