"""The exponential distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal import constraints
from vernal.core.annotations import Self
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats, divide, expm1_minus_x, log1p
from vernal.special.logs import Positive, Tails, hazard_tails
from vernal.special.partials import Sloped, with_partials
from vernal.special.ratios import log_ratio


@with_partials
def _log_prob(rate: Floats, x: Floats) -> Sloped:
    return Sloped(jnp.log(rate) - rate * x, (lambda: 1 / rate - x, lambda: -rate))


class Exponential(Distribution):
    """The exponential distribution, which models the waiting time between events.

    p(x) = rate exp(-rate x). SciPy: `expon(scale=1 / rate)`.

    Args:
        rate: Events per unit of time, above 0.

    >>> float(dist.Exponential(2.0).log_sf(1000.0))
    -2000.0
    """

    rate: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive, default=1.0)
    support = constraints.nonnegative

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(self.rate, x)

    def _cdf(self, x: Floats) -> Floats:
        return -jnp.expm1(-self.rate * x)

    def _log_tails(self, x: Floats) -> Tails:
        return hazard_tails(Positive.of(x).times(self.rate))

    def _icdf(self, q: Floats) -> Floats:
        return divide(-log1p(-q), self.rate)

    def _isf(self, q: Floats) -> Floats:
        return divide(-jnp.log(q), self.rate)

    def _mean(self) -> Floats:
        return 1 / self.rate

    def _stddev(self) -> Floats:
        return 1 / self.rate

    def _skewness_and_kurtosis(self) -> Standardized:
        return 2.0, 6.0

    def _mode(self) -> Floats:
        return jnp.zeros_like(self.rate)

    def _entropy(self) -> Floats:
        return 1 - jnp.log(self.rate)

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(rate=self.rate / factor)


@register_kl(Exponential, Exponential)
def _kl(p: Exponential, q: Exponential) -> Floats:
    return expm1_minus_x(log_ratio(q.rate, p.rate))
