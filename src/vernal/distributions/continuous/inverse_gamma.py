"""The inverse gamma distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.divergences import between_gammas
from vernal.special.elementary import Floats, divide, finite_above, times_capped_exp
from vernal.special.gamma import gamma_entropy, log_minus_digamma
from vernal.special.incomplete import log_gamma_tails, rough_gamma_quantile
from vernal.special.logs import Positive, Tails
from vernal.special.ratios import log_ratio
from vernal.special.saddle import inverse_gamma_log_prob, log_gamma_density


class InverseGamma(Distribution):
    """The distribution of 1 / Y, for Y ~ Gamma(concentration, rate): a common prior for a variance.

    The mean is infinite for concentration <= 1, and the variance is infinite for
    concentration <= 2. SciPy: `invgamma(concentration, 0, rate)`.

    Args:
        concentration: The shape, above 0.
        rate: The rate of Y, which is the scale of 1 / Y.

    >>> float(dist.InverseGamma(3.0, 4.0).mean())
    2.0
    """

    concentration: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    rate: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive, default=1.0)
    support = constraints.nonnegative

    def _standardize(self, x: Floats) -> Positive:
        return Positive(divide(self.rate, x), jnp.log(self.rate) - jnp.log(x))

    def _log_density(self, y: Positive) -> Floats:
        return log_gamma_density(self.concentration, y) + 2 * y.log - jnp.log(self.rate)

    def _log_prob(self, x: Floats) -> Floats:
        return inverse_gamma_log_prob(self.concentration, self.rate, x)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        y = random.gamma(key, self.concentration, shape)
        return times_capped_exp(divide(self.rate, y.base), -y.exponent), self._log_density(
            y.positive()
        )

    def _log_tails(self, x: Floats) -> Tails:
        above, below = log_gamma_tails(self.concentration, self._standardize(x))
        return below, above

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        return self.rate / rough_gamma_quantile(self.concentration, q, not upper)

    def _mean(self) -> Floats:
        is_finite = self.concentration > 1
        return jnp.where(
            is_finite, self.rate / jnp.where(is_finite, self.concentration - 1, 1), jnp.inf
        )

    def _stddev(self) -> Floats:
        a = jnp.where(self.concentration > 2, self.concentration, 3)
        return jnp.where(self.concentration > 2, self.rate / (a - 1) / jnp.sqrt(a - 2), jnp.inf)

    def _skewness_and_kurtosis(self) -> Standardized:
        a = self.concentration
        skewness = finite_above(3, a, lambda a: 4 * jnp.sqrt(a - 2) / (a - 3))
        return skewness, finite_above(4, a, lambda a: (30 * a - 66) / (a - 3) / (a - 4))

    def _mode(self) -> Floats:
        return self.rate / (self.concentration + 1)

    def _entropy(self) -> Floats:
        a = self.concentration
        return gamma_entropy(a) + jnp.log(self.rate) - 2 * (jnp.log(a) - log_minus_digamma(a))

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(rate=self.rate * factor)


@register_kl(InverseGamma, InverseGamma)
def _kl(p: InverseGamma, q: InverseGamma) -> Floats:
    return between_gammas(p.concentration, q.concentration, log_ratio(q.rate, p.rate))
