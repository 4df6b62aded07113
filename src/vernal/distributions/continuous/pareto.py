"""The Pareto distribution."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal import constraints
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized, forward_differentiable
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats, divide, expm1_minus_x, finite_above, log1p
from vernal.special.logs import Positive, Tails, hazard_tails
from vernal.special.ratios import log_ratio


class Pareto(Distribution):
    """The Pareto distribution, a power law, which models large losses, incomes and sizes.

    sf(x) = (scale / x)^alpha for x >= scale. The mean is infinite for alpha <= 1, and the variance
    is infinite for alpha <= 2. SciPy: `pareto(alpha, 0, scale)`.

    Args:
        scale: The lowest value, above 0.
        alpha: The tail index, above 0. The lower it is, the heavier the tail.

    >>> round(float(dist.Pareto(1.0, 2.0).sf(10.0)), 4)
    0.01
    """

    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    alpha: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    _kept_from_template = ("scale",)  # A gradient step would move it past the lowest target.

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.scale, math.inf)

    @forward_differentiable
    def _log_prob(self, x: Floats) -> Floats:
        return jnp.log(self.alpha) - jnp.log(x) - self.alpha * log_ratio(x, self.scale)

    def _log_tails(self, x: Floats) -> Tails:
        return hazard_tails(Positive.of(log_ratio(x, self.scale)).times(self.alpha))

    def _at_hazard(self, hazard: Floats) -> Floats:
        root = jnp.exp(divide(hazard, self.alpha) / 2)  # Its square may overflow where x does not.
        return (self.scale * root) * root

    def _icdf(self, q: Floats) -> Floats:
        return self._at_hazard(-log1p(-q))

    def _isf(self, q: Floats) -> Floats:
        return self._at_hazard(-jnp.log(q))

    def _mean(self) -> Floats:
        is_finite = self.alpha > 1
        alpha = jnp.where(is_finite, self.alpha, 2)
        return jnp.where(is_finite, self.scale * (alpha / (alpha - 1)), jnp.inf)

    def _stddev(self) -> Floats:
        is_finite = self.alpha > 2
        alpha = jnp.where(is_finite, self.alpha, 3)
        return jnp.where(
            is_finite, self.scale / (alpha - 1) * jnp.sqrt(alpha / (alpha - 2)), jnp.inf
        )

    def _skewness_and_kurtosis(self) -> Standardized:
        def kurtosis(a: Floats) -> Floats:
            return 6 * (a + 1 - (6 + 2 / a) / a) / (a - 3) * (a / (a - 4))

        skewness = finite_above(
            3, self.alpha, lambda a: 2 * (1 + a) / (a - 3) * jnp.sqrt(1 - 2 / a)
        )
        return skewness, finite_above(4, self.alpha, kurtosis)

    def _spread(self) -> Floats:
        return self.scale / self.alpha

    def _mode(self) -> Floats:
        return self.scale

    def _entropy(self) -> Floats:
        return log_ratio(self.scale, self.alpha) + 1 / self.alpha + 1


@register_kl(Pareto, Pareto)
def _kl(p: Pareto, q: Pareto) -> Floats:
    """The log of a Pareto variable is a shifted exponential one."""
    tails = expm1_minus_x(log_ratio(q.alpha, p.alpha))
    return jnp.where(q.scale <= p.scale, q.alpha * log_ratio(p.scale, q.scale) + tails, jnp.inf)
