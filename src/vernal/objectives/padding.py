"""The ready-made objectives on a batch that is filled up with copies of its own rows.

One program then serves any number of rows. A copy has the key of its original too, so it cannot be
NaN where that is not.
"""

from collections.abc import Hashable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal.core.calling import BATCH_AXIS, call, splits_alike
from vernal.core.module import Module
from vernal.core.precision import at_least_float32
from vernal.core.programs import answer, shapes_of, trace
from vernal.data.weights import aligned
from vernal.metrics.likelihood import is_foreign
from vernal.objectives.likelihood import TargetLoss, log_likelihoods, nll, parts_of, predict_targets

_AMONG_ROWS = ((BATCH_AXIS, 2),)


class Adapted(Module):
    """An objective that adapts another to the batches of `fit`."""

    objective: Any


class Padded(Adapted):
    """An objective for batches in which the first `count` rows repeat."""

    count: Any

    def __call__(self, model: Any, batch: Any, key: Any) -> tuple[Float[Array, ""], Any]:
        places = jnp.arange(size := len(jax.tree.leaves(batch)[0]), dtype=self.count.dtype)
        is_real = places < self.count
        losses, weights, model = row_losses(
            self.objective, model, batch, key, places % self.count, size
        )
        total = jnp.where(is_real, losses, 0).sum()
        if weights is None:
            return total / self.count.astype(total.dtype), model
        weight = jnp.where(is_real, weights, 0).sum()
        return total / jnp.where(weight == 0, 1, weight), model


def is_ready_made(objective: Any) -> bool:
    return objective is nll or isinstance(objective, TargetLoss)


def current_meaning(objective: Any, model: Any, batch: Any, key: Any) -> Hashable:
    """A key under which the longer traces of a ready-made objective can be kept; for others None.

    A model may read a value from outside that has changed. A short trace of one row shows that.
    """
    while isinstance(objective, Adapted):
        objective = objective.objective
    if not is_ready_made(objective):
        return None
    try:
        if not _has_inputs(batch):
            return trace(objective, model, batch, key).identity()
        return trace(_on_row, model, _one_row(batch), key, axes=_AMONG_ROWS).identity()
    except Exception:
        return None  # If the model is at fault, tracing it as usual will say so.


def _has_inputs(batch: Any) -> bool:
    return isinstance(batch, tuple) and batch[0] is not None


def _one_row(batch: Any) -> Any:
    return shapes_of(batch[0], lambda shape: shape[1:])


def row_losses(
    objective: Any, model: Any, batch: Any, key: Any, places: Any, size: int
) -> tuple[Float[Array, " rows"], Any, Any]:
    """For rows at these `places` of a batch of at most this `size`: the mean of each one's weighted
    losses, its mean weight or None, and the new model."""
    predicted = predict_targets(
        model, batch, key, lambda key, _: jax.random.split(key, size)[places]
    )
    losses = -log_likelihoods(predicted) if objective is nll else objective.losses(predicted)
    dtype, weights = at_least_float32(losses.dtype), parts_of(batch)[2]
    if weights is None:
        return _row_means(losses, dtype), None, predicted.model
    weights = aligned(weights.astype(dtype), losses.ndim)
    losses = jnp.where(weights == 0, 0, losses.astype(dtype)) * weights
    return _row_means(losses, dtype), _row_means(weights, dtype), predicted.model


def _row_means(values: Any, dtype: Any) -> Float[Array, " rows"]:
    return values.mean(tuple(range(1, values.ndim)), dtype)


def can_pad(objective: Any, model: Any, batch: Any, key: Any) -> bool:
    """Whether copies of rows would go unnoticed. All arrays are given as their shapes."""
    if not is_ready_made(objective):
        return False
    if not _has_inputs(batch):
        return True  # The model sees no rows.
    if not answer(splits_alike, key):
        return False
    try:
        alone, among_rows = (
            trace(_on_row, model, _one_row(batch), key, remembers=True, axes=axes).program
            for axes in ((), _AMONG_ROWS)
        )
    except Exception:
        return False  # If the model itself is at fault, tracing it as usual will say so.
    return alone == among_rows and not alone.is_observable


def _on_row(model: Any, x: Any, key: Any) -> Any:
    output, model = call(model, x, key=key)
    if is_foreign(output):
        raise TypeError("Its arrays may lie outside any pytree, where no trace would show them.")
    return output, model
