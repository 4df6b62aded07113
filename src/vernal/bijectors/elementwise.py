"""Increasing maps of the real line that have no parameters."""

import jax
import jax.numpy as jnp

from vernal import constraints
from vernal.bijectors.base import Bijector
from vernal.special.bounded import inverse_softplus
from vernal.special.elementary import LOG_2, Floats, log1mexp, log1p, log_sigmoid
from vernal.special.logs import Positive


class Increasing(Bijector):
    def _is_increasing(self) -> bool:
        return True


class Exp(Increasing):
    """A map onto the positive numbers: y = exp(x).

    >>> float(bijectors.Exp().forward_log_det_jacobian(3.0))
    3.0
    """

    codomain = constraints.nonnegative

    def _forward(self, x: Floats) -> Floats:
        return Positive.from_log(x).value

    def _inverse(self, y: Floats) -> Floats:
        return jnp.log(y)

    def _forward_log_det(self, x: Floats) -> Floats:
        return x


class Softplus(Increasing):
    """A map onto the positive numbers that is nearly linear for large x: y = log(1 + exp(x)).

    >>> float(bijectors.Softplus().forward(30.0))
    30.0
    """

    codomain = constraints.nonnegative

    def _forward(self, x: Floats) -> Floats:
        return -log_sigmoid(-x)

    def _inverse(self, y: Floats) -> Floats:
        return inverse_softplus(y)

    def _forward_log_det(self, x: Floats) -> Floats:
        return log_sigmoid(x)

    def _inverse_log_det(self, y: Floats) -> Floats:
        return -log1mexp(-y)


class Sigmoid(Increasing):
    """A map onto the numbers between 0 and 1: y = 1 / (1 + exp(-x)).

    >>> float(bijectors.Sigmoid().forward(0.0))
    0.5
    """

    codomain = constraints.unit_interval

    def _forward(self, x: Floats) -> Floats:
        return jax.nn.sigmoid(x)

    def _inverse(self, y: Floats) -> Floats:
        return jnp.log(y) - log1p(-y)

    def _forward_log_det(self, x: Floats) -> Floats:
        return log_sigmoid(x) + log_sigmoid(-x)

    def _inverse_log_det(self, y: Floats) -> Floats:
        return -jnp.log(y) - log1p(-y)


class Tanh(Increasing):
    """A map onto the numbers between -1 and 1: y = tanh(x).

    The forward log-determinant stays accurate even where y rounds to 1.

    >>> round(float(bijectors.Tanh().forward_log_det_jacobian(50.0)), 3)
    -98.614
    """

    codomain = constraints.interval(-1, 1)

    def _forward(self, x: Floats) -> Floats:
        return jnp.tanh(x)

    def _inverse(self, y: Floats) -> Floats:
        return (log1p(y) - log1p(-y)) / 2

    def _forward_log_det(self, x: Floats) -> Floats:
        return log_sigmoid(2 * x) + log_sigmoid(-2 * x) + 2 * LOG_2

    def _inverse_log_det(self, y: Floats) -> Floats:
        return -log1p(y) - log1p(-y)
