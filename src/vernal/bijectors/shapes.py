"""The maps onto ordered vectors, angles, directions and correlation factors."""

import math

import jax.numpy as jnp
import numpy as np

from vernal import constraints
from vernal.bijectors.base import Bijector
from vernal.bijectors.elementwise import Increasing
from vernal.bijectors.for_constraints import FromTriangle
from vernal.core.batched import Shape
from vernal.special import linalg
from vernal.special.elementary import LOG_2, Floats, log1p, log_sigmoid, wrapped


class Ordered(Bijector):
    """Maps a first entry and the logs of successive differences to an increasing vector."""

    domain = constraints.real_vector
    codomain = constraints.ordered_vector

    def _forward(self, x: Floats) -> Floats:
        return jnp.concatenate([x[..., :1], jnp.exp(x[..., 1:])], -1).cumsum(-1)

    def _inverse(self, y: Floats) -> Floats:
        return jnp.concatenate([y[..., :1], jnp.log(jnp.diff(y))], -1)

    def _forward_log_det(self, x: Floats) -> Floats:
        return x[..., 1:].sum(-1)


class Angle(Increasing):
    """Maps the real line onto (-pi, pi) by pi tanh(x / 2). The inverse wraps its angle first."""

    codomain = constraints.circular

    def _forward(self, x: Floats) -> Floats:
        return math.pi * jnp.tanh(x / 2)

    def _inverse(self, y: Floats) -> Floats:
        return 2 * jnp.arctanh(wrapped(y) / math.pi)

    def _forward_log_det(self, x: Floats) -> Floats:
        return log_sigmoid(x) + log_sigmoid(-x) + math.log(2 * math.pi)


class Stereographic(Bijector):
    """Maps n - 1 numbers to a unit vector of n. The Jacobian is for the sphere's area measure."""

    domain = constraints.real_vector
    codomain = constraints.sphere

    def _forward_shape(self, shape: Shape) -> Shape:
        return (shape[0] + 1,)

    def _inverse_shape(self, shape: Shape) -> Shape:
        return (shape[0] - 1,)

    def _forward(self, x: Floats) -> Floats:
        shrink = 2 / (1 + (x * x).sum(-1, keepdims=True))
        return jnp.concatenate([shrink - 1, shrink * x], -1)

    def _inverse(self, y: Floats) -> Floats:
        first, rest = y[..., :1], y[..., 1:]
        # Near the pole, 1 + first has lost the digits that the other coordinates keep.
        behind = (rest * rest).sum(-1, keepdims=True) / (1 - jnp.minimum(first, 0))
        return rest / jnp.where(first < 0, behind, 1 + first)

    def _forward_log_det(self, x: Floats) -> Floats:
        return x.shape[-1] * (LOG_2 - log1p((x * x).sum(-1)))


class CorrCholesky(FromTriangle):
    """Fills the entries below a unit diagonal row by row, and scales the rows to unit length.

    The Jacobian is that of the entries below the diagonal.
    """

    codomain = constraints.corr_cholesky
    _has_diagonal = False

    def _forward(self, x: Floats) -> Floats:
        return self.codomain._constrain(x)

    def _inverse(self, y: Floats) -> Floats:
        return self.codomain._unconstrain(y)

    def _forward_log_det(self, x: Floats) -> Floats:
        logs = jnp.log(linalg.diagonal(self._forward(x)))
        return (np.arange(2, logs.shape[-1] + 2, dtype=x.dtype) * logs).sum(-1)
