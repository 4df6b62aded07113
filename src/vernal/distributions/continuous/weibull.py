"""The Weibull distribution."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized, forward_differentiable
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.divergences import between_gumbels
from vernal.special.elementary import (
    Floats,
    divide,
    log1p,
    sqrt_or_zero,
    times_capped_exp,
)
from vernal.special.exponentials import of_gumbel
from vernal.special.gamma import log_rising
from vernal.special.logs import Positive, Tails, hazard_tails, times_log
from vernal.special.ratios import log_ratio


class Weibull(Distribution):
    """The Weibull distribution, which models the time until a failure.

    sf(x) = exp(-(x / scale)^concentration). SciPy: `weibull_min(concentration, 0, scale)`.

    Args:
        scale: The time by which 63% have failed, above 0.
        concentration: The shape, above 0. Above 1, the hazard grows with time.

    >>> round(float(dist.Weibull(2.0, 3.0).log_sf(4.0)), 4)
    -8.0
    """

    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    concentration: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    support = constraints.nonnegative

    def _hazard(self, x: Floats) -> Positive:
        return Positive.from_log(times_log(self.concentration, log_ratio(x, self.scale)))

    @forward_differentiable
    def _log_prob(self, x: Floats) -> Floats:
        power = times_log(self.concentration - 1, log_ratio(x, self.scale))
        return power - self._hazard(x).value + (jnp.log(self.concentration) - jnp.log(self.scale))

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        hazard = random.exponential(key, shape, self._float_type)
        log_z, log_scale = jnp.log(hazard) / self.concentration, jnp.log(self.scale)
        log_prob = jnp.log(hazard) - log_z - hazard + (jnp.log(self.concentration) - log_scale)
        return times_capped_exp(self.scale, log_z), log_prob

    def _log_tails(self, x: Floats) -> Tails:
        return hazard_tails(self._hazard(x))

    def _at_hazard(self, hazard: Floats) -> Floats:
        return self.scale * hazard ** (1 / self.concentration)

    def _icdf(self, q: Floats) -> Floats:
        return self._at_hazard(-log1p(-q))

    def _isf(self, q: Floats) -> Floats:
        return self._at_hazard(-jnp.log(q))

    def _log_moment(self, order: int) -> Floats:
        """The log of a moment of x / scale."""
        return log_rising(jnp.ones_like(self.concentration), order / self.concentration)

    def _mean(self) -> Floats:
        return self.scale * jnp.exp(self._log_moment(1))

    def _stddev(self) -> Floats:
        excess = jnp.expm1(self._log_moment(2) - 2 * self._log_moment(1))
        return self._mean() * sqrt_or_zero(jnp.maximum(excess, 0))

    def _skewness_and_kurtosis(self) -> Standardized:
        skewness, kurtosis = of_gumbel(-1 / self.concentration).skewness_and_kurtosis()
        return -skewness, kurtosis

    def _mode(self) -> Floats:
        is_peaked = self.concentration > 1
        return jnp.where(
            is_peaked, self._at_hazard(jnp.where(is_peaked, 1 - 1 / self.concentration, 1)), 0
        )

    def _entropy(self) -> Floats:
        spread = np.euler_gamma * (1 - 1 / self.concentration) + 1
        return spread + jnp.log(self.scale) - jnp.log(self.concentration)

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(scale=self.scale * factor)


@register_kl(Weibull, Weibull)
def _kl(p: Weibull, q: Weibull) -> Floats:
    """Minus the log of a Weibull variable is a Gumbel one."""
    shift = q.concentration * log_ratio(q.scale, p.scale)
    return between_gumbels(shift, divide(q.concentration, p.concentration))
