"""Gamma and beta densities in the saddle-point form of Loader (2000).

The Poisson, binomial and multinomial masses are these densities at whole-number shapes. In this
form no large terms cancel, however large the shapes or counts.
"""

import jax.numpy as jnp
from jax import jit
from jax.lax import stop_gradient

from vernal.special.elementary import (
    HALF_LOG_2PI,
    Floats,
    divide,
    is_double,
    polynomial,
    with_value,
)
from vernal.special.gamma import stirling_error
from vernal.special.logs import Positive, times_log

# Beyond this |count - mean| / (count + mean), the direct form of the deviance loses under 3 bits.
_NEAR_MEAN = 0.2


def _deviance(count: Floats, mean: Positive) -> Floats:
    """`count log(count / mean) + mean - count`, for `count` >= 1."""
    gap = count - mean.value
    v = stop_gradient(gap / (count + mean.value))
    is_near = abs(v) < _NEAR_MEAN
    near_gap = jnp.where(is_near, gap, 0)
    v = near_gap / (2 * count - near_gap)
    odd = polynomial([2 / (2 * n + 3) for n in range(11 if is_double(v) else 4)], v * v)
    # The ratio keeps more digits than a difference of logs, while it is in range.
    is_in_range = (mean.value > 1e-30 * count) & (mean.value < 1e30)
    ratio = divide(jnp.where(is_in_range, mean.value, count), count)
    log_ratio = jnp.where(is_in_range, jnp.log(ratio), mean.log - jnp.log(count))
    return jnp.where(
        is_near, v * (near_gap + count * v * v * odd), times_log(-count, log_ratio) - gap
    )


@jit
def log_gamma_density(a: Floats, x: Positive) -> Floats:
    """`log(x^(a - 1) exp(-x) / Γ(a))`: the log Poisson mass of `a - 1` at the rate x."""
    is_large = a >= 2
    z = jnp.where(is_large, a - 1, a)
    error, log_z = stirling_error(z) + HALF_LOG_2PI, jnp.log(z)
    log_gamma = with_value(error + (z - 0.5) * log_z - z, a == 1, 0.0)
    saddle = -_deviance(jnp.where(is_large, z, 1), x) - (error + log_z / 2)
    direct = times_log(jnp.where(is_large, 0, a - 1), x.log) - x.value
    return jnp.where(is_large, saddle, direct - jnp.where(is_large, 0, log_gamma))


def _common_scale(total: Floats) -> Floats:
    """Gamma variables over their sum are Dirichlet at any scale; this one is near their modes."""
    return stop_gradient(jnp.maximum(total, 1))


def log_beta_density(a: Floats, b: Floats, x: Positive, y: Positive) -> Floats:
    """`log(x^(a - 1) y^(b - 1) / B(a, b))`, where y = 1 - x."""
    scale = _common_scale(a + b)
    rest = jnp.log(scale) - log_gamma_density(a + b, Positive.of(scale))
    return log_gamma_density(a, x.times(scale)) + log_gamma_density(b, y.times(scale)) + rest


def log_dirichlet_density(a: Floats, x: Positive) -> Floats:
    """`log_beta_density` for any number of shapes and shares, which lie along the last axis."""
    scale = _common_scale(a.sum(-1))
    terms = log_gamma_density(a, x.times(scale[..., None]))
    rest = (a.shape[-1] - 1) * jnp.log(scale) - log_gamma_density(a.sum(-1), Positive.of(scale))
    # Each term has a factor exp(-scale x), which is constant on the simplex but not off it.
    rest = rest + scale * (x.value - stop_gradient(x.value)).sum(-1)
    return jnp.where((terms == -jnp.inf).any(-1), -jnp.inf, terms.sum(-1) + rest)


def _log_factorial_rest(k: Floats) -> Floats:
    """`log(k!) - k log(k) + k`."""
    safe = jnp.where(k == 0, 1, k)
    return jnp.where(k == 0, 0, stirling_error(safe) + jnp.log(safe) / 2 + HALF_LOG_2PI)


@jit
def log_beta_binomial_mass(a: Floats, b: Floats, k: Floats, m: Floats) -> Floats:
    """Of k successes and m failures: likelihood times prior over posterior, at its mean."""
    n, s = k + m, a + b
    p, q = divide(a + k, s + n), divide(b + m, s + n)

    def deviance(count: Floats, mean: Floats) -> Floats:
        return jnp.where(
            count == 0, mean, _deviance(jnp.where(count == 0, 1, count), Positive.of(mean))
        )

    def spread(a: Floats, b: Floats) -> Floats:
        errors = stirling_error(a) + stirling_error(b) - stirling_error(a + b)
        return errors - jnp.log(a * divide(b, a + b)) / 2

    ways = _log_factorial_rest(n) - _log_factorial_rest(k) - _log_factorial_rest(m)
    misfit = deviance(k, n * p) + deviance(m, n * q) + deviance(a, s * p) + deviance(b, s * q)
    return with_value(ways + spread(a + k, b + m) - spread(a, b) - misfit, n == 0, 0.0)
