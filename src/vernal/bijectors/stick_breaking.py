"""The map onto the simplex."""

import jax.numpy as jnp
import numpy as np

from vernal import constraints
from vernal.bijectors.base import Bijector
from vernal.core.batched import Shape
from vernal.special.elementary import Floats, log_sigmoid


class StickBreaking(Bijector):
    """The stick-breaking map from K - 1 real numbers onto the simplex of K proportions.

    Each input sets, on the logit scale, the fraction that its proportion takes of what the earlier
    proportions leave. Inputs of zero give equal proportions. The Jacobian is that of the first K -
    1 proportions, which are also the coordinates in which `Dirichlet` has its density.

    >>> print(bijectors.StickBreaking().forward(jnp.zeros(3)).round(4))
    [0.25 0.25 0.25 0.25]
    """

    domain = constraints.real_vector
    codomain = constraints.simplex

    def _forward_shape(self, shape: Shape) -> Shape:
        return (shape[0] + 1,)

    def _inverse_shape(self, shape: Shape) -> Shape:
        return (shape[0] - 1,)

    def _forward(self, x: Floats) -> Floats:
        return jnp.exp(_log_shares(x))

    def _inverse(self, y: Floats) -> Floats:
        later = y[..., :0:-1].cumsum(-1)[..., ::-1]
        return jnp.log(y[..., :-1]) - jnp.log(later) + _log_counts(later)

    def _forward_log_det(self, x: Floats) -> Floats:
        return _log_shares(x).sum(-1)

    def _inverse_log_det(self, y: Floats) -> Floats:
        return -jnp.log(y).sum(-1)


def _log_counts(x: Floats) -> np.ndarray:
    """For each break, the log of the number of shares after it."""
    return np.log(np.arange(x.shape[-1], 0, -1)).astype(x.dtype)


def _log_shares(x: Floats) -> Floats:
    logits, zero = x - _log_counts(x), jnp.zeros((*x.shape[:-1], 1), x.dtype)
    left = jnp.concatenate([zero, log_sigmoid(-logits).cumsum(-1)], -1)
    return left + jnp.concatenate([log_sigmoid(logits), zero], -1)
