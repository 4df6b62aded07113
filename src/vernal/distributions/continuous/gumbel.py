"""The Gumbel distribution."""

import math

import jax.numpy as jnp
import numpy as np

from vernal.distributions.continuous.location_scale import LocationScale, standardized
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.special.divergences import between_gumbels
from vernal.special.elementary import (
    Floats,
    divide,
    log1p,
)
from vernal.special.logs import Positive, Tails, hazard_tails
from vernal.special.near_zero import zeta
from vernal.special.partials import Sloped, with_partials


@with_partials
def _log_prob(gap: Floats, scale: Floats) -> Sloped:
    log_rate, inverse, log_scale = standardized(gap, scale, jnp.log(scale))
    overflows = log_rate >= math.log(jnp.finfo(gap.dtype).max)
    rate = jnp.exp(jnp.where(overflows, 0, log_rate))
    partials = (lambda: (1 - rate) * inverse, lambda: log_rate * ((rate - 1) * inverse) - inverse)
    return Sloped(jnp.where(overflows, -jnp.inf, log_rate - rate - log_scale), partials)


class Gumbel(LocationScale):
    """The Gumbel distribution, which models the maximum of many draws.

    The CDF is exp(-exp(-z)), z = (x - loc) / scale. SciPy: `gumbel_r(loc, scale)`.

    Args:
        loc: The mode.
        scale: The scale, above 0.

    >>> float(dist.Gumbel(0.0, 1.0).log_sf(500.0))
    -500.0
    """

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(self.loc - x, self.scale)

    def _log_tails(self, x: Floats) -> Tails:
        above, below = hazard_tails(Positive.from_log(-self._standardize(x)))
        return below, above

    def _icdf(self, q: Floats) -> Floats:
        return self.loc - self.scale * jnp.log(-jnp.log(q))

    def _isf(self, q: Floats) -> Floats:
        return self.loc - self.scale * jnp.log(-log1p(-q))

    def _mean(self) -> Floats:
        return self.loc + np.euler_gamma * self.scale

    def _stddev(self) -> Floats:
        return math.pi / math.sqrt(6) * self.scale

    def _skewness_and_kurtosis(self) -> Standardized:
        return 12 * math.sqrt(6) * zeta(3) / math.pi**3, 2.4

    def _entropy(self) -> Floats:
        return jnp.log(self.scale) + (1 + np.euler_gamma)


@register_kl(Gumbel, Gumbel)
def _kl(p: Gumbel, q: Gumbel) -> Floats:
    return between_gumbels(q._standardize(p.loc), divide(p.scale, q.scale))
