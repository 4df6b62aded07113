"""What the two families of extreme values have in common."""

import dataclasses
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp

from vernal.distributions.computed_support import ComputedSupport
from vernal.distributions.continuous.location_scale import LocationScaleUnits
from vernal.special.elementary import Floats, divide
from vernal.special.near_zero import expm1_over_x, log1p_over_x


class TailIndexed(LocationScaleUnits, ComputedSupport):
    """The distribution of loc + scale (exp(concentration Y) - 1) / concentration."""

    if TYPE_CHECKING:
        concentration: Any = dataclasses.field(init=False)

    def _end(self, side: int) -> Floats:
        """The bound that the concentration sets below (-1) or above (1), or else an infinity."""
        # Nearer to 0, the bound is out of any float's reach, or its gradient is.
        has_end = -side * self.concentration > _LEAST_CONCENTRATION
        end = self.loc - divide(self.scale, jnp.where(has_end, self.concentration, 1))
        return jnp.where(has_end, end, side * jnp.inf)

    def _reduced(self, x: Floats) -> Floats:
        """Y, which is infinite on a bound."""
        return reduced_value(divide(x - self.loc, self.scale), self.concentration)

    def _at_reduced(self, y: Floats) -> Floats:
        return self.loc + self.scale * (y * expm1_over_x(self.concentration * y))


_LEAST_CONCENTRATION = 1e-18


def reduced_value(z: Floats, concentration: Floats) -> Floats:
    is_end, is_huge = concentration * z <= -1, abs(concentration * z) == jnp.inf
    inner = jnp.where(is_end | is_huge, 0, z)
    return jnp.where(
        is_end | is_huge, jnp.sign(z) * jnp.inf, inner * log1p_over_x(concentration * inner)
    )
