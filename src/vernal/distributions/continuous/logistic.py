"""The logistic distribution."""

import math

import jax.numpy as jnp

from vernal.distributions.continuous.location_scale import LocationScale
from vernal.distributions.hooks import forward_differentiable
from vernal.special.elementary import (
    Floats,
    log1p,
    log_sigmoid,
)
from vernal.special.logs import Tails


class Logistic(LocationScale):
    """The logistic distribution, which is like a normal with heavier tails.

    The cdf is sigmoid(z), z = (x - loc) / scale. SciPy: `logistic(loc, scale)`.

    Args:
        loc: The centre, which is the median.
        scale: The width, above 0.

    >>> float(dist.Logistic(0.0, 1.0).log_sf(500.0))
    -500.0
    """

    @forward_differentiable
    def _log_prob(self, x: Floats) -> Floats:
        z = self._standardize(x)
        away = jnp.where(z < 0, z, -z)
        return away - 2 * log1p(jnp.exp(away)) - jnp.log(self.scale)

    def _log_tails(self, x: Floats) -> Tails:
        z = self._standardize(x)
        return log_sigmoid(z), log_sigmoid(-z)

    def _icdf(self, q: Floats) -> Floats:
        return self.loc + self.scale * (jnp.log(q) - log1p(-q))

    def _isf(self, q: Floats) -> Floats:
        return self.loc - self.scale * (jnp.log(q) - log1p(-q))

    def _mean(self) -> Floats:
        return self.loc

    def _stddev(self) -> Floats:
        return math.pi / math.sqrt(3) * self.scale

    def _entropy(self) -> Floats:
        return jnp.log(self.scale) + 2
