"""A distribution whose values are rounded up to whole numbers."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient
from jaxtyping import Array, Int, PRNGKeyArray

from vernal import constraints
from vernal.core.batched import Shape
from vernal.distributions.compound.bounded import Coarsened
from vernal.special.bounded import just_above
from vernal.special.elementary import Floats, clip
from vernal.special.logs import on_step

_TOO_LARGE = int(np.iinfo(np.int32).min)  # Marks a draw, where -1 is a value like any other.


class Quantized(Coarsened):
    """A distribution rounded up to integers: that of `clip(ceil(X), low, high)`, X ~ `base`.

    The probability of k is that of k - 1 < X <= k, and each bound also gets all the probability
    beyond it. To round to the nearest whole number, shift the base down by 1/2.

    Args:
        base: A scalar distribution that has a CDF.
        low: The lowest value, a whole number or -inf.
        high: The highest value, a whole number or inf.

    >>> print(dist.Quantized(dist.Uniform(0.0, 4.0), high=2).prob([1, 2]).round(4))
    [0.25 0.75]
    """

    __init__ = Coarsened.__init__

    @property
    def _is_discrete(self) -> bool:
        return True

    @property
    def reparameterized(self) -> bool:
        return False

    @property
    def support(self) -> constraints.Constraint:
        first, last = (jnp.asarray(end, self.low.dtype) for end in self.base.support.bounds)
        first = jnp.ceil(first) if self.base._has_atoms else jnp.floor(first) + 1
        return constraints.integer_interval(self._clip(first), self._clip(jnp.ceil(last)))

    def _wrapped(self) -> tuple[()]:
        return ()

    def _atom_count(self, x: Floats) -> int:
        return 1

    def _log_prob(self, x: Floats) -> Floats:
        return self._log_from(x, x)

    def _log_prob_at_nodes(self, x: Floats) -> Floats:
        return self._log_prob(x)

    def _log_from(self, first: Floats, last: Floats) -> Floats:
        """The log probability of the values from `first` to `last`, which are within the bounds."""
        start = just_above(first - 1) if self.base._has_atoms else first - 1
        start = jnp.where(first <= self.low, -jnp.inf, start)
        return self.base._log_between(start, jnp.where(last >= self.high, jnp.inf, last))

    def _log_between(self, low: Floats, high: Floats) -> Floats:
        first, last = jnp.maximum(jnp.ceil(low), self.low), jnp.minimum(jnp.floor(high), self.high)
        return jnp.where(first > last, -jnp.inf, self._log_from(first, last))

    def _rounded(self, x: Floats) -> Floats:
        return stop_gradient(clip(jnp.ceil(x), *self.support.bounds))

    def _is_too_large(self, draws: Array) -> Any:
        return draws == _TOO_LARGE

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Int[Array, "..."]:
        x = self.base._inside(self.base._hooks._sample(key, shape))
        if (is_too_large := self.base._is_too_large(x)) is not None:
            x = jnp.where(is_too_large, jnp.inf, x)
        x = self._rounded(x)
        return jnp.where(abs(x) < 2.0**31, x.astype(jnp.int32), _TOO_LARGE)

    def _icdf(self, q: Floats) -> Floats:
        return self._rounded(self.base._hooks._icdf(on_step(q, -1)))

    def _isf(self, q: Floats) -> Floats:
        return self._rounded(self.base._hooks._isf(on_step(q, 1)))

    def _extremes(self) -> tuple[Any, Any]:
        return self.support.bounds
