"""The asymmetric Laplace distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal import constraints
from vernal.distributions.continuous.location_scale import LocationScaleUnits, standardized
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.divergences import between_rates
from vernal.special.elementary import Floats, divide, expm1_minus_x, hypot, log1p, select
from vernal.special.logs import Positive, Tails, both_tails, sigmoids
from vernal.special.partials import Sloped, with_partials
from vernal.special.ratios import log_ratio


@with_partials
def _log_prob(gap: Floats, scale: Floats, asymmetry: Floats) -> Sloped:
    constant = jnp.log(scale) + jnp.log(asymmetry + 1 / asymmetry)
    z, inverse, constant, other = standardized(gap, scale, constant, 1 / asymmetry)
    slope = jnp.where(gap > 0, other, -asymmetry)
    partials = (
        lambda: -slope * inverse,
        lambda: (slope * z - 1) * inverse,
        lambda: other * (jnp.sign(gap) * slope * z - (asymmetry - other) / (asymmetry + other)),
    )
    return Sloped(-slope * z - constant, partials)


class AsymmetricLaplace(LocationScaleUnits):
    """The asymmetric Laplace distribution, whose likelihood is that of the pinball loss.

    It has two exponential tails. The one below `loc` has the scale `scale * asymmetry`, and the one
    above has `scale / asymmetry`. SciPy: `laplace_asymmetric(asymmetry, loc, scale)`.

    Args:
        loc: The mode, which is the quantile at asymmetry^2 / (1 + asymmetry^2).
        scale: The scale, above 0.
        asymmetry: Above 1 the lower tail is the longer one, and between 0 and 1 the upper tail is.

    >>> round(float(dist.AsymmetricLaplace(0.0, 1.0, 2.0).cdf(0.0)), 4)
    0.8
    """

    loc: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real, default=0.0)
    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive, default=1.0)
    asymmetry: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive, default=1.0)
    support = constraints.real

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(self.loc - x, self.scale, self.asymmetry)

    def _scales(self) -> tuple[Floats, Floats]:
        return self.scale * self.asymmetry, divide(self.scale, self.asymmetry)

    def _shares(self) -> tuple[Positive, Positive]:
        """The masses below and above `loc`."""
        return sigmoids(2 * jnp.log(self.asymmetry))

    def _log_tails(self, x: Floats) -> Tails:
        is_lower, (below, above), (left, right) = x < self.loc, self._shares(), self._scales()
        fall = divide(x - self.loc, jnp.where(is_lower, left, -right))
        return both_tails(jnp.where(is_lower, below.log, above.log) + fall, is_lower)

    def _at_tails(self, lower: Floats, upper: Floats) -> Floats:
        (below, above), (left, right) = self._shares(), self._scales()
        is_lower = lower - upper < below.log - above.log
        return self.loc + jnp.where(
            is_lower, left * (lower - below.log), right * (above.log - upper)
        )

    def _icdf(self, q: Floats) -> Floats:
        return self._at_tails(jnp.log(q), log1p(-q))

    def _isf(self, q: Floats) -> Floats:
        return self._at_tails(log1p(-q), jnp.log(q))

    def _corners(self) -> tuple[Floats]:
        return (self.loc,)

    def _mean(self) -> Floats:
        left, right = self._scales()
        return self.loc + (right - left)

    def _stddev(self) -> Floats:
        return hypot(*self._scales())

    def _skewness_and_kurtosis(self) -> Standardized:
        left, right = (scale / self._stddev() for scale in self._scales())
        return 2 * (right**3 - left**3), 6 * (right**4 + left**4)

    def _mode(self) -> Floats:
        return self.loc

    def _entropy(self) -> Floats:
        return 1 + jnp.log(self.scale) + jnp.log(self.asymmetry + 1 / self.asymmetry)


@register_kl(AsymmetricLaplace, AsymmetricLaplace)
def _kl(p: AsymmetricLaplace, q: AsymmetricLaplace) -> Floats:
    """Mirrored so that q's mode is the higher one. Each term is 0 where they are equal."""
    gap = q.loc - p.loc
    (left, right), (other_left, other_right) = (
        select(gap < 0, d._scales()[::-1], d._scales()) for d in (p, q)
    )
    below, above = select(gap < 0, p._shares()[::-1], p._shares())
    z = divide(jnp.where(gap < 0, -gap, gap), right)
    downward, upward = right / other_left, right / other_right
    shift = above.value * (downward + upward) * expm1_minus_x(-z)
    shift += z * (below.value * downward - above.value * upward)
    scales = below.value * expm1_minus_x(log_ratio(left, other_left))
    scales += above.value * expm1_minus_x(log_ratio(right, other_right))
    others = select(gap < 0, q._shares()[::-1], q._shares())
    return shift + scales + between_rates(below, others[0]) + between_rates(above, others[1])
