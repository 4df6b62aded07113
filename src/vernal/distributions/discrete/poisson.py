"""The Poisson distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from vernal import constraints, random
from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.divergences import between_rates
from vernal.special.elementary import HALF_LOG_2PI, Floats, polynomial
from vernal.special.incomplete import log_gamma_tails
from vernal.special.logs import Positive, Tails
from vernal.special.ratios import log_ratio
from vernal.special.saddle import log_poisson_mass, poisson_log_prob
from vernal.special.sums import expectation, last_count

_NEARLY_NORMAL = 1e4  # From this rate on, four terms of the entropy's series are exact.


class Poisson(Distribution):
    """The Poisson distribution, which models a number of independent events.

    p(k) = rate^k exp(-rate) / k!. SciPy: `poisson(rate)`.

    Args:
        rate: The mean, at least 0.

    >>> round(float(dist.Poisson(1e7).log_prob(1e7)), 4)
    -8.978
    """

    rate: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.nonnegative, predicted=constraints.positive
    )
    support = constraints.nonnegative_integer

    def _log_prob(self, x: Floats) -> Floats:
        return poisson_log_prob(x, self.rate)

    def _log_mass_ratio(self, k: Floats) -> Floats:
        return log_ratio(self.rate, k + 1)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Int[Array, "..."]:
        return random.poisson(key, self.rate, shape)

    def _log_tails(self, x: Floats) -> Tails:
        above, below = log_gamma_tails(x + 1, Positive.of(self.rate))
        return below, above

    def _mean(self) -> Floats:
        return self.rate

    def _variance(self) -> Floats:
        return self.rate

    def _skewness_and_kurtosis(self) -> Standardized:
        return 1 / jnp.sqrt(self.rate), 1 / self.rate

    def _mode(self) -> Floats:
        return jnp.floor(self.rate)

    def _entropy(self) -> Floats:
        is_large = self.rate > _NEARLY_NORMAL
        small, large = jnp.where(is_large, 1, self.rate), jnp.where(is_large, self.rate, 1)

        def log_mass(k: Floats, _: Floats) -> Floats:
            return log_poisson_mass(k, small)

        summed = expectation(lambda k, log_mass: -log_mass, log_mass, small, last_count(small, 1))
        series = polynomial([HALF_LOG_2PI + 0.5, -1 / 12, -1 / 24, -19 / 360], 1 / large)
        return jnp.where(is_large, jnp.log(large) / 2 + series, summed)

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(rate=self.rate * factor)


@register_kl(Poisson, Poisson)
def _kl(p: Poisson, q: Poisson) -> Floats:
    return between_rates(Positive.of(p.rate), Positive.of(q.rate))
