"""The log-uniform distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal import constraints
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import forward_differentiable
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats, log_or_minus_inf
from vernal.special.logs import Tails, both_tails, smaller_side
from vernal.special.near_zero import log_sinh_over_x
from vernal.special.partials import derivative
from vernal.special.ratios import log_ratio


class LogUniform(Distribution):
    """A distribution whose log is uniform: a common prior for a scale or a learning rate.

    p(x) = 1 / (x log(high / low)). SciPy: `loguniform(low, high)`.

    Args:
        low: The lower bound, above 0.
        high: The upper bound, above `low`.

    >>> round(float(dist.LogUniform(1.0, 100.0).median()), 4)
    10.0
    """

    low: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    high: Parameter[Float[Array, "*#batch"]] = parameter(constraints.greater_than("low"))
    _kept_from_template = ("low", "high")  # A gradient step would move them past a target.

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)

    def _span(self) -> Floats:
        return log_ratio(self.high, self.low)

    @forward_differentiable
    def _log_prob(self, x: Floats) -> Floats:
        return -jnp.log(x) - jnp.log(self._span())

    def _log_tails(self, x: Floats) -> Tails:
        below, above = log_ratio(x, self.low), log_ratio(self.high, x)
        share = jnp.where(below < above, below, above) / self._span()
        return both_tails(log_or_minus_inf(share), below < above)

    def _inwards(self, q: Floats, start: Floats, end: Floats, span: Floats) -> Floats:
        """The point a share `q` of the way, measured from the nearer bound."""
        step = smaller_side(q) * jnp.where(q > 0.5, -span, span)
        return jnp.where(q > 0.5, end, start) * jnp.exp(step)

    def _icdf(self, q: Floats) -> Floats:
        return self._inwards(q, self.low, self.high, self._span())

    def _isf(self, q: Floats) -> Floats:
        return self._inwards(q, self.high, self.low, -self._span())

    def _mean(self) -> Floats:
        return (self.high - self.low) / self._span()

    def _stddev(self) -> Floats:
        """The squared ratio to the mean is h coth(h) - 1, for half the span h."""
        half = self._span() / 2
        return self._mean() * jnp.sqrt(half * derivative(log_sinh_over_x)(half))

    def _mode(self) -> Floats:
        return self.low

    def _entropy(self) -> Floats:
        return (jnp.log(self.low) + jnp.log(self.high)) / 2 + jnp.log(self._span())


@register_kl(LogUniform, LogUniform)
def _kl(p: LogUniform, q: LogUniform) -> Floats:
    is_covered = (q.low <= p.low) & (p.high <= q.high)
    return jnp.where(is_covered, log_ratio(q._span(), p._span()), jnp.inf)
