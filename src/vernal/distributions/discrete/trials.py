"""What families that count the successes in a number of trials have in common."""

import abc
import dataclasses
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp

from vernal import constraints
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized
from vernal.special.elementary import Floats
from vernal.special.sums import expectation


class Trials(Distribution):
    """A subclass declares `total_count`."""

    if TYPE_CHECKING:
        total_count: Any = dataclasses.field(init=False)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.total_count)

    def _trials(self) -> Floats:
        return self.total_count.astype(self._float_type)

    @abc.abstractmethod
    def _log_mass(self, successes: Floats, failures: Floats) -> Floats:
        """Smooth between the whole numbers too."""

    def _log_prob(self, x: Floats) -> Floats:
        return self._log_mass(x, self._trials() - x)

    def _expectation(self, function: Any) -> Floats:
        """The mean of `function(k, log_mass)`, whose arguments have a first axis of counts."""
        return expectation(function, self._log_mass, self._mean(), self._trials())

    def _entropy(self) -> Floats:
        return self._expectation(lambda k, log_mass: -log_mass)


def kl_by_summing(p: Any, q: Any, largest: Any, is_wanted: Any = True) -> Floats:
    """The mean log ratio, for counts up to `largest`, which is the most that q allows."""

    def log_ratio(k: Floats, log_mass: Floats) -> Floats:
        return log_mass - jnp.where(is_wanted, q._log_prob(jnp.minimum(k, largest)), 0)

    return p.expand(jnp.broadcast_shapes(p.batch_shape, q.batch_shape))._expectation(log_ratio)


def urn_skewness_and_kurtosis(a: Floats, b: Floats, n: Floats, variance: Floats) -> Standardized:
    """Of n draws from Pólya's urn. With negative a and b, the draws are without replacement."""
    total = a + b
    p, q = a / total, b / total
    # One draw, or all but one, is a Bernoulli trial, for which these quotients may be 0 / 0.
    is_one = (n == 1) | (total + n == -1)
    two, three = (jnp.where(is_one, 1, total + k) for k in (2, 3))
    lean = jnp.where(is_one, jnp.where(n == 1, 1, -1), (total + 2 * n) / two)
    pairs = n * (total + n) / (two * three)
    rest = (total * (total - 1) - 6 * p * q * total**2) / (two * three)
    rest += 6 * pairs * (1 - p * q * (5 * total + 6) / (total + 1))
    return (q - p) * lean / jnp.sqrt(variance), jnp.where(is_one, 1 - 6 * p * q, rest) / variance
