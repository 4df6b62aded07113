"""The Rayleigh distribution."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal import constraints
from vernal.core.annotations import Self
from vernal.distributions.base import Distribution
from vernal.distributions.continuous.location_scale import standardized
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import LOG_2, Floats, divide, expm1_minus_x, log1p
from vernal.special.logs import Positive, Tails, hazard_tails
from vernal.special.partials import Sloped, with_partials
from vernal.special.ratios import log_ratio

_SHORTFALL = 4 - math.pi  # Twice the variance at a scale of 1.


@with_partials
def _log_prob(scale: Floats, x: Floats) -> Sloped:
    z, inverse, log_scale = standardized(x, scale, jnp.log(scale))
    partials = (lambda: (z * z - 2) * inverse, lambda: 1 / jnp.where(x == 0, 1, x) - z * inverse)
    return Sloped(jnp.log(x) - 2 * log_scale - z / 2 * z, partials)


class Rayleigh(Distribution):
    """The Rayleigh distribution, of the length of a 2D normal vector, such as a wind speed.

    sf(x) = exp(-x^2 / (2 scale^2)). SciPy: `rayleigh(0, scale)`.

    Args:
        scale: The mode, and the standard deviation of each coordinate. It is above 0.

    >>> round(float(dist.Rayleigh(1.0).log_sf(4.0)), 4)
    -8.0
    """

    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive, default=1.0)
    support = constraints.nonnegative

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(self.scale, x)

    def _log_tails(self, x: Floats) -> Tails:
        z = divide(x, self.scale)
        return hazard_tails(Positive(z / 2 * z, 2 * log_ratio(x, self.scale) - LOG_2))

    def _icdf(self, q: Floats) -> Floats:
        return self.scale * jnp.sqrt(-2 * log1p(-q))

    def _isf(self, q: Floats) -> Floats:
        return self.scale * jnp.sqrt(-2 * jnp.log(q))

    def _mean(self) -> Floats:
        return math.sqrt(math.pi / 2) * self.scale

    def _stddev(self) -> Floats:
        return math.sqrt(_SHORTFALL / 2) * self.scale

    def _skewness_and_kurtosis(self) -> Standardized:
        skewness = 2 * math.sqrt(math.pi) * (math.pi - 3) / _SHORTFALL**1.5
        return skewness, (6 * math.pi * _SHORTFALL - 16) / _SHORTFALL**2

    def _mode(self) -> Floats:
        return self.scale

    def _entropy(self) -> Floats:
        return jnp.log(self.scale) + (1 + (np.euler_gamma - LOG_2) / 2)

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(scale=self.scale * factor)


@register_kl(Rayleigh, Rayleigh)
def _kl(p: Rayleigh, q: Rayleigh) -> Floats:
    return expm1_minus_x(2 * log_ratio(p.scale, q.scale))
