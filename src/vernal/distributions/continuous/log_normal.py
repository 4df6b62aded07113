"""The log-normal distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints
from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.distributions.continuous.location_scale import standardized
from vernal.distributions.continuous.normal import Normal
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.divergences import between_normals
from vernal.special.elementary import HALF_LOG_2PI, Floats, sqrt_or_zero
from vernal.special.exponentials import lognormal_kurtosis
from vernal.special.logs import Positive, Tails
from vernal.special.partials import Sloped, with_partials


@with_partials
def _log_prob(loc: Floats, scale: Floats, x: Floats) -> Sloped:
    safe = jnp.where(x == 0, 1, x)
    log_x = jnp.log(safe)
    z, inverse, log_scale = standardized(log_x - loc, scale, jnp.log(scale))
    value = -0.5 * z * z - (log_scale + HALF_LOG_2PI) - log_x
    partials = (
        lambda: z * inverse,
        lambda: z * (z * inverse) - inverse,
        lambda: -(z * inverse + 1) / safe,
    )
    return Sloped(jnp.where(x == 0, -jnp.inf, value), partials)


class LogNormal(Distribution):
    """The distribution of exp(Y), for Y ~ Normal(loc, scale). SciPy: `lognorm(scale, 0, exp(loc))`.

    Args:
        loc: The mean of the log.
        scale: The standard deviation of the log, above 0.

    >>> float(dist.LogNormal(0.0, 2.0).median())
    1.0
    """

    loc: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real, default=0.0)
    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive, default=1.0)
    support = constraints.nonnegative

    def _of_logs(self) -> Normal:
        return Normal(self.loc, self.scale)

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(self.loc, self.scale, x)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        log_x, log_prob = self._of_logs()._sample_and_log_prob(key, shape)
        return Positive.from_log(log_x).value, log_prob - log_x

    def _cdf(self, x: Floats) -> Floats:
        return self._of_logs()._cdf(jnp.log(x))

    def _sf(self, x: Floats) -> Floats:
        return self._of_logs()._sf(jnp.log(x))

    def _log_tails(self, x: Floats) -> Tails:
        return self._of_logs()._log_tails(jnp.log(x))

    def _icdf(self, q: Floats) -> Floats:
        return jnp.exp(self._of_logs()._icdf(q))

    def _isf(self, q: Floats) -> Floats:
        return jnp.exp(self._of_logs()._isf(q))

    def _mean(self) -> Floats:
        return jnp.exp(self.loc + self.scale**2 / 2)

    def _stddev(self) -> Floats:
        return jnp.exp(self.loc + self.scale**2) * sqrt_or_zero(-jnp.expm1(-(self.scale**2)))

    def _skewness_and_kurtosis(self) -> Standardized:
        variance = jnp.expm1(self.scale**2)
        return (variance + 3) * jnp.sqrt(variance), lognormal_kurtosis(variance)

    def _mode(self) -> Floats:
        return jnp.exp(self.loc - self.scale**2)

    def _entropy(self) -> Floats:
        return self._of_logs()._entropy() + self.loc

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(loc=self.loc + jnp.log(factor))


@register_kl(LogNormal, LogNormal)
def _kl(p: LogNormal, q: LogNormal) -> Floats:
    return between_normals(p.loc - q.loc, p.scale, q.scale)
