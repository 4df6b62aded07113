"""The Cauchy distribution."""

import math

import jax
import jax.numpy as jnp

from vernal.distributions.continuous.location_scale import LocationScale, standardized
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.special import student
from vernal.special.divergences import between_cauchys
from vernal.special.elementary import Floats, divide
from vernal.special.logs import Tails, both_tails, smaller_side
from vernal.special.partials import Sloped, with_partials

_LOG_PI = math.log(math.pi)
_POWER_LAW = 1e-9  # A smaller tail is scale / (pi gap) to within rounding, and may underflow.


@with_partials
def _log_prob(gap: Floats, scale: Floats) -> Sloped:
    z, inverse, log_scale = standardized(gap, scale, jnp.log(scale))
    is_impossible = abs(gap) == jnp.inf
    value = -student.log1p_square_ratio(gap, scale, z) - (log_scale + _LOG_PI)
    partials = (
        lambda: -2 * student.pull(gap, scale, z),
        lambda: (2 * student.share(z) - 1) * inverse,
    )
    return Sloped(jnp.where(is_impossible, -jnp.inf, value), partials, is_impossible)


class Cauchy(LocationScale):
    """The Cauchy distribution, whose tails are so heavy that the mean and the variance are NaN.

    p(x) = 1 / (pi scale (1 + z^2)), z = (x - loc) / scale. SciPy: `cauchy(loc, scale)`.

    Args:
        loc: The centre, which is the median.
        scale: The scale, above 0.

    >>> round(float(dist.Cauchy(0.0, 1.0).log_cdf(-1e9)), 3)
    -21.868
    """

    _is_symmetric = True

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(self.loc - x, self.scale)

    def _mass_beyond(self, gap: Floats) -> Floats:
        unit = jax.lax.stop_gradient(jnp.maximum(abs(gap), self.scale))
        return jnp.arctan2(self.scale / unit, gap / unit) / math.pi

    def _cdf(self, x: Floats) -> Floats:
        return self._mass_beyond(self.loc - x)

    def _sf(self, x: Floats) -> Floats:
        return self._mass_beyond(x - self.loc)

    def _log_tails(self, x: Floats) -> Tails:
        is_lower = x < self.loc
        gap = jnp.where(is_lower, self.loc - x, x - self.loc)
        tail = self._mass_beyond(gap)
        is_far = tail < _POWER_LAW
        far = jnp.log(self.scale / math.pi) - jnp.log(jnp.where(is_far, gap, 1))
        return both_tails(jnp.where(is_far, far, jnp.log(jnp.where(is_far, 1, tail))), is_lower)

    def _offset(self, q: Floats) -> Floats:
        # Each of the two angles is exact where its sine is small.
        return divide(self.scale * jnp.sin(math.pi * (q - 0.5)), jnp.sin(math.pi * smaller_side(q)))

    def _icdf(self, q: Floats) -> Floats:
        return self.loc + self._offset(q)

    def _isf(self, q: Floats) -> Floats:
        return self.loc - self._offset(q)

    def _mean(self) -> Floats:
        return jnp.full_like(self.loc, jnp.nan)

    def _variance(self) -> Floats:
        return self._mean()

    def _skewness_and_kurtosis(self) -> Standardized:
        return math.nan, math.nan

    def _entropy(self) -> Floats:
        return jnp.log(self.scale) + math.log(4 * math.pi)


@register_kl(Cauchy, Cauchy)
def _kl(p: Cauchy, q: Cauchy) -> Floats:
    return between_cauchys(p.loc - q.loc, p.scale, q.scale)
