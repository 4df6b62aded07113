"""Gamma and beta densities in the saddle-point form of Loader (2000).

The Poisson, binomial and multinomial masses are these densities at whole-number shapes. In this
form no large terms cancel, however large the shapes or counts. An argument is a `Positive` only
if its value may have underflowed, since the log costs time.
"""

import jax.numpy as jnp
from jax import jit
from jax.lax import stop_gradient

from vernal.special.elementary import HALF_LOG_2PI, LOG_2, Floats, divide, is_lost, with_value
from vernal.special.gamma import stirling_error
from vernal.special.logs import Positive, scaled, value_of
from vernal.special.partials import by_partials
from vernal.special.ratios import deviance
from vernal.special.rows import row_sum

Amount = Floats | Positive


def _log_factorial_rest(k: Floats) -> Floats:
    """`log(k!) - k log(k) + k`."""
    safe = jnp.where(k == 0, 1, k)
    return jnp.where(k == 0, 0, stirling_error(safe) + jnp.log(safe) / 2 + HALF_LOG_2PI)


def _misfit(count: Floats, mean: Amount) -> Floats:
    return deviance(count, mean, count > 0)


@jit
def log_poisson_mass(k: Floats, rate: Amount) -> Floats:
    return -_misfit(k, rate) - _log_factorial_rest(k)


@jit
def log_binomial_mass(k: Floats, m: Floats, n: Floats, p: Amount, q: Amount) -> Floats:
    """Of k successes and m failures in n = k + m trials."""
    ways = _log_factorial_rest(n) - _log_factorial_rest(k) - _log_factorial_rest(m)
    return ways - _misfit(k, scaled(p, n)) - _misfit(m, scaled(q, n))


@jit
def log_gamma_density(a: Floats, x: Amount) -> Floats:
    """`log(x^(a - 1) exp(-x) / Γ(a))`."""
    is_large = a >= 2
    z = jnp.where(is_large, a - 1, a)
    constant = stirling_error(z) + HALF_LOG_2PI + jnp.where(is_large, 0.5, z - 0.5) * jnp.log(z)
    constant = with_value(constant - jnp.where(is_large, 0, z), a == 1, 0.0)
    return -deviance(a - 1, x, is_large) - constant


def log_scaled_gamma_density(a: Floats, x: Floats, rate: Floats) -> Floats:
    """`log_gamma_density(a, x * rate)`. A product that underflows is lifted back into range."""
    doublings = -jnp.finfo(x.dtype).minexp // 2 + 1
    is_lifted = is_lost(x * rate) & ~is_lost(x)
    lift = jnp.where(is_lifted, 2.0**doublings, 1)
    lifted = (x * lift) * (rate * lift)
    log_density = log_gamma_density(a, lifted)
    lowered = (log_density + lifted) - (x * rate + (a - 1) * (2 * doublings * LOG_2))
    return jnp.where(is_lifted, lowered, log_density)


def _common_scale(total: Floats) -> Floats:
    """Gamma variables over their sum are Dirichlet at any scale; this one is near their modes."""
    return stop_gradient(jnp.maximum(total, 1))


def log_beta_density(a: Floats, b: Floats, x: Amount, y: Amount) -> Floats:
    """`log(x^(a - 1) y^(b - 1) / B(a, b))`, where y = 1 - x."""
    scale = _common_scale(a + b)
    rest = jnp.log(scale) - log_gamma_density(a + b, scale)
    return log_gamma_density(a, scaled(x, scale)) + log_gamma_density(b, scaled(y, scale)) + rest


def log_dirichlet_density(a: Floats, x: Amount) -> Floats:
    """`log_beta_density` for any number of shapes and shares, which lie along the last axis."""
    total, value = row_sum(a), value_of(x)
    scale = _common_scale(total)

    def term(a: Floats, x: Amount, scale: Floats) -> Floats:
        # The factor exp(-scale x) is constant on the simplex, but has a gradient off it.
        flat = scale * (value_of(x) - stop_gradient(value_of(x)))
        return log_gamma_density(a, scaled(x, scale)) + flat

    if isinstance(x, Positive):
        terms = term(a, x, scale[..., None])
    else:
        terms = by_partials(term, a, value, scale[..., None])
    rest = (a.shape[-1] - 1) * jnp.log(scale) - log_gamma_density(total, scale)
    summed = row_sum(terms)  # NaN if one share of 0 is impossible and another is singular.
    return jnp.where(jnp.isnan(summed), -jnp.inf, summed) + rest


@jit
def log_beta_binomial_mass(a: Floats, b: Floats, k: Floats, m: Floats, n: Floats) -> Floats:
    """Of k successes and m failures: likelihood times prior over posterior, at its mean."""
    s = a + b
    p, q = divide(a + k, s + n), divide(b + m, s + n)

    def spread(a: Floats, b: Floats, total: Floats, share: Floats) -> Floats:
        errors = stirling_error(a) + stirling_error(b) - stirling_error(total)
        return errors - jnp.log(a * share) / 2

    prior = _misfit(a, s * p) + _misfit(b, s * q) + spread(a, b, s, divide(b, s))
    log_mass = log_binomial_mass(k, m, n, p, q) - prior + spread(a + k, b + m, s + n, q)
    return with_value(log_mass, n == 0, 0.0)
