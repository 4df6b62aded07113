"""The discrete uniform distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray, Real

from vernal import constraints, random
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats
from vernal.special.logs import Tails, both_tails, on_step
from vernal.special.ratios import log_ratio

_LARGEST = 2**31 - 1


class DiscreteUniform(Distribution):
    """The uniform distribution over the integers from `low` to `high`, both included.

    SciPy: `randint(low, high + 1)`.

    Args:
        low: The lowest value.
        high: The highest value, at least `low`.

    >>> float(dist.DiscreteUniform(1, 6).mean())
    3.5
    """

    low: Parameter[Real[Array, "*#batch"]] = parameter(
        constraints.integer_interval(-_LARGEST, _LARGEST), default=0
    )
    high: Parameter[Real[Array, "*#batch"]] = parameter(
        constraints.integer_interval("low", _LARGEST), default=1
    )

    @property
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(self.low, self.high)

    def _first(self) -> Floats:
        return self.low.astype(self._float_type)

    def _whole_count(self) -> Array:
        """From integers, since large bounds may round to one float. It fits if it is unsigned."""
        low, high = (bound.astype(jnp.int32).astype(jnp.uint32) for bound in (self.low, self.high))
        return high - low + 1

    def _count(self) -> Floats:
        return self._whole_count().astype(self._float_type)

    def _log_prob(self, x: Floats) -> Floats:
        return -jnp.log(self._count())

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Int[Array, "..."]:
        return self.low.astype(jnp.int32) + random.below(key, self._whole_count(), shape)

    def _cdf(self, x: Floats) -> Floats:
        return (x - self._first() + 1) / self._count()

    def _sf(self, x: Floats) -> Floats:
        return (self.high.astype(x.dtype) - x) / self._count()

    def _log_tails(self, x: Floats) -> Tails:
        below, above = self._cdf(x), self._sf(x)
        return both_tails(jnp.log(jnp.minimum(below, above)), below < above)

    def _icdf(self, q: Floats) -> Floats:
        return self._first() + (jnp.ceil(on_step(q, -1) * self._count()) - 1)

    def _isf(self, q: Floats) -> Floats:
        above = jnp.minimum(jnp.floor(on_step(q, 1) * self._count()), self._count() - 1)
        return self.high.astype(q.dtype) - above

    def _mean(self) -> Floats:
        return self._first() + (self._count() - 1) / 2

    def _variance(self) -> Floats:
        return (self._count() - 1) * (self._count() + 1) / 12

    def _skewness_and_kurtosis(self) -> Standardized:
        return 0 / self._variance(), -1.2 - 0.2 / self._variance()

    def _mode(self) -> Array:
        """Every value is a mode; this is the lowest."""
        return self.low

    def _entropy(self) -> Floats:
        return jnp.log(self._count())


@register_kl(DiscreteUniform, DiscreteUniform)
def _kl(p: DiscreteUniform, q: DiscreteUniform) -> Floats:
    is_covered = (q.low <= p.low) & (p.high <= q.high)
    return jnp.where(is_covered, log_ratio(q._count(), p._count()), jnp.inf)
