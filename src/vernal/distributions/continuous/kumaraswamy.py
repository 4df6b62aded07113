"""The Kumaraswamy distribution."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import (
    Floats,
    divide,
    is_lost,
    log1mexp,
    log1p,
    polynomial,
    select,
    sqrt_or_zero,
)
from vernal.special.gamma import log_rising
from vernal.special.logs import Positive, Tails, hazard_tails
from vernal.special.near_zero import zeta
from vernal.special.partials import Sloped, derivative, with_partials


@with_partials
def _log_prob(a: Floats, b: Floats, x: Floats) -> Sloped:
    is_inner = ~is_lost(x) & (x < 1)
    log_x = jnp.log(jnp.where(is_inner, x, 0.5))
    power, rest = jnp.exp(a * log_x), -jnp.expm1(a * log_x)
    # The log of 1 - power, with the rounding of the difference put back.
    log_rest = jnp.log(rest) + jnp.where(power < 0.5, (1 - rest) - power, 0) / rest
    exponent = jnp.where(x < 1, a, b)
    edge = jnp.where(exponent == 1, 0, jnp.where(exponent < 1, jnp.inf, -jnp.inf))
    value = jnp.where(is_inner, (a - 1) * log_x + (b - 1) * log_rest, edge)
    partials = (
        lambda: 1 / a + jnp.where(is_inner, log_x * (1 - (b - 1) * power / rest), 0),
        lambda: 1 / b + jnp.where(is_inner, log_rest, 0),
        lambda: (a - 1 - (b - 1) * a * power / rest) / jnp.where(is_inner, x, jnp.inf),
    )
    return Sloped(value + (jnp.log(a) + jnp.log(b)), partials)


class Kumaraswamy(Distribution):
    """The Kumaraswamy distribution, which is like a `Beta` with a closed-form CDF and quantiles.

    sf(x) = (1 - x^concentration1)^concentration0. The mode is NaN where it is not unique.

    Args:
        concentration1: Above 0. Larger values move the mass towards 1.
        concentration0: Above 0. Larger values move the mass towards 0.

    >>> round(float(dist.Kumaraswamy(2.0, 1.0).cdf(0.5)), 4)
    0.25
    """

    concentration1: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    concentration0: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    support = constraints.unit_interval

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(self.concentration1, self.concentration0, x)

    def _log_tails(self, x: Floats) -> Tails:
        log_power = self.concentration1 * jnp.log(x)
        # The log of the hazard is read only where it is tiny, and there it is the power.
        return hazard_tails(Positive(-log1mexp(log_power), log_power).times(self.concentration0))

    def _logs_at(self, hazard: Floats) -> tuple[Floats, Floats]:
        """The logs of x, and of 1 - x^concentration1."""
        own = Positive.of(hazard).times(1 / self.concentration0)
        log_power, log_rest = hazard_tails(own)
        return divide(log_power, self.concentration1), log_rest

    def _icdf(self, q: Floats) -> Floats:
        return jnp.exp(self._logs_at(-log1p(-q))[0])

    def _isf(self, q: Floats) -> Floats:
        return jnp.exp(self._logs_at(-jnp.log(q))[0])

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        a, b = self.concentration1, self.concentration0
        log_x, log_rest = self._logs_at(random.exponential(key, shape, a.dtype))
        return jnp.exp(log_x), (a - 1) * log_x + (b - 1) * log_rest + jnp.log(a) + jnp.log(b)

    def _log_moment(self, order: int) -> Floats:
        one, step, b = (
            jnp.ones((), self._float_type),
            order / self.concentration1,
            self.concentration0,
        )
        small, large = select(step < b, (step, b), (b, step))  # It is symmetric in them.
        return log_rising(one, small) - log_rising(1 + large, small)

    def _mean(self) -> Floats:
        return jnp.exp(self._log_moment(1))

    def _stddev(self) -> Floats:
        share = -jnp.expm1(2 * self._log_moment(1) - self._log_moment(2))
        return jnp.exp(self._log_moment(2) / 2) * sqrt_or_zero(jnp.maximum(share, 0))

    def _mode(self) -> Floats:
        a, b = self.concentration1, self.concentration0
        is_peaked = (a > 1) & (b > 1)
        ratio = jnp.where(is_peaked, a - 1, 1) / jnp.where(is_peaked, a * b - 1, 1)
        is_single = (a >= 1) | (b >= 1)
        end = jnp.where(is_single & (a != b), 1.0 * (a > b), jnp.nan)
        return jnp.where(is_peaked, ratio ** (1 / a), end)

    def _entropy(self) -> Floats:
        a, b = self.concentration1, self.concentration0
        harmonic = derivative(lambda b: log_rising(jnp.ones_like(b), b))(b) + np.euler_gamma
        harmonic = jnp.where(
            b < 0.1, b * polynomial([zeta(n) for n in range(2, 18)], -jnp.minimum(b, 0.1)), harmonic
        )
        return 1 - 1 / b + (1 - 1 / a) * harmonic - jnp.log(a) - jnp.log(b)
