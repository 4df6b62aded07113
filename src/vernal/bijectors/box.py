"""The last step of a flow whose values are bounded."""

import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, Float

from vernal import constraints
from vernal.bijectors.for_constraints import Between
from vernal.bijectors.hooks import WithLogDet
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import normal
from vernal.special.elementary import HALF_LOG_2PI, Floats


class OntoBox(Between):
    """The normal CDF for two finite bounds, an exponential for one, and the identity for none.

    Between two bounds, a standard normal therefore becomes a uniform. No finite x reaches a bound,
    but data do, so the density on a bound is evaluated at the distance `margin` inside it.
    """

    margin: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    _never_learned = ("low", "high", "margin")
    _scores_bounds = True

    @property
    def _has_two_bounds(self) -> Array:
        return jnp.isfinite(self.high - self.low)

    @property
    def _width(self) -> Floats:
        low, high = self._finite_bounds()
        return jnp.where(self._has_two_bounds, high - low, 1)

    def _forward(self, x: Floats) -> Floats:
        (low, high), is_upper = self._finite_bounds(), x > 0
        inwards = self._width * normal.cdf(jnp.where(is_upper, -x, x))
        between = jnp.where(is_upper, high - inwards, low + inwards)
        return jnp.where(self._has_two_bounds, between, super()._forward(x))

    def _forward_log_det(self, x: Floats) -> Floats:
        between = jnp.log(self._width) - x * x / 2 - HALF_LOG_2PI
        return jnp.where(self._has_two_bounds, between, super()._forward_log_det(x))

    def _inverse(self, y: Floats) -> Floats:
        return self._from_nearer_bound(y, 0)

    def _pull_back(self, y: Floats) -> WithLogDet:
        x = self._from_nearer_bound(y, self.margin)
        return x, -self._forward_log_det(x)

    def _from_nearer_bound(self, y: Floats, gap_on_bound: Floats | int) -> Floats:
        is_free, is_upper = jnp.isinf(self.low) & jnp.isinf(self.high), self.high - y < y - self.low
        low, high = self._finite_bounds()
        gap = jnp.where(is_free, 1, jnp.where(is_upper, high - y, y - low))
        is_on_bound = gap / self._width < jnp.finfo(y.dtype).tiny
        share = jnp.where(is_on_bound, gap_on_bound, gap) / self._width
        between = ndtri(jnp.where(self._has_two_bounds, share, 0.5))
        x = jnp.where(self._has_two_bounds, between, jnp.log(share))
        return jnp.where(is_free, y, jnp.where(is_upper, -x, x))
