"""The Gompertz distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal import constraints
from vernal.core.annotations import Self
from vernal.distributions.averaging import Moments
from vernal.distributions.base import Distribution
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats, divide, log1mexp, log1p
from vernal.special.exponential_integral import scaled_exp1
from vernal.special.logs import Positive, Tails, hazard_tails
from vernal.special.near_zero import expm1_over_x
from vernal.special.partials import Sloped, with_partials


@with_partials
def _log_prob(concentration: Floats, rate: Floats, x: Floats) -> Sloped:
    growth = jnp.expm1(rate * x)
    value = jnp.log(concentration) + jnp.log(rate) + rate * x - concentration * growth
    partials = (
        lambda: 1 / concentration - growth,
        lambda: 1 / rate + x * (1 - concentration * (growth + 1)),
        lambda: rate * (1 - concentration * (growth + 1)),
    )
    return Sloped(jnp.where(growth == jnp.inf, -jnp.inf, value), partials)


class Gompertz(Distribution):
    """The Gompertz distribution, of a lifetime whose hazard grows exponentially with age.

    sf(x) = exp(-concentration (exp(rate x) - 1)). SciPy: `gompertz(concentration, 0, 1 / rate)`.

    Args:
        concentration: The hazard at age 0, divided by `rate`. It is above 0.
        rate: How fast the log of the hazard grows, above 0.

    >>> round(float(dist.Gompertz(2.0, 1.0).log_sf(1.0)), 4)
    -3.4366
    """

    concentration: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    rate: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive, default=1.0)
    support = constraints.nonnegative

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(self.concentration, self.rate, x)

    def _log_tails(self, x: Floats) -> Tails:
        age = Positive.of(x).times(self.rate)
        is_old = age.value > 1
        young, old = jnp.where(is_old, 1, age.value), jnp.where(is_old, age.value, 1)
        log_growth = jnp.where(is_old, old + log1mexp(-old), age.log + jnp.log(expm1_over_x(young)))
        return hazard_tails(Positive.from_log(jnp.log(self.concentration) + log_growth))

    def _at_hazard(self, hazard: Floats) -> Floats:
        return divide(log1p(divide(hazard, self.concentration)), self.rate)

    def _icdf(self, q: Floats) -> Floats:
        return self._at_hazard(-log1p(-q))

    def _isf(self, q: Floats) -> Floats:
        return self._at_hazard(-jnp.log(q))

    def _mean(self) -> Floats:
        return divide(scaled_exp1(self.concentration), self.rate)

    def _stddev(self) -> Floats:
        return Moments(self).stddev()

    def _mode(self) -> Floats:
        return divide(jnp.maximum(-jnp.log(self.concentration), 0), self.rate)

    def _entropy(self) -> Floats:
        return (
            1 - jnp.log(self.concentration) - jnp.log(self.rate) - scaled_exp1(self.concentration)
        )

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(rate=self.rate / factor)
