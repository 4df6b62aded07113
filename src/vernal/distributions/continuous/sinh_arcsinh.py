"""The sinh-arcsinh distribution."""

import math

import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.constraints import domains
from vernal.core.annotations import Numeric
from vernal.core.batched import Shape
from vernal.core.module import copy_with
from vernal.distributions.averaging import Moments
from vernal.distributions.continuous.location_scale import LocationScaleUnits, standardized
from vernal.distributions.hooks import Standardized
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import normal
from vernal.special.elementary import HALF_LOG_2PI, Floats, divide, hypot
from vernal.special.partials import Sloped, with_partials

_ARCSINH_2 = math.asinh(2)


class SinhArcsinh(LocationScaleUnits):
    """The sinh-arcsinh distribution of Jones and Pewsey (2009), with adjustable skew and tails.

    A draw is loc + scale c sinh((arcsinh(Z) + skewness) tailweight), for a standard normal Z. As in
    TensorFlow Probability, c = 2 / sinh(arcsinh(2) tailweight), which keeps the spread near
    `scale`.

    Args:
        loc: The location, which is the median only if there is no skew.
        scale: The scale, above 0.
        skewness: The asymmetry, any real number. It is not the moment `skewness()`.
        tailweight: Above 1 the tails are heavier than a normal's, and below 1 lighter.

    >>> round(float(dist.SinhArcsinh(0.0, 1.0, 0.0, 3.0).cdf(2.0)), 4)
    0.9772
    """

    loc: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real)
    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    _skewness_: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real)
    tailweight: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.positive, predicted=domains.Moderate(4.0)
    )
    support = constraints.real

    def __init__(
        self,
        loc: Numeric = 0.0,
        scale: Numeric = 1.0,
        skewness: Numeric = 0.0,
        tailweight: Numeric = 1.0,
    ) -> None:
        self.loc, self.scale, self._skewness_, self.tailweight = loc, scale, skewness, tailweight

    def _unit(self) -> Floats:
        return 2 * self.scale / jnp.sinh(_ARCSINH_2 * self.tailweight)

    def _to_normal(self, x: Floats) -> Floats:
        angle = jnp.arcsinh(divide(x - self.loc, self._unit()))
        return jnp.sinh(angle / self.tailweight - self._skewness_)

    def _from_normal(self, z: Floats) -> Floats:
        angle = (jnp.arcsinh(z) + self._skewness_) * self.tailweight
        return self.loc + self._unit() * jnp.sinh(angle)

    def _log_prob(self, x: Floats) -> Floats:
        unit = self._unit()
        return _log_prob(x - self.loc, unit, self._skewness_, self.tailweight)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._from_normal(random.normal(key, shape, self.loc.dtype))

    def _log_cdf(self, x: Floats) -> Floats:
        return normal.log_cdf(self._to_normal(x))

    def _log_sf(self, x: Floats) -> Floats:
        return normal.log_cdf(-self._to_normal(x))

    def _icdf(self, q: Floats) -> Floats:
        return self._from_normal(ndtri(q))

    def _isf(self, q: Floats) -> Floats:
        return self._from_normal(-ndtri(q))

    def _centred(self) -> Moments:
        return Moments(copy_with(self, {"loc": jnp.zeros_like(self.loc)}))

    def _mean(self) -> Floats:
        return self.loc + self._centred().mean()

    def _stddev(self) -> Floats:
        return self._centred().stddev()

    def _skewness_and_kurtosis(self) -> Standardized:
        return self._centred().skewness_and_kurtosis()

    def _entropy(self) -> Floats:
        gaps = (moments := self._centred()).points
        return moments.entropy(_log_prob(gaps, self._unit(), self._skewness_, self.tailweight))


@with_partials
def _log_prob(gap: Floats, unit: Floats, skewness: Floats, tailweight: Floats) -> Sloped:
    constant = jnp.log(unit * tailweight) + HALF_LOG_2PI
    w, inverse, constant, lightness = standardized(gap, unit, constant, 1 / tailweight)
    angle, stretch = jnp.arcsinh(w), hypot(w, 1)
    z = jnp.sinh(angle * lightness - skewness)
    cosh = hypot(z, 1)
    value = jnp.log(cosh / stretch) - z / 2 * z - constant

    def by_angle() -> Floats:
        return -(z * z) * (z / cosh)

    def by_w() -> Floats:
        return (by_angle() * lightness - w / stretch) / stretch

    partials = (
        lambda: by_w() * inverse,
        lambda: -(by_w() * w + 1) * inverse,
        lambda: -by_angle(),
        lambda: -(by_angle() * angle * lightness + 1) * lightness,
    )
    return Sloped(jnp.where(jnp.isinf(z), -jnp.inf, value), partials)
