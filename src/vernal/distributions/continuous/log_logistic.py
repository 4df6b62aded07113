"""The log-logistic distribution."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.distributions.continuous.logistic import Logistic
from vernal.distributions.hooks import Standardized
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats, is_lost, log1p
from vernal.special.exponentials import of_logistic
from vernal.special.logs import Positive, Tails, smaller_side


class LogLogistic(Distribution):
    """The distribution of exp(Y), for Y ~ Logistic(loc, scale): a common model of survival times.

    The mean is infinite for scale >= 1, and the variance is infinite for scale >= 1/2.
    SciPy: `fisk(1 / scale, 0, exp(loc))`.

    Args:
        loc: The log of the median.
        scale: The scale of the log, above 0.

    >>> round(float(dist.LogLogistic(0.0, 1.0).cdf(3.0)), 4)
    0.75
    """

    loc: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real, default=0.0)
    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive, default=1.0)
    support = constraints.nonnegative

    def _of_logs(self) -> Logistic:
        return Logistic(self.loc, self.scale)

    def _log_prob(self, x: Floats) -> Floats:
        log_x = jnp.log(jnp.where(is_lost(x), 1, x))
        at_zero = jnp.where(
            self.scale == 1, -self.loc, jnp.where(self.scale > 1, jnp.inf, -jnp.inf)
        )
        return jnp.where(is_lost(x), at_zero, self._of_logs()._log_prob(log_x) - log_x)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        log_x = self.loc + self.scale * random.logistic(key, shape, self.loc.dtype)
        return Positive.from_log(log_x).value, self._of_logs()._log_prob(log_x) - log_x

    def _log_tails(self, x: Floats) -> Tails:
        return self._of_logs()._log_tails(jnp.log(x))

    def _icdf(self, q: Floats) -> Floats:
        return jnp.exp(self._of_logs()._icdf(q))

    def _isf(self, q: Floats) -> Floats:
        return jnp.exp(self._of_logs()._isf(q))

    def _finite_mean(self) -> Floats:
        scale = jnp.where(self.scale < 1, self.scale, 0.5)
        return jnp.exp(self.loc) * (math.pi * scale / jnp.sin(math.pi * smaller_side(scale)))

    def _mean(self) -> Floats:
        return jnp.where(self.scale < 1, self._finite_mean(), jnp.inf)

    def _stddev(self) -> Floats:
        return of_logistic(self.scale).stddev(self._finite_mean() * self.scale)

    def _skewness_and_kurtosis(self) -> Standardized:
        return of_logistic(self.scale).skewness_and_kurtosis()

    def _spread(self) -> Floats:
        return jnp.exp(self.loc) * self.scale

    def _mode(self) -> Floats:
        scale = jnp.where(self.scale < 1, self.scale, 0)
        peak = jnp.exp(self.loc + scale * (log1p(-scale) - log1p(scale)))
        return jnp.where(self.scale < 1, peak, 0)

    def _entropy(self) -> Floats:
        return self._of_logs()._entropy() + self.loc

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(loc=self.loc + jnp.log(factor))
