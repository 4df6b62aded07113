"""The gamma function, in forms that are free of the cancellation in a difference of `lgamma`."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import jit

from vernal.special.elementary import HALF_LOG_2PI, Floats, divide, is_double, log1p, polynomial
from vernal.special.ratios import log_ratio

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B2, B4, ...

# Stirling's series for log Γ(a + 1/2) less that for log Γ(a), in odd powers of 1 / a.
_HALF_STEP_SERIES = [
    (2.0 ** (1 - 2 * k) - 2) * b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, start=1)
]

_STIRLING_SERIES = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, start=1)]


def _series_range(a: Floats) -> tuple[int, int]:
    """From where Stirling's series is exact to rounding, and with how many terms.

    Smaller arguments recur up to there.
    """
    return (12, 7) if is_double(a) else (4, 4)


@jax.custom_jvp
def stirling_error(a: Any) -> Any:
    """`log Γ(a) - (a - 1/2) log a + a - log(2 pi) / 2`, which is about 1 / (12 a)."""
    return _stirling_error(a)


stirling_error.defjvps(lambda change, _, a: change * _stirling_slope(a))


@jit
def _stirling_error(a: Floats) -> Floats:
    start, terms = _series_range(a)
    is_small = a < start
    small = jnp.where(is_small, a, 1)
    raised = small + start
    factors = raised ** (start - 1) / math.prod(small + j for j in range(1, start))
    recurrence = (small + 0.5) * log_ratio(raised, small) - start + jnp.log(factors)
    inverse = 1 / jnp.where(is_small, raised, a)
    series = inverse * polynomial(_STIRLING_SERIES[:terms], inverse * inverse)
    return series + jnp.where(is_small, recurrence, 0)


@jit
def _stirling_slope(a: Floats) -> Floats:
    """`digamma(a) - log(a) + 1 / (2 a)`."""
    start, terms = _series_range(a)
    is_small = a < start
    small = jnp.where(is_small, a, 1)
    raised = small + start
    inverse = 1 / jnp.where(is_small, raised, a)
    steps = 0.5 / small + sum(1 / (small + j) for j in range(1, start)) + inverse / 2
    coefficients = [-b / (2 * k) for k, b in enumerate(_BERNOULLI[:terms], start=1)]
    series = inverse * inverse * polynomial(coefficients, inverse * inverse)
    return series + jnp.where(is_small, log_ratio(raised, small) - steps, 0)


def log_minus_digamma(a: Floats) -> Floats:
    """`log(a) - digamma(a)`, which is about 1 / (2 a)."""
    return 0.5 / a - _stirling_slope(a)


def gamma_entropy(a: Floats) -> Floats:
    """The entropy of Gamma(a, 1)."""
    return stirling_error(a) + jnp.log(a) / 2 + HALF_LOG_2PI + (a - 1) * log_minus_digamma(a)


def dirichlet_entropy(a: Floats) -> Floats:
    """The entropy of the Dirichlet distribution with the shapes along the last axis."""
    total = a.sum(-1)
    digamma = jnp.log(total) - log_minus_digamma(total)
    return gamma_entropy(a).sum(-1) - gamma_entropy(total) - (a.shape[-1] - 1) * digamma


@jit
def log_rising(a: Floats, step: Floats) -> Floats:
    """`log(Γ(a + step) / Γ(a))`, accurate relative to `step` however small that is."""
    start, terms = _series_range(a)
    raised = a + start
    growth = log1p(step / raised)
    powers = np.arange(-1, -2 * terms, -2, dtype=a.dtype)
    series = raised[..., None] ** powers * jnp.expm1(powers * growth[..., None])
    recurrence = log1p(divide(step[..., None], a[..., None] + np.arange(start, dtype=a.dtype)))
    stirling = (raised - 0.5 + step) * growth + step * (jnp.log(raised) - 1)
    coefficients = np.array(_STIRLING_SERIES[:terms], a.dtype)
    return stirling + (coefficients * series).sum(-1) - recurrence.sum(-1)


def log_half_step_ratio(a: Floats) -> Floats:
    """`log(Γ(a + 1/2) / (Γ(a) sqrt(a)))`, which tends to 0 as `a` grows."""
    start, terms = _series_range(a)
    is_small = a < start
    small = jnp.where(is_small, a, 1)
    ratio = math.prod(small + j for j in range(1, start)) / math.prod(
        small + (j + 0.5) for j in range(start)
    )
    recurrence = jnp.log(small * ((small + start) * ratio * ratio)) / 2
    inverse = 1 / jnp.where(is_small, a + start, a)
    series = inverse * polynomial(_HALF_STEP_SERIES[:terms], inverse * inverse)
    return series + jnp.where(is_small, recurrence, 0)
