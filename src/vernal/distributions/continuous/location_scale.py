"""What families with a location and a scale have in common."""

from jaxtyping import Array, Float

from vernal import constraints
from vernal.distributions.base import Distribution
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats, divide


class LocationScale(Distribution):
    """The distribution of `loc + scale * Z`, on the whole line, with its mode at `loc`."""

    loc: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real, default=0.0)
    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive, default=1.0)
    support = constraints.real
    _is_location_scale = True

    def _standardize(self, x: Floats) -> Floats:
        return divide(x - self.loc, self.scale)

    def _mode(self) -> Floats:
        return self.loc
