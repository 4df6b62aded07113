"""The logistic distribution."""

import math
from collections.abc import Callable

import jax.numpy as jnp

from vernal.distributions.continuous.location_scale import LocationScale, standardized
from vernal.distributions.hooks import Standardized
from vernal.special.elementary import (
    Floats,
    divide,
    log1p,
    log_sigmoid,
    select,
)
from vernal.special.logistic import log_logistic_mass
from vernal.special.logs import Tails
from vernal.special.partials import Sloped, with_partials
from vernal.special.ratios import twice_atanh


@with_partials
def _log_prob(gap: Floats, scale: Floats) -> Sloped:
    z, inverse, log_scale = standardized(gap, scale, jnp.log(scale))
    side = jnp.where(z < 0, -1, 1)
    odds = jnp.exp(-side * z)
    log_total = jnp.add(*twice_atanh(odds, 2 + odds, reach=1 / 3))  # The log of 1 + odds.
    value = -abs(z) - 2 * log_total - log_scale
    # Each has its own division, which XLA would otherwise store.
    partials = (
        lambda: side * (odds - 1) / (1 + odds) * inverse,
        lambda: (side * z * (1 - odds) / (1 + odds) - 1) * inverse,
    )
    return Sloped(value, partials, abs(z) == jnp.inf)


class Logistic(LocationScale):
    """The logistic distribution, which is like a normal with heavier tails.

    The CDF is sigmoid(z), z = (x - loc) / scale. SciPy: `logistic(loc, scale)`.

    Args:
        loc: The centre, which is the median.
        scale: The scale, above 0.

    >>> float(dist.Logistic(0.0, 1.0).log_sf(500.0))
    -500.0
    """

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(self.loc - x, self.scale)

    def _log_tails(self, x: Floats) -> Tails:
        z = self._standardize(x)
        return log_sigmoid(z), log_sigmoid(-z)

    def _log_between(self, low: Floats, high: Floats) -> Floats:
        if type(self) is not Logistic:  # A subclass may have changed its CDF.
            return super()._log_between(low, high)
        is_wide = low < high
        start, end = select(is_wide, (low, high), (-jnp.inf, jnp.inf))

        def if_finite(formula: Callable[[Floats], Floats], x: Floats) -> Floats:
            """An infinity must stay out of the formula, or a second derivative would be NaN."""
            return jnp.where(jnp.isinf(x), x, formula(jnp.where(jnp.isinf(x), 0, x)))

        ends = (if_finite(self._standardize, x) for x in (start, end))
        log_mass = log_logistic_mass(*ends, if_finite(lambda x: divide(x, self.scale), end - start))
        at_low = self._log_prob(jnp.where(low == high, low, self.loc))
        return jnp.where(is_wide, log_mass, jnp.where(low == high, at_low, -jnp.inf))

    def _icdf(self, q: Floats) -> Floats:
        return self.loc + self.scale * (jnp.log(q) - log1p(-q))

    def _isf(self, q: Floats) -> Floats:
        return self.loc - self.scale * (jnp.log(q) - log1p(-q))

    def _mean(self) -> Floats:
        return self.loc

    def _stddev(self) -> Floats:
        return math.pi / math.sqrt(3) * self.scale

    def _skewness_and_kurtosis(self) -> Standardized:
        return 0.0, 1.2

    def _entropy(self) -> Floats:
        return jnp.log(self.scale) + 2
