"""The normal distribution."""

import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import PRNGKeyArray

from vernal import random
from vernal.core.batched import Shape
from vernal.core.module import copy_with
from vernal.distributions.continuous.location_scale import LocationScale, standardized
from vernal.distributions.continuous.truncated_normal import TruncatedNormal
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.special import normal
from vernal.special.divergences import between_normals
from vernal.special.elementary import HALF_LOG_2PI, Floats
from vernal.special.partials import Sloped, with_partials

# A subclass that changes one of these is another distribution.
_DEFINING_HOOKS = ("_log_prob", "_cdf", "_sf", "_standardize")


@with_partials
def _log_prob(gap: Floats, scale: Floats) -> Sloped:
    z, inverse, log_scale = standardized(gap, scale, jnp.log(scale))
    value = -0.5 * z * z - (log_scale + HALF_LOG_2PI)
    return Sloped(value, (lambda: -z * inverse, lambda: z * (z * inverse) - inverse))


class Normal(LocationScale):
    """The normal, or Gaussian, distribution.

    p(x) = exp(-z^2 / 2) / (scale sqrt(2 pi)), z = (x - loc) / scale. SciPy: `norm(loc, scale)`.

    Args:
        loc: The mean.
        scale: The standard deviation, above 0.

    >>> round(float(dist.Normal(0.0, 1.0).log_sf(30.0)), 2)
    -454.32
    """

    _is_symmetric = True

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(self.loc - x, self.scale)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        z = random.normal(key, shape, self.loc.dtype)
        return self.loc + self.scale * z, -z / 2 * z - (jnp.log(self.scale) + HALF_LOG_2PI)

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

    def _skewness_and_kurtosis(self) -> Standardized:
        return 0.0, 0.0

    def _entropy(self) -> Floats:
        return jnp.log(self.scale) + (HALF_LOG_2PI + 0.5)

    def _partial_moments(self, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        # Not through the constructor, which would reject a NaN.
        fields = {"loc": self.loc, "scale": self.scale, "low": low, "high": high}
        between = copy_with(TruncatedNormal(), fields)
        return between._log_mass(), between._mean(), between._variance(), between._entropy()

    def _as_normals(self) -> Floats | None:
        if any(getattr(type(self), hook) is not getattr(Normal, hook) for hook in _DEFINING_HOOKS):
            return None
        each = jnp.broadcast_arrays(jnp.ones_like(self.loc), self.loc, self.scale)
        return jnp.stack(each)[..., None]


@register_kl(Normal, Normal)
def _kl(p: Normal, q: Normal) -> Floats:
    return between_normals(p.loc - q.loc, p.scale, q.scale)
