"""The uniform distribution."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal import constraints
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import LOG_2, Floats, divide, log_or_minus_inf, with_value
from vernal.special.logs import Tails, both_tails, smaller_side
from vernal.special.ratios import log_ratio


class Uniform(Distribution):
    """The uniform distribution on an interval.

    p(x) = 1 / (high - low). SciPy: `uniform(low, high - low)`.

    Args:
        low: The lower bound.
        high: The upper bound, above `low`.

    >>> float(dist.Uniform(2.0, 6.0).cdf(3.0))
    0.25
    """

    low: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real, default=0.0)
    high: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.greater_than("low"), default=1.0
    )

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)

    def _half_width(self) -> Floats:
        return self.high / 2 - self.low / 2  # The whole width may overflow.

    def _log_prob(self, x: Floats) -> Floats:
        return -self._entropy()

    def _cdf(self, x: Floats) -> Floats:
        return divide(x / 2 - self.low / 2, self._half_width())

    def _sf(self, x: Floats) -> Floats:
        return divide(self.high / 2 - x / 2, self._half_width())

    def _log_tails(self, x: Floats) -> Tails:
        below, above = self._cdf(x), self._sf(x)
        return both_tails(log_or_minus_inf(jnp.where(below < above, below, above)), below < above)

    def _inwards(self, q: Floats, start: Floats, end: Floats) -> Floats:
        """The point a share `q` of the way, measured from the nearer bound."""
        distance = 2 * smaller_side(q) * (end / 2 - start / 2)
        return jnp.where(q > 0.5, end - distance, start + distance)

    def _icdf(self, q: Floats) -> Floats:
        return self._inwards(q, self.low, self.high)

    def _isf(self, q: Floats) -> Floats:
        return self._inwards(q, self.high, self.low)

    def _mean(self) -> Floats:
        return self.low / 2 + self.high / 2

    def _mode(self) -> Floats:
        """Every point is a mode; this is the middle one."""
        return self._mean()

    def _stddev(self) -> Floats:
        return self._half_width() / math.sqrt(3)

    def _skewness_and_kurtosis(self) -> Standardized:
        return 0.0, -1.2

    def _entropy(self) -> Floats:
        return with_value(jnp.log(self._half_width()) + LOG_2, self._half_width() == 0.5, 0.0)


@register_kl(Uniform, Uniform)
def _kl(p: Uniform, q: Uniform) -> Floats:
    return jnp.where(
        (q.low <= p.low) & (p.high <= q.high), log_ratio(q._half_width(), p._half_width()), jnp.inf
    )
