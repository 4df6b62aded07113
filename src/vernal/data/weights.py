"""Weights of rows, or of positions in them. A weight of 0 masks its target."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.ad_checkpoint import checkpoint_name

from vernal.core.batched import Shape
from vernal.core.trees import is_traced
from vernal.data.arrays import as_array, checked_finite, first_true, place_of

WEIGHTS = "vernal_weights"  # Marks them in a jaxpr, for `fit` to see what an objective weighs by.


def has_weights(data: Any) -> bool:
    """Whether checked data have the form `(x, y, weights)`."""
    return isinstance(data, tuple) and len(data) == 3 and data[2] is not None


def is_aligned(weights: Any, shape: Shape) -> bool:
    return weights.ndim > 0 and weights.shape == shape[: weights.ndim]


def aligned(weights: Any, rank: int) -> Any:
    """With last axes of size 1, to broadcast against an array of this rank."""
    return weights.reshape(weights.shape + (1,) * (rank - weights.ndim))


def read_weights(given: Any, shape: Shape, name: str, *, may_vanish: bool = False) -> Any:
    """Floats of at most 1, for targets of this shape. Traced ones that are invalid become NaN."""
    if isinstance(given, dict):
        raise TypeError(f"{name} must be one array of weights, not a dict.")
    weights, dtype = as_array(given, name), jnp.result_type(float)
    if jnp.iscomplexobj(weights):
        raise TypeError(f"{name} is complex. Give real weights.")
    if not is_aligned(weights, shape):
        column = " Pass weights[:, 0]." if weights.shape == (*shape[:1], 1) else ""
        raise ValueError(
            f"{name} has shape {weights.shape}, but the targets {shape}. Give a weight for each "
            f"row, or for each position in a row.{column}"
        )
    if is_traced(weights):
        weights = checkpoint_name(weights, WEIGHTS).astype(dtype)
        largest = jax.lax.stop_gradient(weights.max())
        return jnp.where(weights < 0, jnp.nan, weights / jnp.where(largest > 0, largest, 1))
    weights = checked_finite(np.asarray(weights), name, given)
    if (is_negative := weights < 0).any():
        index = first_true(is_negative)
        raise ValueError(
            f"{name} holds the negative weight {weights[index]!s}{place_of(index, given)}. Weights "
            "must be at least 0, and a weight of 0 leaves its target out."
        )
    if not (weights.any() or may_vanish):
        raise ValueError(
            f"All weights in {name} are 0, so no target counts. Give some row a positive weight."
        )
    return (weights / np.float64(weights.max() or 1)).astype(dtype)


def without_masked(y: Any, weights: Any) -> Any:
    """With a real target in place of each masked one, whose NaN would reach the gradient."""
    xp: Any = jnp if any(map(is_traced, jax.tree.leaves((y, weights)))) else np
    is_kept = weights != 0

    def filled(array: Any) -> Any:
        array = xp.asarray(array)
        first = array.reshape(-1, *array.shape[weights.ndim :])[is_kept.argmax()]
        # If all are masked: a half is inside most supports, and rounds to a label.
        first = xp.where(is_kept.any(), first, xp.asarray(0.5).astype(array.dtype))
        return xp.where(aligned(is_kept, array.ndim), array, first[(None,) * weights.ndim])

    return jax.tree.map(filled, y)


def row_weights(weights: np.ndarray) -> np.ndarray:
    """The mean weight in each row."""
    return weights.reshape(len(weights), -1).mean(1, np.float64)
