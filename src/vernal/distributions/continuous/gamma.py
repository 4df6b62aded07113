"""The gamma distribution."""

import dataclasses
from typing import TYPE_CHECKING, Any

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
from vernal.special.elementary import Floats, divide
from vernal.special.gamma import gamma_entropy
from vernal.special.incomplete import log_gamma_tails, rough_gamma_quantile
from vernal.special.logs import Positive, Tails
from vernal.special.ratios import log_ratio
from vernal.special.saddle import gamma_log_prob, log_gamma_density


class GammaBase(Distribution):
    """A family with a `concentration` and a `rate`, as parameters or as properties."""

    if TYPE_CHECKING:
        concentration: Any = dataclasses.field(init=False)
        rate: Any = dataclasses.field(init=False)
    support = constraints.nonnegative

    def _log_prob(self, x: Floats) -> Floats:
        return gamma_log_prob(self.concentration, self.rate, x)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        standard = random.gamma(key, self.concentration, shape)
        log_prob = log_gamma_density(self.concentration, standard.positive()) + jnp.log(self.rate)
        return standard.over(self.rate), log_prob

    def _log_tails(self, x: Floats) -> Tails:
        return log_gamma_tails(self.concentration, Positive.of(x).times(self.rate))

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        return rough_gamma_quantile(self.concentration, q, upper) / self.rate

    def _mean(self) -> Floats:
        return divide(self.concentration, self.rate)

    def _stddev(self) -> Floats:
        return divide(jnp.sqrt(self.concentration), self.rate)

    def _skewness_and_kurtosis(self) -> Standardized:
        return 2 / jnp.sqrt(self.concentration), 6 / self.concentration

    def _mode(self) -> Floats:
        return divide(jnp.maximum(self.concentration - 1, 0), self.rate)

    def _entropy(self) -> Floats:
        return gamma_entropy(self.concentration) - jnp.log(self.rate)


class Gamma(GammaBase):
    """The gamma distribution, which models positive, skewed amounts.

    p(x) ∝ x^(concentration - 1) exp(-rate x). SciPy: `gamma(concentration, scale=1 / rate)`.

    Args:
        concentration: The shape, above 0.
        rate: The inverse of the scale, above 0.

    >>> print(dist.Gamma(1.0, 2.0).log_prob([0.0, -1.0]).round(4))
    [0.6931   -inf]
    """

    concentration: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    rate: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive, default=1.0)

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(rate=self.rate / factor)


@register_kl(GammaBase, GammaBase)
def _kl(p: GammaBase, q: GammaBase) -> Floats:
    return between_gammas(p.concentration, q.concentration, log_ratio(q.rate, p.rate))
