"""The distribution of a constant."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints
from vernal.core.batched import Shape
from vernal.distributions.averaging import Rule, point_mass, shape_of
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats
from vernal.special.logs import Tails


class Delta(Distribution):
    """A point mass, for a value that is certain.

    Args:
        v: The value, any real number. Draws are differentiable in it.

    >>> print(dist.Delta(2.5).log_prob([2.5, 3.0]))
    [  0. -inf]
    """

    v: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real, default=0.0)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.v, self.v)

    def _point_masses(self) -> tuple[Floats]:
        return (self.v,)

    def _atom_count(self, x: Floats) -> int:
        return 1

    def _log_prob(self, x: Floats) -> Floats:
        return jnp.zeros_like(x)

    def _log_tails(self, x: Floats) -> Tails:
        return jnp.zeros_like(x), jnp.full_like(x, -jnp.inf)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return jnp.broadcast_to(self.v, shape)

    def _icdf(self, q: Floats) -> Floats:
        return self.v + jnp.zeros_like(q)

    def _isf(self, q: Floats) -> Floats:
        return self._icdf(q)

    def _mean(self) -> Floats:
        return self.v

    def _mode(self) -> Floats:
        return self.v

    def _stddev(self) -> Floats:
        return jnp.zeros_like(self.v)

    def _skewness_and_kurtosis(self) -> Standardized:
        return jnp.nan, jnp.nan

    def _entropy(self) -> Floats:
        return jnp.zeros_like(self.v)

    def _quadrature(self, low: Any, high: Any) -> Rule:
        rule = point_mass(self.v, jnp.zeros_like(self.v))
        return rule.full(shape_of(self, low, high)).between(low, high)


@register_kl(Delta, Delta)
def _kl(p: Delta, q: Delta) -> Floats:
    return jnp.where(p.v == q.v, 0.0, jnp.inf)
