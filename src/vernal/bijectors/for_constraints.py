"""The bijectors that are available only through `biject_to`."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal import constraints
from vernal.bijectors.base import Bijector
from vernal.bijectors.elementwise import Exp, Increasing, Sigmoid
from vernal.constraints import domains
from vernal.constraints.base import Constraint, over_axes
from vernal.core.batched import Shape
from vernal.core.held import map_held
from vernal.core.module import frozen_field
from vernal.core.trees import is_traced
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import linalg
from vernal.special.bounded import by_kind
from vernal.special.elementary import LOG_2, Floats


class Between(Increasing):
    """A sigmoid for two finite bounds, an exponential for one, and the identity for none."""

    low: Parameter[Float[Array, "*#batch"]] = parameter(domains.lower_bound)
    high: Parameter[Float[Array, "*#batch"]] = parameter(domains.upper_bound)
    _never_learned = ("low", "high")

    @property
    def codomain(self) -> Constraint:
        return constraints.interval(self.low, self.high)

    def _finite_bounds(self) -> list[Floats]:
        return [jnp.where(jnp.isinf(bound), 0, bound) for bound in (self.low, self.high)]

    def _forward(self, x: Floats) -> Floats:
        low, high = self._finite_bounds()
        inwards = (high - low) * jax.nn.sigmoid(jnp.where(x > 0, -x, x))
        return by_kind(
            (self.low, self.high),
            free=lambda: x,
            above=lambda: low + Exp()._forward(x),
            below=lambda: high - Exp()._forward(-x),
            between=lambda: jnp.where(x > 0, high - inwards, low + inwards),
        )

    def _inverse(self, y: Floats) -> Floats:
        low, high = self._finite_bounds()
        from_low = jnp.log(jnp.where(jnp.isinf(self.low), 1, y - low))
        to_high = jnp.log(jnp.where(jnp.isinf(self.high), 1, high - y))
        return jnp.where(jnp.isinf(self.low) & jnp.isinf(self.high), y, from_low - to_high)

    def _forward_log_det(self, x: Floats) -> Floats:
        width = self.high - self.low
        log_width = jnp.log(jnp.where(jnp.isinf(width), 1, width))
        return by_kind(
            (self.low, self.high),
            free=lambda: jnp.zeros_like(x),
            above=lambda: x,
            below=lambda: -x,
            between=lambda: log_width + Sigmoid()._forward_log_det(x),
        )


class FromTriangle(Bijector):
    """Maps a vector that holds the entries of a triangle to a square matrix in `codomain`."""

    domain = constraints.real_vector
    _has_diagonal = True  # Whether the vector holds the diagonal too.

    def _forward_shape(self, shape: Shape) -> Shape:
        size = math.isqrt(2 * shape[0]) + (not self._has_diagonal)
        if self._inverse_shape((size, size)) != shape:
            raise ValueError(
                f"{type(self).__name__} got a vector of length {shape[0]}, which does not fill a "
                f"triangle. For n rows, pass n (n {'+' if self._has_diagonal else '-'} 1) / 2 "
                "numbers."
            )
        return size, size

    def _inverse_shape(self, shape: Shape) -> Shape:
        if shape[0] != shape[1]:
            raise ValueError(
                f"{type(self).__name__} got a matrix of shape {shape}. Pass a square matrix."
            )
        return self.codomain._raw_shape(shape)


class LowerCholesky(FromTriangle):
    """Fills a lower triangle row by row, and exponentiates its diagonal."""

    codomain = constraints.lower_cholesky

    def _forward(self, x: Floats) -> Floats:
        lower = linalg.unpack_lower(x)
        return linalg.with_diagonal(lower, jnp.exp(linalg.diagonal(lower)))

    def _inverse(self, y: Floats) -> Floats:
        return linalg.pack_lower(linalg.with_diagonal(y, jnp.log(linalg.diagonal(y))))

    def _forward_log_det(self, x: Floats) -> Floats:
        return linalg.diagonal(linalg.unpack_lower(x)).sum(-1)


class PositiveDefinite(LowerCholesky):
    """L L' for the L of `LowerCholesky`. The Jacobian is that of the lower triangle."""

    codomain = constraints.positive_definite

    def _forward(self, x: Floats) -> Floats:
        return linalg.times_transpose(super()._forward(x))

    def _inverse(self, y: Floats) -> Floats:
        return super()._inverse(linalg.cholesky(y))

    def _forward_log_det(self, x: Floats) -> Floats:
        logs = linalg.diagonal(linalg.unpack_lower(x))
        size = logs.shape[-1]
        return (np.arange(size + 1, 1, -1, dtype=x.dtype) * logs).sum(-1) + size * LOG_2


class OntoConstraint(Bijector):
    """A constraint's own `_constrain` and `_unconstrain`, with a Jacobian by differentiation."""

    constraint: Constraint = frozen_field()

    @property
    def domain(self) -> Constraint:
        return over_axes(constraints.real, self.constraint.event_rank)

    @property
    def codomain(self) -> Constraint:
        # Without their batch axes of size 1, the constraint's arrays mean what they did.
        is_single = math.prod(self.batch_shape) == 1
        return (map_held(self, jnp.reshape) if is_single else self).constraint

    def _forward_shape(self, shape: Shape) -> Shape:
        if shape and not self._is_one_to_one(shape):
            name = type(self.constraint).__name__
            raise ValueError(
                f"{name}._constrain does not map unconstrained arrays of shape {shape} one to one "
                "onto values of that shape, so it has no Jacobian determinant. Write a Bijector, "
                f"and register it with bijectors.register_bijector({name})."
            )
        return shape

    def _is_one_to_one(self, shape: Shape) -> bool:
        if self.constraint._raw_shape(shape) != shape:
            return False
        if math.prod(self.batch_shape) != 1:
            return True
        with jax.ensure_compile_time_eval():
            jacobian = _jacobian(self.codomain, jnp.full(shape, 0.5))
        return is_traced(jacobian) or bool(np.linalg.matrix_rank(jacobian) == len(jacobian))

    def _forward(self, x: Floats) -> Floats:
        return self.constraint._constrain(x)

    def _inverse(self, y: Floats) -> Floats:
        return self.constraint._unconstrain(y)

    def _forward_log_det(self, x: Floats) -> Floats:
        if self._is_elementwise:
            return super()._forward_log_det(x)
        axes = ",".join(f"axis{i}" for i in range(self.constraint.event_rank))
        return jnp.vectorize(
            lambda x: jnp.linalg.slogdet(_jacobian(self.constraint, x))[1],
            signature=f"({axes})->()",
        )(x)


def _jacobian(constraint: Constraint, raw: Floats) -> Floats:
    return jax.jacfwd(constraint._constrain)(raw).reshape(raw.size, raw.size)
