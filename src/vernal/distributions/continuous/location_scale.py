"""What families with a location and a scale have in common."""

import dataclasses
from typing import TYPE_CHECKING, Any

from jaxtyping import Array, Float

from vernal import constraints
from vernal.core.annotations import Self
from vernal.distributions.base import Distribution
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats, divide, shrinkage
from vernal.special.hoisting import hoisted


def standardized(gap: Floats, scale: Floats, *constants: Floats) -> tuple[Floats, ...]:
    """`gap / scale`, `1 / scale` and the `hoisted` constants, for a formula with partials.

    A gap of `loc - x`, rather than `x - loc`, spares the gradient a kernel that only negates.
    """
    shrink = shrinkage(scale, scale.dtype)
    inverse, *rest = hoisted(gap, 1 / (scale * shrink), *constants)
    return gap * shrink * inverse, shrink * inverse, *rest


class LocationScaleUnits(Distribution):
    """A family whose units are set by its parameters `loc` and `scale`."""

    if TYPE_CHECKING:
        loc: Any = dataclasses.field(init=False)
        scale: Any = dataclasses.field(init=False)

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(loc=factor * self.loc, scale=factor * self.scale)

    def _shifted(self, offset: Floats) -> Self:
        return self.replace(loc=offset + self.loc)

    def _spread(self) -> Floats:
        return self.scale


class LocationScale(LocationScaleUnits):
    """The distribution of `loc + scale * Z`, on the whole line, with its mode at `loc`."""

    loc: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real, default=0.0)
    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive, default=1.0)
    support = constraints.real

    def _standardize(self, x: Floats) -> Floats:
        return divide(x - self.loc, self.scale)

    def _mode(self) -> Floats:
        return self.loc
