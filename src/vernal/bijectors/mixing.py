"""Linear maps that mix the coordinates between the layers of a flow."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.lax.linalg import triangular_solve
from jaxtyping import Array, Float, Int

from vernal import constraints
from vernal.bijectors.hooks import WithLogDet
from vernal.bijectors.layer import Bounds, OfVectors, plain_bounds
from vernal.constraints import Constraint
from vernal.constraints.base import over_axes
from vernal.core.annotations import Count, Numeric
from vernal.core.counts import positive_count
from vernal.core.module import Module, field
from vernal.core.trees import is_traced
from vernal.parameters.conversion import as_numbers
from vernal.special import linalg
from vernal.special.elementary import Floats


class Permute(OfVectors):
    """A permutation of the coordinates: y = x[order].

    Args:
        order: A permutation of the integers from 0 to size - 1.
        within: The interval in which every coordinate lies. Set it when the permutation stands
            between layers with a bounded domain.

    >>> print(bijectors.Permute([2, 0, 1]).forward([10.0, 20.0, 30.0]))
    [30. 10. 20.]
    """

    order: Int[Array, "... size"]
    _bounds: Bounds = field(static=True, repr=False)
    _is_affine = _scores_bounds = True

    def __init__(self, order: Numeric, *, within: Constraint = constraints.real) -> None:
        if not (isinstance(within, Constraint) and within._is_box):
            raise TypeError(
                f"Permute: within must be an interval, such as spline.domain, not {within!r}."
            )
        self._bounds = plain_bounds(within)
        numbers = as_numbers([*order] if isinstance(order, range) else order, "order")
        if np.ndim(numbers) != 1 or not jnp.issubdtype(numbers.dtype, jnp.integer):
            raise TypeError(
                f"Permute: order must be a vector of integers, such as [1, 0], not {order!r}."
            )
        if not is_traced(numbers) and not _is_permutation(np, np.asarray(numbers)):
            raise ValueError(
                f"Permute: order must hold each of 0 to {len(numbers) - 1} once, but it is {order}."
            )
        self.order = jnp.asarray(numbers, np.int32)

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return self.order.shape[-1]

    @property
    def domain(self) -> Constraint:
        return over_axes(constraints.interval(*self._bounds), 1)

    codomain = domain

    def _is_valid(self) -> Any:
        return _is_permutation(jnp, self.order)

    def _forward_and_log_det(self, x: Floats) -> WithLogDet:
        return x[..., self.order], jnp.zeros((), x.dtype)

    def _inverse_and_log_det(self, y: Floats) -> WithLogDet:
        places = np.arange(self.size, dtype=np.int32)
        back = jnp.where(self.order == places[:, None], places, 0).sum(-1)
        return y[..., back], jnp.zeros((), y.dtype)


def _is_permutation(xp: Any, order: Any) -> Any:
    places = xp.arange(order.shape[-1], dtype=order.dtype)
    return (order[..., None, :] == places[:, None]).any(-1).all(-1)


class Factors(Module):
    """The weights of an `LULinear`, which may be any real numbers.

    `weight` has L below its diagonal, U above it, and on it the logs of the diagonal of U.
    """

    weight: Float[Array, "... size size"]
    bias: Float[Array, "... size"]

    def matrices(self) -> tuple[Floats, Floats]:
        diagonal = jnp.exp(linalg.diagonal(self.weight))
        lower = linalg.with_diagonal(jnp.tril(self.weight), jnp.ones_like(diagonal))
        return lower, linalg.with_diagonal(jnp.triu(self.weight), diagonal)


class LULinear(OfVectors):
    """A learned linear map that is always invertible: y = L U x + bias.

    L is lower triangular with a diagonal of ones, and U is upper triangular with a positive
    diagonal, as in Kingma and Dhariwal (2018). The map is initialised to the identity, and its
    weights are trained like those of a network.

    Args:
        size: The number of coordinates.

    Attributes:
        factors: The trainable arrays, `weight` and `bias`. `weight` holds L below its diagonal, U
            above it, and the logs of the diagonal of U on it.

    >>> print(bijectors.LULinear(2).forward([3.0, 4.0]))
    [3. 4.]
    """

    factors: Factors
    domain = codomain = constraints.real_vector
    _is_affine = True

    def __init__(self, size: Count) -> None:
        size = positive_count(size, "size")
        self.factors = Factors(jnp.zeros((size, size)), jnp.zeros(size))

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return self.factors.bias.shape[-1]

    def _forward_and_log_det(self, x: Floats) -> WithLogDet:
        matrix = jnp.matmul(*self.factors.matrices(), precision="highest")
        return linalg.multiply(matrix, x) + self.factors.bias, jnp.trace(self.factors.weight)

    def _inverse_and_log_det(self, y: Floats) -> WithLogDet:
        # The rows that share the weights then share one inverse.
        lower, upper = self.factors.matrices()
        inverse = triangular_solve(upper, linalg.invert_lower(lower), left_side=True)
        return linalg.multiply(inverse, y - self.factors.bias), -jnp.trace(self.factors.weight)
