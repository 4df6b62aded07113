"""`biject_to`, and the maps that only it hands out."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal import constraints
from vernal.bijectors.base import Bijector
from vernal.bijectors.compound import Block, Chain
from vernal.bijectors.elementwise import Exp, Increasing, Sigmoid
from vernal.bijectors.stick_breaking import StickBreaking
from vernal.constraints import domains
from vernal.constraints.base import Constraint, Product
from vernal.constraints.vectors import log_weights, weights
from vernal.core.batched import Shape
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import linalg
from vernal.special.bounded import by_kind
from vernal.special.elementary import LOG_2, Floats


def biject_to(constraint: Any) -> Bijector:
    """The map from free real numbers onto a constraint, such as a distribution's `support`.

    >>> print(bijectors.biject_to(dist.Uniform(2.0, 6.0).support).forward(0.0))
    4.0
    """
    if not isinstance(constraint, Constraint):
        raise TypeError(f"biject_to takes a constraint, such as d.support, not {constraint!r}.")
    if constraint.is_discrete:
        raise ValueError(f"No smooth map reaches what is {constraint}. Sum over it instead.")
    if isinstance(constraint, Product):
        inner = biject_to(constraint.base)
        return Block(inner, constraint.rank) if constraint.rank else inner
    if constraint._is_box:
        return _onto_interval(constraint)
    for known, bijector in (
        (constraints.simplex, StickBreaking),
        (weights, lambda: Block(Exp(), 1)),
        (log_weights, lambda: Block(Chain([]), 1)),
        (constraints.lower_cholesky, LowerCholesky),
        (constraints.positive_definite, PositiveDefinite),
    ):
        if constraint._kind is known._kind:
            return bijector()
    raise NotImplementedError(f"There is no bijector onto what is {constraint}. Write a Bijector.")


def _onto_interval(constraint: Constraint) -> Bijector:
    if names := constraint._named_bounds():
        raise ValueError(f"The bound {names[0]!r} is a name. Give the constraint its value.")
    if all(isinstance(bound, int | float) for bound in constraint.bounds):
        plain = {(-math.inf, math.inf): Chain([]), (0, math.inf): Exp(), (0, 1): Sigmoid()}
        if constraint.bounds in plain:
            return plain[constraint.bounds]
    return Between(*constraint.bounds)


class Between(Increasing):
    """A sigmoid between two bounds, an exponential from one, and the identity with none."""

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


class LowerCholesky(Bijector):
    """From a lower triangle, row after row and with the logs of its diagonal, to the matrix."""

    domain = constraints.real_vector
    codomain = constraints.lower_cholesky

    def _forward_shape(self, shape: Shape) -> Shape:
        size = math.isqrt(2 * shape[0])
        if self._inverse_shape((size, size)) != shape:
            raise ValueError(f"{shape[0]} numbers fill no triangle. Give n (n + 1) / 2 for n rows.")
        return size, size

    def _inverse_shape(self, shape: Shape) -> Shape:
        if shape[0] != shape[1]:
            raise ValueError(f"The matrix has shape {shape}. Give a square one.")
        return self.codomain._raw_shape(shape)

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
