"""Families as a user would write them, and small arrays that many tests share."""

import jax
import jax.numpy as jnp
import numpy as np

from vernal import constraints
from vernal import distributions as dist
from vernal.testing.conformance.compiling import quick_jit


def run(function, *args):
    """Compile many cases as one program, with `args` traced, and return NumPy arrays."""
    return jax.tree.map(np.asarray, quick_jit(lambda *a: function(*a))(*args))


class Exponential(dist.Distribution):
    """Has one tail function, and so needs the defaults for the rest."""

    rate: jax.Array = dist.parameter(constraints.positive)
    support = constraints.nonnegative

    def _log_prob(self, x):
        return jnp.log(self.rate) - self.rate * x

    def _log_sf(self, x):
        return -self.rate * x

    def _mean(self):
        return 1 / self.rate

    def _variance(self):
        return self.rate**-2


class Uniform(dist.Distribution):
    """Has a constraint and a support that depend on parameters."""

    low: jax.Array = dist.parameter(constraints.real)
    high: jax.Array = dist.parameter(constraints.greater_than("low"))

    @property
    def support(self):
        return constraints.interval(self.low, self.high)

    def _log_prob(self, x):
        return -jnp.log(self.high - self.low)

    def _cdf(self, x):
        return (x - self.low) / (self.high - self.low)

    def _icdf(self, q):
        return self.low + q * (self.high - self.low)

    def _mean(self):
        return (self.low + self.high) / 2

    def _stddev(self):
        return (self.high - self.low) / 12**0.5


class Geometric(dist.Distribution):
    """Is discrete and unbounded."""

    probs: jax.Array = dist.parameter(constraints.unit_interval)
    support = constraints.nonnegative_integer

    def _log_prob(self, x):
        return jnp.log(self.probs) + x * jnp.log1p(-self.probs)

    def _log_sf(self, x):
        return (x + 1) * jnp.log1p(-self.probs)

    def _mean(self):
        return 1 / self.probs - 1

    def _variance(self):
        return self._mean() / self.probs


class Binomial(dist.Distribution):
    """Has an integer parameter, and nothing but a mass function."""

    total_count: jax.Array = dist.parameter(constraints.nonnegative_integer)
    probs: jax.Array = dist.parameter(constraints.unit_interval)

    @property
    def support(self):
        return constraints.integer_interval(0, self.total_count)

    def _log_prob(self, x):
        return jax.scipy.stats.binom.logpmf(x, self.total_count, self.probs)


PAIR = np.array([0.5, -1.0])
TRIPLE = np.array([1.0, -0.5, 0.25])
TABLE = np.array([[1.0, -1.0, 0.5], [0.0, 2.0, -2.0]])
ROOT = np.array([[1.0, 0.0, 0.0], [0.5, 2.0, 0.0], [-0.75, 0.25, 0.5]])
MATRIX = ROOT @ ROOT.T
