"""Moments of exp(t Y) for a standard Gumbel or logistic Y, free of cancellation as t tends to 0.

The extreme value, Weibull and log-logistic families are all of this form. With K the cumulant
function of Y, the moments follow from the differences of K(0), K(t), K(2 t) and so on.
"""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from vernal.special.elementary import Floats, is_double, polynomial
from vernal.special.gamma import log_rising
from vernal.special.near_zero import expm1_over_x, zeta

_SERIES_REACH = 0.6  # As a share of the radius of convergence.


def gumbel_difference(t: Floats, order: int) -> Floats:
    """The forward difference of K(t) = log Γ(1 - t), over t^order. Infinite for t >= 1 / order."""
    is_small, is_finite = abs(t) * order < _SERIES_REACH, t * order < 1
    small, large = jnp.where(is_small, t, 0), jnp.where(is_small | ~is_finite, -1, t)
    signs = [(-1) ** (order - k) * math.comb(order, k) for k in range(1, order + 1)]

    def coefficient(n: int) -> float:
        difference = sum(sign * k**n for k, sign in enumerate(signs, 1)) / order ** (n - order)
        return difference * (zeta(n) / n if n > 1 else np.euler_gamma)

    terms = map(coefficient, range(order, order + (76 if is_double(t) else 36)))
    steps = np.arange(1, order + 1, dtype=t.dtype) * -large[..., None]
    direct = (np.array(signs, t.dtype) * log_rising(jnp.ones((), t.dtype), steps)).sum(-1)
    value = jnp.where(is_small, polynomial(list(terms), order * small), direct / large**order)
    return jnp.where(is_finite, value, jnp.inf)


class Exponentiated(NamedTuple):
    """exp(t Y) / t. `differences` are those of K of orders 2, 3 and 4, over powers of t."""

    t: Any
    differences: Any

    def _known(self) -> list[Floats]:
        return [jnp.where(jnp.isinf(each), 1, each) for each in self.differences]

    def stddev(self, size: Floats) -> Floats:
        """For a variable scaled so that the mean of its exp(t Y) is `size`."""
        second = self._known()[0]
        stddev = size * jnp.sqrt(second * expm1_over_x(second * self.t**2))
        return jnp.where(jnp.isinf(self.differences[0]), jnp.inf, stddev)

    def skewness_and_kurtosis(self) -> tuple[Floats, Floats]:
        t, (second, third, fourth) = self.t, self._known()
        log_a, log_b, log_c = second * t**2, third * t**3, fourth * t**4
        a, variance = jnp.exp(log_a), second * expm1_over_x(log_a)
        # The raw moments are a, a^3 b and a^6 b^4 c times the powers of the mean.
        skewed = a**3 * third * expm1_over_x(log_b) / variance**1.5
        skewness = skewed + (a + 2) * t * jnp.sqrt(variance)
        slopes = [3 * second + j * third * t for j in range(4)]
        bracket = sum(t * slope * expm1_over_x(slope * t**2) for slope in slopes)
        peaked = a**6 * jnp.exp(4 * log_b) * fourth * expm1_over_x(log_c) / variance**2
        kurtosis = peaked + skewed * bracket / jnp.sqrt(variance) + lognormal_kurtosis(a - 1)
        is_third, is_fourth = map(jnp.isfinite, self.differences[1:])
        return jnp.where(is_third, skewness, jnp.nan), jnp.where(is_fourth, kurtosis, jnp.nan)


def lognormal_kurtosis(variance: Floats) -> Floats:
    """From the variance over the squared mean."""
    return variance * polynomial([16, 15, 6, 1], variance)


def of_gumbel(t: Floats) -> Exponentiated:
    return Exponentiated(t, [gumbel_difference(t, order) for order in (2, 3, 4)])


def of_logistic(t: Floats) -> Exponentiated:
    """A logistic variable is the difference of two Gumbel ones."""
    both = [gumbel_difference(jnp.stack([t, -t]), order) for order in (2, 3, 4)]
    signs = (1, -1, 1)
    return Exponentiated(t, [d[0] + sign * d[1] for d, sign in zip(both, signs, strict=True)])
