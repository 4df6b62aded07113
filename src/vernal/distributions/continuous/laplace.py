"""The Laplace distribution."""

import math

import jax.numpy as jnp

from vernal.distributions.continuous.location_scale import LocationScale, standardized
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.special.elementary import LOG_2, Floats, divide, expm1_minus_x
from vernal.special.logs import Tails, both_tails, smaller_side
from vernal.special.partials import Sloped, with_partials
from vernal.special.ratios import log_ratio


@with_partials
def _log_prob(gap: Floats, scale: Floats) -> Sloped:
    z, inverse, log_scale = standardized(gap, scale, jnp.log(scale))
    side = jnp.sign(gap)  # The derivative at the mode is 0.
    partials = (lambda: -side * inverse, lambda: (side * z - 1) * inverse)
    return Sloped(-abs(z) - (log_scale + LOG_2), partials)


class Laplace(LocationScale):
    """The Laplace distribution, whose likelihood is that of the absolute error.

    p(x) = exp(-|z|) / (2 scale), z = (x - loc) / scale. SciPy: `laplace(loc, scale)`.

    Args:
        loc: The centre, which is the median.
        scale: The scale, above 0.

    >>> float(dist.Laplace(0.0, 3.0).variance())
    18.0
    """

    _is_symmetric = True

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(self.loc - x, self.scale)

    def _log_tails(self, x: Floats) -> Tails:
        z = self._standardize(x)
        return both_tails(jnp.where(z < 0, z, -z) - LOG_2, z < 0)

    def _offset(self, q: Floats) -> Floats:
        return jnp.where(q > 0.5, -self.scale, self.scale) * jnp.log(2 * smaller_side(q))

    def _icdf(self, q: Floats) -> Floats:
        return self.loc + self._offset(q)

    def _isf(self, q: Floats) -> Floats:
        return self.loc - self._offset(q)

    def _mean(self) -> Floats:
        return self.loc

    def _variance(self) -> Floats:
        return 2 * self.scale**2

    def _stddev(self) -> Floats:
        return math.sqrt(2) * self.scale

    def _skewness_and_kurtosis(self) -> Standardized:
        return 0.0, 3.0

    def _entropy(self) -> Floats:
        return jnp.log(self.scale) + (1 + LOG_2)

    def _corners(self) -> tuple[Floats]:
        return (self.loc,)


@register_kl(Laplace, Laplace)
def _kl(p: Laplace, q: Laplace) -> Floats:
    z = p._standardize(q.loc)
    shift = expm1_minus_x(jnp.where(z < 0, z, -z))
    return expm1_minus_x(log_ratio(p.scale, q.scale)) + divide(p.scale, q.scale) * shift
