"""The truncated normal distribution."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.constraints import domains
from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import normal
from vernal.special.elementary import HALF_LOG_2PI, Floats, divide, log_or_minus_inf, sqrt_or_zero
from vernal.special.logs import Tails, both_tails
from vernal.special.partials import by_partials
from vernal.special.quadrature import points_until, quadratic_reach
from vernal.special.roots import on_level


class _Stretch(NamedTuple):
    """An interval of the normal density, in units of `scale` from its highest point."""

    peak: Any
    slope: Any  # The peak's distance from `loc`, with its sign.
    steepness: Any  # And without.
    lengths: Any  # Down and up from the peak, until a bound or until nothing is left.

    def mass(self) -> Floats:
        """In units of the density at the peak."""
        down, up = (normal.mass_from(self.steepness, length) for length in self.lengths)
        return down + up


def _log_density(x: Floats, peak: Floats, slope: Floats, scale: Floats, log_peak: Any) -> Floats:
    z = divide(x - peak, scale)
    return log_peak - z * (slope + z / 2)


class TruncatedNormal(Distribution):
    """A normal distribution that is restricted to an interval.

    It is computed relative to its mode, so it stays accurate for an interval that is very narrow or
    far out in a tail. SciPy: `truncnorm((low - loc) / scale, (high - loc) / scale, loc, scale)`.

    Args:
        loc: The mean before truncation.
        scale: The standard deviation before truncation, above 0.
        low: The lower bound, which may be -inf.
        high: The upper bound, which may be inf.

    >>> round(float(dist.TruncatedNormal(0.0, 1.0, 15.0, 16.0).mean()), 4)
    15.0661
    """

    loc: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real, default=0.0)
    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive, default=1.0)
    low: Parameter[Float[Array, "*#batch"]] = parameter(domains.lower_bound, default=-math.inf)
    high: Parameter[Float[Array, "*#batch"]] = parameter(domains.upper_bound, default=math.inf)
    _kept_from_template = ("low", "high")

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)

    def _peak(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The highest point in an interval, and on which side of `loc` it lies."""
        is_above, is_below = self.loc < low, self.loc > high
        peak = jnp.where(is_above, low, jnp.where(is_below, high, self.loc))
        return peak, jnp.where(is_below, -1, jnp.ones_like(peak))

    def _stretch(self, low: Floats, high: Floats) -> _Stretch:
        peak, side = self._peak(low, high)
        slope = side * self._standardize(peak, self.loc)
        reach = quadratic_reach(slope, 1.0)

        def length(gap: Floats) -> Floats:
            # An infinite bound must stay out of the arithmetic, or its gradient would be NaN.
            is_short = gap < reach * self.scale
            return jnp.where(is_short, divide(jnp.where(is_short, gap, 0), self.scale), reach)

        return _Stretch(peak, side * slope, slope, (length(peak - low), length(high - peak)))

    def _standardize(self, x: Floats, origin: Floats) -> Floats:
        return divide(x - origin, self.scale)

    def _log_height(self, x: Floats, whole: _Stretch) -> Floats:
        """The log density at x, less that at the peak."""
        return _log_density(x, whole.peak, whole.slope, self.scale, 0)

    def _log_prob(self, x: Floats) -> Floats:
        whole = self._stretch(self.low, self.high)
        log_peak = -jnp.log(whole.mass()) - jnp.log(self.scale)
        return by_partials(_log_density, x, whole.peak, whole.slope, self.scale, log_peak)

    def _log_mass(self) -> Floats:
        """The log probability that the whole normal gives to values between the bounds."""
        whole = self._stretch(self.low, self.high)
        return jnp.log(whole.mass()) - whole.slope**2 / 2 - HALF_LOG_2PI

    def _log_tails(self, x: Floats) -> Tails:
        whole = self._stretch(self.low, self.high)
        # A log-concave density has under two thirds of its mass on either side of its mean.
        is_lower = x < self._mean()
        part = self._stretch(jnp.where(is_lower, self.low, x), jnp.where(is_lower, x, self.high))
        log_share = log_or_minus_inf(part.mass()) - jnp.log(whole.mass())
        return both_tails(self._log_height(part.peak, whole) + log_share, is_lower)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        peak, _ = self._peak(self.low, self.high)
        slope, below, above = (
            abs(self._standardize(x, peak)) for x in (self.loc, self.low, self.high)
        )
        offset = random.truncated_normal_offset(key, slope, below, above, shape)
        x = self._inside(peak + self.scale * offset)
        return on_level(lambda x: jnp.subtract(*self._log_tails(x)), x)

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        return self._mean() + (-1 if upper else 1) * self._stddev() * ndtri(q)

    def _nodes(self) -> tuple[_Stretch, Floats, Floats]:
        """The whole stretch, and offsets from its peak with their probabilities."""
        whole = self._stretch(self.low, self.high)
        t, weights = points_until(jnp.stack(jnp.broadcast_arrays(*whole.lengths)))
        weights = weights * jnp.exp(-t * (whole.steepness[..., None] + t / 2))
        offsets, weights = jnp.concatenate([-t[0], t[1]], -1), jnp.concatenate([*weights], -1)
        return whole, offsets, weights / weights.sum(-1, keepdims=True)

    def _moments(self) -> tuple[_Stretch, Floats, Floats]:
        """The whole stretch, and the mean and the variance of the offset from its peak."""
        whole, offsets, weights = self._nodes()
        mean = (weights * offsets).sum(-1)
        return whole, mean, (weights * (offsets - mean[..., None]) ** 2).sum(-1)

    def _mean(self) -> Floats:
        whole, mean, _ = self._moments()
        return whole.peak + self.scale * mean

    def _stddev(self) -> Floats:
        return self.scale * sqrt_or_zero(self._moments()[2])

    def _skewness_and_kurtosis(self) -> Standardized:
        (_, offsets, weights), (_, mean, variance) = self._nodes(), self._moments()
        z = divide(offsets - mean[..., None], jnp.sqrt(variance)[..., None])
        return (weights * z**3).sum(-1), (weights * z**4).sum(-1) - 3

    def _mode(self) -> Floats:
        return self._peak(self.low, self.high)[0]

    def _entropy(self) -> Floats:
        whole, mean, variance = self._moments()
        fall = whole.slope * mean + (variance + mean**2) / 2
        return fall + jnp.log(whole.mass()) + jnp.log(self.scale)

    # The bounds are given in the units of the data, so they do not change.

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(loc=factor * self.loc, scale=factor * self.scale)

    def _shifted(self, offset: Floats) -> Self:
        return self.replace(loc=offset + self.loc)


@register_kl(TruncatedNormal, TruncatedNormal)
def _kl(p: TruncatedNormal, q: TruncatedNormal) -> Floats:
    cross_entropy = divide(p._stddev(), q.scale) ** 2 / 2 - q._log_prob(p._mean())
    return jnp.where((q.low <= p.low) & (p.high <= q.high), cross_entropy - p._entropy(), jnp.inf)
