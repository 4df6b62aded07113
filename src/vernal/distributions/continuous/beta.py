"""The beta distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.divergences import between_dirichlets
from vernal.special.elementary import Floats, divide
from vernal.special.gamma import dirichlet_entropy
from vernal.special.incomplete import log_beta_tails, rough_gamma_quantile
from vernal.special.logs import Tails, and_complement
from vernal.special.saddle import beta_log_prob, log_beta_density


class Beta(Distribution):
    """The beta distribution, which models a proportion or a probability.

    p(x) ∝ x^(concentration1 - 1) (1 - x)^(concentration0 - 1). The mode is NaN where it is not
    unique. SciPy: `beta(a, b)`.

    Args:
        concentration1: SciPy's a, above 0. Larger values move the mass towards 1.
        concentration0: SciPy's b, above 0. Larger values move the mass towards 0.

    >>> round(float(dist.Beta(1.0, 3.0).prob(0.0)), 4)
    3.0
    """

    concentration1: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    concentration0: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    support = constraints.unit_interval

    def _pair(self) -> Floats:
        return jnp.stack(jnp.broadcast_arrays(self.concentration1, self.concentration0), -1)

    def _log_prob(self, x: Floats) -> Floats:
        return beta_log_prob(self.concentration1, self.concentration0, x)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        x, y = random.beta(key, self.concentration1, self.concentration0, shape)
        return x.value, log_beta_density(self.concentration1, self.concentration0, x, y)

    def _log_tails(self, x: Floats) -> Tails:
        return log_beta_tails(self.concentration1, self.concentration0, *and_complement(x))

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        """A beta variable is one gamma variable's share of two; the wider one sets the tail."""
        a, b = self.concentration1, self.concentration0
        first = jnp.where(a <= b, rough_gamma_quantile(a, q, upper), a)
        return first / (first + jnp.where(a <= b, b, rough_gamma_quantile(b, q, not upper)))

    def _mean(self) -> Floats:
        return divide(self.concentration1, self.concentration1 + self.concentration0)

    def _variance(self) -> Floats:
        total = self.concentration1 + self.concentration0
        return self._mean() * divide(self.concentration0, total) / (total + 1)

    def _skewness_and_kurtosis(self) -> Standardized:
        a, b = self.concentration1, self.concentration0
        total = a + b
        skewness = 2 * (b - a) / (total + 2) * jnp.sqrt((total + 1) / a / b)
        return skewness, (1.5 * (total + 2) * skewness**2 - 6) / (total + 3)

    def _mode(self) -> Floats:
        first, second = (jnp.maximum(c - 1, 0) for c in (self.concentration1, self.concentration0))
        is_peaked = first + second > 0
        is_sloped = (self.concentration1 == 1) != (self.concentration0 == 1)
        end = jnp.where(is_sloped, self.concentration1 == 1, jnp.nan)
        return jnp.where(is_peaked, first / jnp.where(is_peaked, first + second, 1), end)

    def _entropy(self) -> Floats:
        return dirichlet_entropy(self._pair())


@register_kl(Beta, Beta)
def _kl(p: Beta, q: Beta) -> Floats:
    return between_dirichlets(p._pair(), q._pair())
