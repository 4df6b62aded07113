"""The inverse Gaussian distribution."""

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import normal
from vernal.special.elementary import (
    HALF_LOG_2PI,
    Floats,
    divide,
    expm1_minus_x,
    hypot,
    is_lost,
    log_or_minus_inf,
)
from vernal.special.exponential_integral import scaled_exp1
from vernal.special.hoisting import hoisted
from vernal.special.logs import Tails, both_tails
from vernal.special.partials import Sloped, with_partials
from vernal.special.ratios import log_ratio
from vernal.special.roots import on_level

_MIDDLE = -0.5  # On either side of this distance, the tail beyond is under 0.7.


@with_partials
def _log_prob(loc: Floats, concentration: Floats, x: Floats) -> Sloped:
    safe = jnp.where(is_lost(x), loc, x)
    inverse, constant = hoisted(x, 1 / loc, jnp.log(concentration) / 2 - HALF_LOG_2PI)
    gap = (safe - loc) * inverse
    pull = concentration * (gap / safe)
    value = constant - 1.5 * jnp.log(safe) - pull * gap / 2
    partials = (
        lambda: concentration * inverse * gap * inverse,
        lambda: (1 - pull * gap) / (2 * concentration),
        lambda: -(1.5 + pull * (gap + 2) / 2) / safe,
    )
    return Sloped(jnp.where(is_lost(x), -jnp.inf, value), partials)


class InverseGaussian(Distribution):
    """The inverse Gaussian, or Wald, distribution, of the first passage time of a drifting walk.

    p(x) ∝ x^(-3/2) exp(-concentration (x - loc)^2 / (2 loc^2 x)).
    SciPy: `invgauss(loc / concentration, 0, concentration)`.

    Args:
        loc: The mean, above 0.
        concentration: The shape, above 0. The variance is loc^3 / concentration.

    >>> float(dist.InverseGaussian(4.0, 16.0).variance())
    4.0
    """

    loc: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    concentration: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    support = constraints.nonnegative

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(self.loc, self.concentration, x)

    def _log_tails(self, x: Floats) -> Tails:
        """Each is a normal density times a sum or a difference of two Mills ratios."""
        root = jnp.sqrt(self.concentration) / jnp.sqrt(x)
        z, step = root * divide(x - self.loc, self.loc), 2 * root
        is_lower = z < _MIDDLE
        second = normal.mills_ratio(z + step)
        lower = normal.mills_ratio(jnp.where(is_lower, -z, 0)) + second
        start = jnp.where(is_lower, 0, z)
        is_short = step < jnp.maximum(start, 0) + 2  # The difference would cancel.
        short = normal.tail_integral(start, lambda t: -jnp.expm1(-step[..., None] * t))
        first = normal.tail_integral(start, jnp.ones_like)
        ratio = jnp.where(is_lower, lower, jnp.where(is_short, short, first - second))
        return both_tails(log_or_minus_inf(ratio) - z / 2 * z - HALF_LOG_2PI, is_lower)

    def _at_distance(self, z: Floats) -> Floats:
        """The x with (x - loc) sqrt(concentration / x) / loc = z."""
        half = abs(z) * jnp.sqrt(self.loc / self.concentration) / 2
        growth = (half + hypot(half, 1)) ** 2
        return jnp.where(z > 0, self.loc * growth, self.loc / growth)

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        return self._at_distance(-ndtri(q) if upper else ndtri(q))

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        """One of the two roots for a normal draw, by Michael, Schucany and Haas (1976)."""
        first, second = jax.random.split(key)
        size = abs(random.normal(first, shape, self.loc.dtype))
        ratio = self._at_distance(-size) / self.loc
        is_upper = random.bernoulli(second, ratio / (1 + ratio), 1 / (1 + ratio), shape) == 1
        x = self._inside(jnp.where(is_upper, self.loc / ratio, self.loc * ratio))
        return on_level(lambda x: jnp.subtract(*self._log_tails(x)), x)

    def _mean(self) -> Floats:
        return self.loc

    def _stddev(self) -> Floats:
        return self.loc * jnp.sqrt(self.loc / self.concentration)

    def _skewness_and_kurtosis(self) -> Standardized:
        ratio = self.loc / self.concentration
        return 3 * jnp.sqrt(ratio), 15 * ratio

    def _mode(self) -> Floats:
        ratio = 1.5 * self.loc / self.concentration
        return self.loc / (hypot(ratio, 1) + ratio)

    def _entropy(self) -> Floats:
        mean_log = jnp.log(self.loc) - scaled_exp1(2 * self.concentration / self.loc)
        return 1.5 * mean_log - jnp.log(self.concentration) / 2 + (HALF_LOG_2PI + 0.5)

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(loc=self.loc * factor, concentration=self.concentration * factor)


@register_kl(InverseGaussian, InverseGaussian)
def _kl(p: InverseGaussian, q: InverseGaussian) -> Floats:
    shift = q.concentration / p.loc * divide(p.loc - q.loc, q.loc) ** 2
    return (expm1_minus_x(log_ratio(q.concentration, p.concentration)) + shift) / 2
