"""The half-normal distribution."""

import math

import jax.numpy as jnp
from jax.lax import erf, erf_inv
from jaxtyping import PRNGKeyArray

from vernal.core.batched import Shape
from vernal.distributions.continuous.half import Half
from vernal.distributions.continuous.normal import Normal
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.special.divergences import between_normals
from vernal.special.elementary import (
    LOG_2,
    Floats,
    divide,
    log_or_minus_inf,
)
from vernal.special.logs import Tails, both_tails


class HalfNormal(Half):
    """The distribution of |Y|, for Y ~ Normal(0, scale). SciPy: `halfnorm(0, scale)`.

    Args:
        scale: The standard deviation of Y, above 0.

    >>> round(float(dist.HalfNormal(1.0).cdf(1.0)), 4)
    0.6827
    """

    def _whole(self) -> Normal:
        return Normal(0.0, self.scale)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return abs(self._whole()._sample(key, shape))

    def _cdf(self, x: Floats) -> Floats:
        return erf(divide(x, self.scale) * math.sqrt(0.5))

    def _log_tails(self, x: Floats) -> Tails:
        is_lower = x < self.scale
        below = log_or_minus_inf(self._cdf(jnp.where(is_lower, x, 0)))
        above = self._whole()._log_sf(x) + LOG_2
        return both_tails(jnp.where(is_lower, below, above), is_lower)

    def _icdf(self, q: Floats) -> Floats:
        is_lower = q < 0.5
        near = math.sqrt(2) * self.scale * erf_inv(jnp.where(is_lower, q, 0))
        return jnp.where(is_lower, near, self._isf(1 - q))

    def _mean(self) -> Floats:
        return math.sqrt(2 / math.pi) * self.scale

    def _stddev(self) -> Floats:
        return math.sqrt(1 - 2 / math.pi) * self.scale

    def _skewness_and_kurtosis(self) -> Standardized:
        rest = math.pi - 2
        return math.sqrt(2) * (4 - math.pi) / rest**1.5, 8 * (math.pi - 3) / rest**2


@register_kl(HalfNormal, HalfNormal)
def _kl(p: HalfNormal, q: HalfNormal) -> Floats:
    return between_normals(jnp.zeros_like(p.scale), p.scale, q.scale)
