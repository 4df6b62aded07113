"""The gamma function, in forms that are free of the cancellation in a difference of `lgamma`."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import jit

from vernal.core.kernels import standard_promotion
from vernal.special.elementary import HALF_LOG_2PI, Floats, divide, is_double, log1p, polynomial
from vernal.special.ratios import log_ratio

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B2, B4, ...

# Stirling's series for log Γ(a + 1/2) less that for log Γ(a), in odd powers of 1 / a.
_HALF_STEP_SERIES = tuple(
    (2.0 ** (1 - 2 * k) - 2) * b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, start=1)
)

_STIRLING_SERIES = tuple(b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, start=1))


def _series_range(a: Floats) -> tuple[int, int]:
    """From where Stirling's series is exact to rounding, and with how many terms.

    Smaller arguments recur up to there.
    """
    return (12, 7) if is_double(a) else (4, 4)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _inverse_series(coefficients: tuple[float, ...], power: int, a: Any) -> Any:
    """The sum of `coefficients[k] / a^(power + 2 k)` for a >= 1, with one division, at the end."""
    far = 2.0 ** (jnp.finfo(a.dtype).nmant // 2 + 1)  # From here only the first term counts.
    square = (jnp.minimum(a, far) * (1 / far)) ** 2
    scaled = [c / far ** (2 * k) for k, c in enumerate(coefficients)]
    return polynomial(scaled[::-1], square) / (square ** (len(scaled) - 1) * a**power)


@_inverse_series.defjvp
@standard_promotion()
def _inverse_series_jvp(coefficients: Any, power: int, primals: Any, tangents: Any) -> Any:
    derivative = _inverse_series(_differentiated(coefficients, power), power + 1, *primals)
    return _inverse_series(coefficients, power, *primals), derivative * tangents[0]


def _differentiated(coefficients: tuple[float, ...], power: int) -> tuple[float, ...]:
    return tuple(-(power + 2 * k) * c for k, c in enumerate(coefficients))


@jax.custom_jvp
def stirling_error(a: Any) -> Any:
    """`log Γ(a) - (a - 1/2) log a + a - log(2 pi) / 2`, which is about 1 / (12 a)."""
    return _stirling_error(a)


stirling_error.defjvps(lambda change, _, a: change * _stirling_derivative(a))


@jit
def _stirling_error(a: Floats) -> Floats:
    start, terms = _series_range(a)
    is_small = a < start
    small = jnp.where(is_small, a, 1)
    raised = small + start
    factors = raised ** (start - 1) / math.prod(small + j for j in range(1, start))
    recurrence = (small + 0.5) * log_ratio(raised, small) - start + jnp.log(factors)
    series = _inverse_series(_STIRLING_SERIES[:terms], 1, jnp.where(is_small, raised, a))
    return series + jnp.where(is_small, recurrence, 0)


@jit
def _stirling_derivative(a: Floats) -> Floats:
    """`digamma(a) - log(a) + 1 / (2 a)`."""
    start, terms = _series_range(a)
    is_small = a < start
    small = jnp.where(is_small, a, 1)
    raised = small + start
    steps = 0.5 / small + sum(1 / (small + j) for j in range(1, start)) + 0.5 / raised
    coefficients = _differentiated(_STIRLING_SERIES[:terms], 1)
    series = _inverse_series(coefficients, 2, jnp.where(is_small, raised, a))
    return series + jnp.where(is_small, log_ratio(raised, small) - steps, 0)


def whole_stirling_error(k: Floats) -> Floats:
    """`stirling_error` of a whole number from 1 up, for which the small ones are constants."""
    start, terms = _series_range(k)
    error = polynomial(_STIRLING_SERIES[:terms], (1 / k) ** 2) * (1 / k)
    for n in range(1, start):
        exact = math.lgamma(n) - (n - 0.5) * math.log(n) + n - HALF_LOG_2PI
        error = jnp.where(k == n, exact, error)
    return error


def log_minus_digamma(a: Floats) -> Floats:
    """`log(a) - digamma(a)`, which is about 1 / (2 a)."""
    return 0.5 / a - _stirling_derivative(a)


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


def log_step_ratio(a: Floats, step: Floats) -> Floats:
    """`log(Γ(a + step) / (Γ(a) a^step))`, with Stirling's large terms cancelled by hand."""
    errors = stirling_error(a + step) - stirling_error(a)
    return (a + step - 0.5) * log1p(step / a) - step + errors


@jax.custom_jvp
def log_half_step_ratio(a: Any) -> Any:
    """`log(Γ(a + 1/2) / (Γ(a) sqrt(a)))`, which tends to 0 as `a` grows."""
    start, terms = _series_range(a)
    is_small = a < start
    small = jnp.where(is_small, a, 1)
    above = math.prod(small + j for j in range(1, start))
    below = math.prod(small + (j + 0.5) for j in range(start))
    recurrence = jnp.log(small * ((small + start) * above * above / (below * below))) * 0.5
    series = _inverse_series(_HALF_STEP_SERIES[:terms], 1, jnp.where(is_small, a + start, a))
    return series + jnp.where(is_small, recurrence, 0)


log_half_step_ratio.defjvps(lambda change, _, a: change * half_step_slope(a))


def half_step_slope(a: Floats) -> Floats:
    """`digamma(a + 1/2) - digamma(a) - 1 / (2 a)`, the derivative of `log_half_step_ratio`."""
    start, terms = _series_range(a)
    is_small = a < start
    small = jnp.where(is_small, a, 1)
    steps = sum(0.5 / ((small + j) * (small + (j + 0.5))) for j in range(1, start))
    ends = (0.5 / small + 0.5 / (small + start)) - 1 / (small + 0.5)
    coefficients = _differentiated(_HALF_STEP_SERIES[:terms], 1)
    series = _inverse_series(coefficients, 2, jnp.where(is_small, a + start, a))
    return series + jnp.where(is_small, ends + steps, 0)
