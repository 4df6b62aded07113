"""The skew normal distribution."""

import math

import jax.numpy as jnp
import numpy as np
from jax.lax import erf
from jax.scipy.special import ndtri
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.core.annotations import Numeric
from vernal.core.batched import Shape
from vernal.distributions.continuous.location_scale import LocationScaleUnits
from vernal.distributions.hooks import Standardized, forward_differentiable
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import normal
from vernal.special.elementary import (
    HALF_LOG_2PI,
    LOG_2,
    Floats,
    divide,
    hypot,
    log1mexp,
    log_or_minus_inf,
)
from vernal.special.logs import Tails, both_tails
from vernal.special.partials import derivative
from vernal.special.roots import invert_increasing

# The trapezoid rule at this step is exact in float64 for the entropy's integrand.
_STEP, _REACH = 0.4, 9.6


def _log_thin_tail(z: Floats, a: Floats) -> Floats:
    """The log of the mass below -z, for z >= 0 and a skewness a >= 0. It is one Gaussian's tail."""
    stretch = hypot(a, 1)
    start, lean = z * stretch, a / stretch

    def factor(t: Floats) -> Floats:
        return normal.mills_ratio(lean[..., None] * (start[..., None] + t))

    integral = normal.tail_integral(start, factor)
    return log_or_minus_inf(integral) - jnp.log(math.pi * stretch) - start / 2 * start


class SkewNormal(LocationScaleUnits):
    """The skew normal distribution of Azzalini (1985), which leans to one side.

    p(x) = 2 φ(z) Φ(skewness z) / scale, z = (x - loc) / scale, for the normal density φ and CDF Φ.
    SciPy: `skewnorm(skewness, loc, scale)`.

    The likelihood is flat in `skewness` at 0, so training stalls there. Initialise it with the sign
    of the data's skew, or use `SinhArcsinh`, which has no such point.

    Args:
        loc: The location, which is the mean only if there is no skew.
        scale: The scale, above 0.
        skewness: The shape, any number. 0 gives a normal. It is not the moment `skewness()`.

    >>> round(float(dist.SkewNormal(0.0, 1.0, 1.0).cdf(0.0)), 4)
    0.25
    """

    loc: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real)
    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    _skewness_: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real)
    support = constraints.real

    def __init__(self, loc: Numeric = 0.0, scale: Numeric = 1.0, skewness: Numeric = 0.0) -> None:
        self.loc, self.scale, self._skewness_ = loc, scale, skewness

    @forward_differentiable
    def _log_prob(self, x: Floats) -> Floats:
        z = divide(x - self.loc, self.scale)
        skew = normal.log_cdf(self._skewness_ * jnp.where(jnp.isinf(z), 0, z))
        return skew - z / 2 * z - (jnp.log(self.scale) + (HALF_LOG_2PI - LOG_2))

    def _log_tails(self, x: Floats) -> Tails:
        is_mirrored = self._skewness_ < 0
        side = jnp.where(is_mirrored, -1, 1)
        z, a = side * divide(x - self.loc, self.scale), side * self._skewness_
        distance = jnp.where(z < 0, -z, z)
        thin = _log_thin_tail(distance, a)
        is_lower, half_normal = z < 0.5, normal.log_cdf(-distance) + LOG_2
        middle = jnp.log(erf(distance * math.sqrt(0.5)) + jnp.exp(thin))
        gap = jnp.where(
            thin == -jnp.inf, -jnp.inf, thin - jnp.where(thin == -jnp.inf, 0, half_normal)
        )
        upper = half_normal + log1mexp(jnp.minimum(gap, -0.5))
        log_tail = jnp.where(z < 0, thin, jnp.where(is_lower, middle, upper))
        return both_tails(log_tail, is_lower != is_mirrored)

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        return self._mean() + (-1 if upper else 1) * self._stddev() * ndtri(q)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        first, second = random.normal(key, (2, *shape), self.loc.dtype)
        z = (self._skewness_ * abs(first) + second) / hypot(self._skewness_, 1)
        return self.loc + self.scale * z

    def _offset(self) -> Floats:
        """The mean of z."""
        return math.sqrt(2 / math.pi) * self._skewness_ / hypot(self._skewness_, 1)

    def _mean(self) -> Floats:
        return self.loc + self.scale * self._offset()

    def _stddev(self) -> Floats:
        return self.scale * jnp.sqrt(1 - self._offset() ** 2)

    def _skewness_and_kurtosis(self) -> Standardized:
        lean = self._offset() / jnp.sqrt(1 - self._offset() ** 2)
        return (2 - math.pi / 2) * lean**3, 2 * (math.pi - 3) * lean**4

    def _mode(self) -> Floats:
        a = self._skewness_

        def excess(z: Floats) -> Floats:
            return z - a * jnp.exp(-((a * z) ** 2) / 2 - HALF_LOG_2PI - normal.log_cdf(a * z))

        zero = jnp.zeros_like(a)
        z = invert_increasing(lambda z: (excess(z), derivative(excess)(z)), zero, zero, -1, 1)
        return self.loc + self.scale * z

    def _entropy(self) -> Floats:
        stretch = hypot(self._skewness_, 1)[..., None]
        z = np.arange(-_REACH, _REACH, _STEP).astype(stretch.dtype) / stretch
        log_skew = normal.log_cdf(self._skewness_[..., None] * z)
        terms = jnp.exp(log_skew - z * z / 2 - HALF_LOG_2PI) * log_skew * (2 * _STEP / stretch)
        return jnp.log(self.scale) + (HALF_LOG_2PI + 0.5 - LOG_2) - terms.sum(-1)
