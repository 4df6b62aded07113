"""Shifts and linear maps."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from vernal import constraints
from vernal.bijectors.base import Bijector
from vernal.bijectors.hooks import checked_vector_shape
from vernal.constraints import domains
from vernal.core.batched import Shape
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import linalg
from vernal.special.elementary import Floats, divide


class Affine(Bijector):
    """An elementwise shift and change of scale: y = shift + scale * x.

    Args:
        shift: Any real number.
        scale: Any real number except 0. A negative scale makes the map decreasing.

    >>> print(bijectors.Affine(1.0, [2.0, -2.0]).forward(3.0))
    [ 7. -5.]
    """

    shift: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real, default=0.0)
    scale: Parameter[Float[Array, "*#batch"]] = parameter(domains.nonzero, default=1.0)
    _is_affine = True
    _domains_in_a_layer = (("scale", domains.Moderate(1000.0)),)  # A scale must not pass through 0.

    def _forward(self, x: Floats) -> Floats:
        return self.shift + self.scale * x

    def _inverse(self, y: Floats) -> Floats:
        return divide(y - self.shift, self.scale)

    def _forward_log_det(self, x: Floats) -> Floats:
        return jnp.log(abs(self.scale))

    def _is_increasing(self) -> Bool[Array, "..."]:
        return self.scale > 0


class TriangularAffine(Bijector):
    """An affine map of vectors, which makes coordinates depend on each other: y = shift + L @ x.

    Args:
        shift: A vector.
        scale_tril: L, a lower triangular matrix with a positive diagonal.

    >>> print(bijectors.TriangularAffine([0, 1], [[2, 0], [1, 3]]).forward([1, 1]))
    [2. 5.]
    """

    shift: Parameter[Float[Array, "*#batch size"]] = parameter(constraints.real_vector)
    scale_tril: Parameter[Float[Array, "*#batch size size"]] = parameter(constraints.lower_cholesky)
    domain = codomain = constraints.real_vector
    _is_affine = True

    def _check_sizes(self) -> None:
        self._check_rows("shift", "scale_tril", is_square=True)

    def _forward_shape(self, shape: Shape) -> Shape:
        return checked_vector_shape(self, shape, self.shift.shape[-1])

    def _forward(self, x: Floats) -> Floats:
        return self.shift + linalg.multiply(jnp.tril(self.scale_tril), x)

    def _inverse(self, y: Floats) -> Floats:
        return linalg.solve_lower(jnp.tril(self.scale_tril), y - self.shift)

    def _forward_log_det(self, x: Floats) -> Floats:
        return jnp.log(linalg.diagonal(self.scale_tril)).sum(-1)
