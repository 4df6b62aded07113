"""The normal distribution."""

import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import PRNGKeyArray

from vernal import random
from vernal.core.batched import Shape
from vernal.distributions.continuous.location_scale import LocationScale
from vernal.special import normal
from vernal.special.elementary import HALF_LOG_2PI, Floats


class Normal(LocationScale):
    """p(x) = exp(-z^2 / 2) / (scale sqrt(2 pi)), z = (x - loc) / scale. SciPy: `norm(loc, scale)`.

    >>> round(float(dist.Normal(0.0, 1.0).log_sf(30.0)), 2)
    -454.32
    """

    def _log_density(self, z: Floats) -> Floats:
        return -z / 2 * z - (jnp.log(self.scale) + HALF_LOG_2PI)

    def _log_prob(self, x: Floats) -> Floats:
        return self._log_density(self._standardize(x))

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        z = random.normal(key, shape, self.loc.dtype)
        return self.loc + self.scale * z, self._log_density(z)

    def _cdf(self, x: Floats) -> Floats:
        return normal.cdf(self._standardize(x))

    def _sf(self, x: Floats) -> Floats:
        return normal.cdf(-self._standardize(x))

    def _log_cdf(self, x: Floats) -> Floats:
        return normal.log_cdf(self._standardize(x))

    def _log_sf(self, x: Floats) -> Floats:
        return normal.log_cdf(-self._standardize(x))

    def _icdf(self, q: Floats) -> Floats:
        return self.loc + self.scale * ndtri(q)

    def _isf(self, q: Floats) -> Floats:
        return self.loc - self.scale * ndtri(q)

    def _mean(self) -> Floats:
        return self.loc

    def _stddev(self) -> Floats:
        return self.scale

    def _entropy(self) -> Floats:
        return jnp.log(self.scale) + (HALF_LOG_2PI + 0.5)
