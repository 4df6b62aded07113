"""The half-Cauchy distribution."""

import math

import jax.numpy as jnp

from vernal.distributions.continuous.cauchy import Cauchy
from vernal.distributions.continuous.half import Half
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.special.divergences import between_cauchys
from vernal.special.elementary import (
    LOG_2,
    Floats,
    divide,
    select,
)
from vernal.special.logs import Tails, both_tails


class HalfCauchy(Half):
    """The distribution of |Y|, for Y ~ Cauchy(0, scale). SciPy: `halfcauchy(0, scale)`.

    The mean and the variance are infinite.

    Args:
        scale: The median, above 0.

    >>> round(float(dist.HalfCauchy(3.0).median()), 4)
    3.0
    """

    def _whole(self) -> Cauchy:
        return Cauchy(0.0, self.scale)

    def _cdf(self, x: Floats) -> Floats:
        return 2 * Cauchy(0.0, x)._sf(self.scale)  # The same angle, seen from the other side.

    def _sf(self, x: Floats) -> Floats:
        return 2 * self._whole()._sf(x)

    def _log_tails(self, x: Floats) -> Tails:
        shorter, longer = select(x < self.scale, (x, self.scale), (self.scale, x))
        return both_tails(Cauchy(0.0, shorter)._log_sf(longer) + LOG_2, x < self.scale)

    def _icdf(self, q: Floats) -> Floats:
        return self.scale * divide(jnp.sin(math.pi / 2 * q), jnp.sin(math.pi / 2 * (1 - q)))

    def _mean(self) -> Floats:
        return jnp.full_like(self.scale, jnp.inf)

    def _variance(self) -> Floats:
        return self._mean()

    def _skewness_and_kurtosis(self) -> Standardized:
        return math.nan, math.nan


@register_kl(HalfCauchy, HalfCauchy)
def _kl(p: HalfCauchy, q: HalfCauchy) -> Floats:
    return between_cauchys(jnp.zeros_like(p.scale), p.scale, q.scale)
