"""The triangular distribution."""

import math
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal import constraints
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized, forward_differentiable
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import LOG_2, Floats, divide, log_or_minus_inf, select
from vernal.special.logs import Tails, both_tails
from vernal.special.ratios import log_ratio


class Triangular(Distribution):
    """A density that rises in a straight line to a peak, and falls in another.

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

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)

    def _shares(self) -> tuple[Floats, Floats]:
        """The masses below and above the peak."""
        width = self.high - self.low
        return divide(self.peak - self.low, width), divide(self.high - self.peak, width)

    def _side(self, x: Floats) -> tuple[Any, Floats, Floats]:
        """Whether x is on the rising side, its distance from the end of that, and the peak's."""
        is_rising = (x < self.peak) | (self.peak == self.high)
        rising, falling = (
            (x - self.low, self.peak - self.low),
            (self.high - x, self.high - self.peak),
        )
        return is_rising, *select(is_rising, rising, falling)

    @forward_differentiable
    def _log_prob(self, x: Floats) -> Floats:
        _, distance, length = self._side(x)
        return log_ratio(distance, length) - jnp.log(self.high / 2 - self.low / 2)

    def _log_tails(self, x: Floats) -> Tails:
        (is_rising, distance, length), width = self._side(x), self.high - self.low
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
