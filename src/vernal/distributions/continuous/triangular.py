"""The triangular distribution."""

import math
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal import constraints
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import LOG_2, Floats, divide, is_lost, log_or_minus_inf, select
from vernal.special.hoisting import hoisted
from vernal.special.logs import Tails, both_tails
from vernal.special.partials import Sloped, with_partials
from vernal.special.ratios import log_ratio


def _side(low: Floats, high: Floats, peak: Floats, x: Floats) -> tuple[Any, Floats, Floats]:
    """Whether x is on the rising side, its distance from the end of that, and the peak's."""
    is_rising = (x < peak) | (peak == high)
    return is_rising, *select(is_rising, (x - low, peak - low), (high - x, high - peak))


@with_partials
def _log_prob(low: Floats, high: Floats, peak: Floats, x: Floats) -> Sloped:
    is_rising, distance, length = _side(low, high, peak, x)
    inverse, log_width = hoisted(x, 1 / (high - low), jnp.log(high / 2 - low / 2))
    side = jnp.where(is_rising, 1, -1)
    partials = (
        lambda: inverse + jnp.where(is_rising, 1 / length - 1 / distance, 0),
        lambda: jnp.where(is_rising, 0, 1 / distance - 1 / length) - inverse,
        lambda: -side / length,
        lambda: side / distance,
    )
    return Sloped(log_ratio(distance, length) - log_width, partials, is_lost(distance))


class Triangular(Distribution):
    """The triangular distribution, whose density rises linearly to the mode and then falls.

    SciPy: `triang((peak - low) / (high - low), low, high - low)`.

    Args:
        low: The lower bound.
        high: The upper bound, above `low`.
        peak: The mode, which may be on a bound.

    >>> round(float(dist.Triangular(0.0, 4.0, 1.0).cdf(1.0)), 4)
    0.25
    """

    low: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real, default=0.0)
    high: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.greater_than("low"), default=1.0
    )
    peak: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.interval("low", "high"), default=0.5
    )
    _kept_from_template = ("low", "high")  # A gradient step would move them past a target.

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)

    def _shares(self) -> tuple[Floats, Floats]:
        """The masses below and above the peak."""
        width = self.high - self.low
        return divide(self.peak - self.low, width), divide(self.high - self.peak, width)

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(self.low, self.high, self.peak, x)

    def _log_tails(self, x: Floats) -> Tails:
        (is_rising, distance, length), width = (
            _side(self.low, self.high, self.peak, x),
            self.high - self.low,
        )
        own = log_ratio(distance, length) + log_ratio(distance, width)
        # Beside a peak near the other bound, the other tail is the small one.
        beyond = jnp.where(is_rising, self.high - self.peak, self.peak - self.low)
        between = jnp.where(is_rising, self.peak - x, x - self.peak) * (1 + distance / length)
        is_own = own < -LOG_2
        other = log_or_minus_inf(divide(beyond + between, width))
        return both_tails(jnp.where(is_own, own, other), is_rising == is_own)

    def _inwards(self, q: Floats, start: Floats, end: Floats, shares: Any) -> Floats:
        """The point with a mass `q` between `start` and itself."""
        near, far = shares
        is_near = q <= near
        root = jnp.sqrt(jnp.where(is_near, q, 1 - q)) * jnp.sqrt(jnp.where(is_near, near, far))
        # 1 - root, without its cancellation.
        share = jnp.where(is_near, root, (near + q * far) / (1 + root))
        is_from_end = ~is_near & (root < 0.5)
        return jnp.where(is_from_end, end - (end - start) * root, start + (end - start) * share)

    def _icdf(self, q: Floats) -> Floats:
        return self._inwards(q, self.low, self.high, self._shares())

    def _isf(self, q: Floats) -> Floats:
        return self._inwards(q, self.high, self.low, self._shares()[::-1])

    def _corners(self) -> tuple[Floats]:
        return (self.peak,)

    def _mean(self) -> Floats:
        return (self.low + self.high + self.peak) / 3

    def _stddev(self) -> Floats:
        return (self.high - self.low) * jnp.sqrt((1 - math.prod(self._shares())) / 18)

    def _skewness_and_kurtosis(self) -> Standardized:
        below, above = self._shares()
        lean = (above - below) * (1 + below) * (1 + above)
        return math.sqrt(2) / 5 * lean / (1 - below * above) ** 1.5, -0.6

    def _mode(self) -> Floats:
        return self.peak

    def _entropy(self) -> Floats:
        return 0.5 + jnp.log(self.high / 2 - self.low / 2)
