"""The beta-binomial distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, Real

from vernal import constraints, random
from vernal.core.batched import Shape
from vernal.distributions.continuous.beta import Beta
from vernal.distributions.discrete.trials import Trials, kl_by_summing, urn_skewness_and_kurtosis
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import LOG_2, Floats, log_or_minus_inf
from vernal.special.logs import Tails, both_tails
from vernal.special.rows import log_sum_exp
from vernal.special.saddle import log_beta_binomial_mass
from vernal.special.sums import summation_rule


class BetaBinomial(Trials):
    """The beta-binomial distribution, which models overdispersed counts of successes.

    The trials share one probability of success, which is drawn from a `Beta`, so the variance is
    higher than that of a `Binomial` with the same mean. SciPy: `betabinom(n, a, b)`.

    Args:
        concentration1: SciPy's a, above 0. Larger values favour successes.
        concentration0: SciPy's b, above 0. Larger values favour failures.
        total_count: The number of trials.

    >>> print(dist.BetaBinomial(1.0, 1.0, 3).prob([0, 1, 2, 3]).round(4))
    [0.25 0.25 0.25 0.25]
    """

    concentration1: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    concentration0: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    total_count: Parameter[Real[Array, "*#batch"]] = parameter(
        constraints.nonnegative_integer, default=1
    )

    def _success(self) -> Beta:
        return Beta(self.concentration1, self.concentration0)

    def _log_mass(self, successes: Floats, failures: Floats) -> Floats:
        a, b = self.concentration1, self.concentration0
        return log_beta_binomial_mass(a, b, successes, failures, self._trials())

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Int[Array, "..."]:
        a, b = self.concentration1, self.concentration0
        return random.beta_binomial(key, self.total_count, a, b, shape)

    def _log_tails(self, x: Floats) -> Tails:
        """Both tails are summed. The one away from the mean is accurate; if large, both are."""
        shape = jnp.broadcast_shapes(x.shape, self.batch_shape)
        x, rest = (jnp.broadcast_to(a, shape) for a in (x, jnp.maximum(self._trials() - x, 1)))
        starts, ends = jnp.stack([jnp.zeros_like(x), x + 1]), jnp.stack([rest, jnp.zeros_like(x)])
        from_start, to_end, weights = summation_rule(jnp.stack([x, rest - 1]))
        logs = self._log_mass(starts + from_start, ends + to_end) + log_or_minus_inf(weights)
        below, above = log_sum_exp(jnp.moveaxis(logs, 0, -1))
        is_short = x + 0.5 < self._mean()
        is_lower = is_short != (jnp.where(is_short, below, above) > -LOG_2)
        return both_tails(jnp.minimum(jnp.where(is_lower, below, above), 0), is_lower)

    def _mean(self) -> Floats:
        return self._trials() * self._success()._mean()

    def _variance(self) -> Floats:
        n = self._trials()
        return n * (self.concentration1 + self.concentration0 + n) * self._success()._variance()

    def _skewness_and_kurtosis(self) -> Standardized:
        a, b, n = self.concentration1, self.concentration0, self._trials()
        return urn_skewness_and_kurtosis(a, b, n, self._variance())

    def _mode(self) -> Floats:
        """The mass rises while k (a + b - 2) < (n + 1) (a - 1); with no inner mode, an end."""
        a, b, n = self.concentration1, self.concentration0, self._trials()
        is_peaked = a + b > 2
        peak = jnp.floor((n + 1) * (a - 1) / jnp.where(is_peaked, a + b - 2, 1))
        return jnp.where(is_peaked, jnp.clip(peak, 0, n), jnp.where(a > b, n, 0))


@register_kl(BetaBinomial, BetaBinomial)
def _kl(p: BetaBinomial, q: BetaBinomial) -> Floats:
    return jnp.where(p._trials() > q._trials(), jnp.inf, kl_by_summing(p, q, q._trials()))
