"""The hypergeometric distribution."""

from typing import Any

import jax.numpy as jnp
from jax.lax import stop_gradient
from jaxtyping import Array, Int, PRNGKeyArray, Real

from vernal import constraints, random
from vernal.core.batched import Shape
from vernal.distributions.computed_support import ComputedSupport
from vernal.distributions.discrete.trials import kl_by_summing, urn_skewness_and_kurtosis
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats, log_or_minus_inf, select
from vernal.special.logs import Tails, both_tails
from vernal.special.rows import log_sum_exp
from vernal.special.sums import expectation, summation_rule
from vernal.special.urn import Urn


class Hypergeometric(ComputedSupport):
    """The hypergeometric distribution, of the number of successes in draws without replacement.

    It underlies Fisher's exact test. SciPy: `hypergeom(population, successes, total_count)`.

    Args:
        population: The number of items.
        successes: How many of them count as a success.
        total_count: How many are drawn.

    >>> round(float(dist.Hypergeometric(52, 4, 2).prob(2)), 5)
    0.00452
    """

    population: Parameter[Real[Array, "*#batch"]] = parameter(
        constraints.integer_interval(0, 2**31 - 1)
    )
    successes: Parameter[Real[Array, "*#batch"]] = parameter(
        constraints.integer_interval(0, "population")
    )
    total_count: Parameter[Real[Array, "*#batch"]] = parameter(
        constraints.integer_interval(0, "population")
    )

    def _urn(self) -> Urn:
        return Urn.of(self.population, self.successes, self.total_count, self._float_type)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(*self._urn().bounds())

    @property
    def _is_discrete(self) -> bool:
        return True

    def _log_prob(self, x: Floats) -> Floats:
        urn, whole = self._urn(), jnp.round(x)
        log_mass = urn.log_weight(whole.astype(jnp.int32), stop_gradient(x - whole))
        return jnp.where(jnp.equal(*urn.bounds()), 0, log_mass + urn.log_constant())

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Int[Array, "..."]:
        return random.hypergeometric(key, self._urn(), shape)

    def _log_tails(self, x: Floats) -> Tails:
        """The tail that leads away from the mean is summed."""
        urn = self._urn()
        is_lower, (low, high) = x + 0.5 < urn.mean(), urn.bounds()
        start = jnp.where(is_lower, x, x + 1).astype(jnp.int32)
        side, end = select(is_lower, (-1, low), (1, high))
        distance, _, weights = summation_rule(jnp.maximum(side * (end - start), 0).astype(x.dtype))
        whole = jnp.round(distance)
        counts = jnp.clip(start + side * whole.astype(jnp.int32), low, high)
        logs = urn.log_weight(counts, side * (distance - whole)) + log_or_minus_inf(weights)
        log_tail = log_sum_exp(jnp.moveaxis(logs, 0, -1)) + urn.log_constant()
        return both_tails(jnp.minimum(log_tail, 0), is_lower)

    def _mean(self) -> Floats:
        return self._urn().mean()

    def _variance(self) -> Floats:
        return self._urn().variance()

    def _skewness_and_kurtosis(self) -> Standardized:
        counts = self.successes, self.population - self.successes, self.total_count
        good, bad, taken = (count.astype(self._float_type) for count in counts)
        return urn_skewness_and_kurtosis(-good, -bad, taken, self._variance())

    def _mode(self) -> Array:
        return self._urn().mode()

    def _expectation(self, function: Any) -> Floats:
        low, high = (bound.astype(self._float_type) for bound in self._urn().bounds())
        return expectation(
            lambda k, log_mass: function(low + k, log_mass),
            lambda k, _: self._log_prob(low + k),
            jnp.maximum(self._mean() - low, 0),
            high - low,
        )

    def _entropy(self) -> Floats:
        return self._expectation(lambda k, log_mass: -log_mass)


@register_kl(Hypergeometric, Hypergeometric)
def _kl(p: Hypergeometric, q: Hypergeometric) -> Floats:
    (low, high), (other_low, other_high) = p.support.bounds, q.support.bounds
    is_covered = (other_low <= low) & (high <= other_high)
    return jnp.where(is_covered, kl_by_summing(p, q, other_high, is_covered), jnp.inf)
