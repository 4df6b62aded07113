"""A normal distribution that is reshaped by a spline."""

import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.bijectors.spline import RationalQuadraticSpline, check_counts, with_ones
from vernal.constraints import domains
from vernal.core.annotations import Count, Numeric, Self
from vernal.core.batched import Shape
from vernal.core.module import copy_with
from vernal.distributions.compound.bent_normal import BentNormal
from vernal.distributions.continuous.location_scale import LocationScaleUnits
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import normal
from vernal.special.elementary import HALF_LOG_2PI, Floats, divide


class Spline(LocationScaleUnits):
    """A flexible scalar distribution, which can be skewed, flat or multimodal.

    A draw is loc + scale * f(Z), where Z is standard normal and f is a `RationalQuadraticSpline` on
    [-4, 4], so the far tails are those of `Normal(loc, scale)`. The CDF and the quantiles are
    exact, and the moments and the entropy come from quadrature. With the default bins, it equals
    that normal.

    Args:
        loc: The middle of the interval that the spline reshapes.
        scale: An eighth of that interval's length, above 0.
        widths: The relative sizes of the K bins in Z, all above 0.
        heights: The relative sizes of the K bins in x, all above 0.
        slopes: The derivatives of f at the K - 1 inner knots, all above 0.
        bins: The number of bins K, if no parameter gives it. The default is 8.

    >>> print(dist.Spline(0.0, 1.0, widths=[1, 1], heights=[3, 1]).median())
    2.0
    """

    loc: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real)
    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    widths: Parameter[Float[Array, "*#batch bins"]] = parameter(
        domains.positive_vector, predicted=domains.bin_sizes
    )
    heights: Parameter[Float[Array, "*#batch bins"]] = parameter(
        domains.positive_vector, predicted=domains.bin_sizes
    )
    slopes: Parameter[Float[Array, "*#batch knots"]] = parameter(
        domains.positive_vector, predicted=domains.knot_slopes
    )
    support = constraints.real

    def __init__(
        self,
        loc: Numeric = 0.0,
        scale: Numeric = 1.0,
        widths: Numeric | None = None,
        heights: Numeric | None = None,
        slopes: Numeric | None = None,
        *,
        bins: Count | None = None,
    ) -> None:
        self.loc, self.scale = loc, scale
        self.widths, self.heights, self.slopes = with_ones(widths, heights, slopes, bins, -1)

    @classmethod
    def _usual_template(cls, event_size: int | None, num_classes: int | None) -> Self:
        return cls()

    def _check_sizes(self) -> None:
        check_counts(self, -1)

    @property
    def _spline(self) -> RationalQuadraticSpline:
        # Not through the constructor, which would reject a NaN.
        fields = {"widths": self.widths, "heights": self.heights, "slopes": self.slopes}
        return copy_with(RationalQuadraticSpline(), fields)

    def _to_normal(self, x: Floats) -> tuple[Floats, Floats]:
        return self._spline._inverse_and_log_det(divide(x - self.loc, self.scale))

    def _from_normal(self, z: Floats) -> Floats:
        return self.loc + self.scale * self._spline._forward(z)

    def _log_density(self, z: Floats, log_slope: Floats) -> Floats:
        return log_slope - z / 2 * z - (jnp.log(self.scale) + HALF_LOG_2PI)

    def _log_prob(self, x: Floats) -> Floats:
        return self._log_density(*self._to_normal(x))

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        z = random.normal(key, shape, self.loc.dtype)
        bent, log_slope = self._spline._forward_and_log_det(z)
        return self.loc + self.scale * bent, self._log_density(z, -log_slope)

    def _cdf(self, x: Floats) -> Floats:
        return normal.cdf(self._to_normal(x)[0])

    def _sf(self, x: Floats) -> Floats:
        return normal.cdf(-self._to_normal(x)[0])

    def _log_cdf(self, x: Floats) -> Floats:
        return normal.log_cdf(self._to_normal(x)[0])

    def _log_sf(self, x: Floats) -> Floats:
        return normal.log_cdf(-self._to_normal(x)[0])

    def _icdf(self, q: Floats) -> Floats:
        return self._from_normal(ndtri(q))

    def _isf(self, q: Floats) -> Floats:
        return self._from_normal(-ndtri(q))

    @property
    def _standard(self) -> BentNormal:
        spline, one = self._spline, jnp.ones((), self.loc.dtype)
        return BentNormal(0 * one, one, spline, [jnp.moveaxis(spline._knots(), -1, 0)])

    def _mean(self) -> Floats:
        return self.loc + self.scale * self._standard.mean()

    def _stddev(self) -> Floats:
        return self.scale * self._standard.stddev()

    def _entropy(self) -> Floats:
        return jnp.log(self.scale) + self._standard.entropy()

    def _corners(self) -> list[Floats]:
        return [self._from_normal(knot) for knot in jnp.unstack(self._spline._knots(), axis=-1)]

    def _spread(self) -> Floats:
        """From the quartiles, since `scale` may be far wider than the distribution."""
        quartile = jnp.asarray(0.6745, self.loc.dtype)
        return (self._from_normal(quartile) - self._from_normal(-quartile)) / (2 * quartile)
