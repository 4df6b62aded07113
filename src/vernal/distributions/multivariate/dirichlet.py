"""The Dirichlet distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.constraints import domains
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.distributions.continuous.beta import Beta
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.divergences import between_dirichlets
from vernal.special.elementary import Floats
from vernal.special.gamma import dirichlet_entropy
from vernal.special.linalg import with_diagonal
from vernal.special.saddle import dirichlet_log_prob, log_dirichlet_density
from vernal.special.sums import sum_of_others


def check_shares(family: Distribution, concentration: Floats) -> None:
    if concentration.shape[-1] < 2:
        raise ValueError(
            f"{family._label('concentration')} has shape {concentration.shape}. Give at least two "
            "concentrations, along the last axis."
        )


class Dirichlet(Distribution):
    """The Dirichlet distribution, which models proportions that sum to 1.

    p(x) ∝ prod(x^(concentration - 1)). The mode is NaN unless every concentration is at least 1,
    and at least one is above 1. SciPy: `dirichlet(alpha)`.

    Args:
        concentration: A number above 0 for each category, along the last axis.

    >>> print(dist.Dirichlet([1, 3]).mean())
    [0.25 0.75]
    """

    concentration: Parameter[Float[Array, "*batch shares"]] = parameter(domains.positive_vector)
    support = constraints.simplex

    def _check_sizes(self) -> None:
        check_shares(self, self.concentration)

    def _log_prob(self, x: Floats) -> Floats:
        return dirichlet_log_prob(self.concentration, x)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return random.dirichlet(key, self.concentration, shape).value

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        shares = random.dirichlet(key, self.concentration, shape)
        return shares.value, log_dirichlet_density(self.concentration, shares)

    def _marginals(self) -> Beta:
        return Beta(self.concentration, sum_of_others(self.concentration))

    def _mean(self) -> Floats:
        return self._marginals()._mean()

    def _variance(self) -> Floats:
        return self._marginals()._variance()

    def _covariance(self) -> Floats:
        mean, total = self._mean(), self.concentration.sum(-1)[..., None, None]
        return with_diagonal(-mean[..., None] * mean[..., None, :] / (total + 1), self._variance())

    def _mode(self) -> Floats:
        excess = self.concentration - 1
        return jnp.where(
            (excess >= 0).all(-1, keepdims=True), excess / excess.sum(-1, keepdims=True), jnp.nan
        )

    def _entropy(self) -> Floats:
        return dirichlet_entropy(self.concentration)


@register_kl(Dirichlet, Dirichlet)
def _kl(p: Dirichlet, q: Dirichlet) -> Floats:
    return between_dirichlets(p.concentration, q.concentration)
