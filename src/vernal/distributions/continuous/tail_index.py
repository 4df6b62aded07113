"""What the two families of extreme values have in common."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
from jax.lax import stop_gradient

from vernal.distributions.computed_support import ComputedSupport
from vernal.distributions.continuous.location_scale import LocationScaleUnits, standardized
from vernal.special.elementary import Floats, divide
from vernal.special.near_zero import expm1_over_x, log1p_over_x, log1p_over_x_slope
from vernal.special.partials import Sloped, with_partials

_LEAST_CONCENTRATION = 1e-18  # Nearer to 0, the gradient of the bound that it sets overflows.


def _off_the_end(z: Floats, concentration: Floats, is_on_bound: Any) -> tuple[Any, Floats, Floats]:
    """Whether z is on a bound or has overflowed; and with 0 there, z and concentration * z."""
    is_end = is_on_bound | ~(abs(concentration * z) < jnp.inf)
    inner = jnp.where(is_end, 0, z)
    # Just inside a bound, the product may round to -1 or beyond.
    least = jnp.finfo(z.dtype).epsneg - 1
    return is_end, inner, jnp.where(concentration * inner < least, least, concentration * inner)


def log_density(is_maximum: bool) -> Callable[..., Floats]:
    """The log density of a `TailIndexed`, whose Y is Gumbel if `is_maximum`, else exponential."""

    @with_partials
    def formula(gap: Floats, scale: Floats, concentration: Floats, slack: Floats) -> Sloped:
        z, inverse, log_scale = standardized(gap, scale, jnp.log(scale))
        is_end, inner, product = _off_the_end(z, concentration, slack == 0)
        y, power = inner * log1p_over_x(product), 1 + concentration
        hazard = jnp.exp(-y) if is_maximum else jnp.zeros_like(y)
        # At an upper bound, the density goes as a power of the distance.
        edge = jnp.where((z < 0) | (power > 0), -jnp.inf, jnp.where(power == 0, 0, jnp.inf))
        value = jnp.where(is_end, edge, -power * y - hazard) - log_scale

        def by_z() -> Floats:
            return (hazard - power) / (1 + product)

        partials = (
            lambda: by_z() * inverse,
            lambda: -(by_z() * inner + 1) * inverse,
            lambda: (hazard - power) * inner * (inner * log1p_over_x_slope(product)) - y,
            None,
        )
        return Sloped(value, partials, is_end | (hazard == jnp.inf))

    return formula


class TailIndexed(LocationScaleUnits, ComputedSupport):
    """The distribution of loc + scale (exp(concentration Y) - 1) / concentration."""

    if TYPE_CHECKING:
        concentration: Any = dataclasses.field(init=False)

    def _end(self, side: int) -> Floats:
        """The bound that the concentration sets below (-1) or above (1), or else an infinity."""
        has_end = -side * self.concentration > _LEAST_CONCENTRATION
        end = self.loc - divide(self.scale, jnp.where(has_end, self.concentration, 1))
        return jnp.where(has_end, end, side * jnp.inf)

    def _slack(self, x: Floats) -> Floats:
        """The distance to the bound that the concentration sets, as `support` has rounded it."""
        return stop_gradient(jnp.minimum(x - self._end(-1), self._end(1) - x))

    def _reduced(self, x: Floats) -> Floats:
        """Y, which is infinite on a bound."""
        z = divide(x - self.loc, self.scale)
        is_end, inner, product = _off_the_end(z, self.concentration, self._slack(x) == 0)
        return jnp.where(
            is_end,
            jnp.where(z > 0, jnp.inf, -jnp.inf),
            inner * log1p_over_x(product),
        )

    def _at_reduced(self, y: Floats) -> Floats:
        return self.loc + self.scale * (y * expm1_over_x(self.concentration * y))
