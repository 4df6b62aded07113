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
from vernal.ensemble.batching import apply_with_keys
from vernal.objectives.beta import BetaNLL
from vernal.objectives.likelihood import nll, predict_targets

_AMONG_ROWS = ((BATCH_AXIS, 2),)


class Padded(Module):
    """An objective for batches in which the first `count` rows repeat."""

    objective: Any
    count: Any

    def __call__(self, model: Any, batch: Any, key: Any) -> tuple[Float[Array, ""], Any]:
        places = jnp.arange(size := len(jax.tree.leaves(batch)[0]), dtype=self.count.dtype)
        losses, model = row_losses(self.objective, model, batch, key, places % self.count, size)
        total = jnp.where(places < self.count, losses, 0).sum()
        return total / self.count.astype(total.dtype), model


def is_ready_made(objective: Any) -> bool:
    return objective is nll or isinstance(objective, BetaNLL)


def current_meaning(objective: Any, model: Any, batch: Any, key: Any) -> Hashable:
    """A key under which the longer traces of a ready-made objective can be kept; for others None.

    A model may read a value from outside that has changed. A short trace of one row shows that.
    """
    objective = objective.objective if isinstance(objective, Padded) else objective
    if not is_ready_made(objective):
        return None
    try:
        if not isinstance(batch, tuple):
            return trace(objective, model, batch, key).identity()
        return trace(_on_row, model, _one_row(batch), key, axes=_AMONG_ROWS).identity()
    except Exception:
        return None  # If the model is at fault, tracing it as usual will say so.


def _one_row(batch: Any) -> Any:
    return shapes_of(batch[0], lambda shape: shape[1:])


def row_losses(
    objective: Any, model: Any, batch: Any, key: Any, places: Any, size: int
) -> tuple[Float[Array, " rows"], Any]:
    """The losses of rows that lie at these `places` of a batch of at most this `size`."""

    def run(model: Any, xs: Any, key: Any) -> tuple[Any, Any]:
        return apply_with_keys(model, xs, jax.random.split(key, size)[places])

    prediction, y, model = predict_targets(model, batch, key, run)
    losses = -prediction.log_prob(y) if objective is nll else objective.losses(prediction, y, model)
    return losses.mean(tuple(range(1, losses.ndim)), at_least_float32(losses.dtype)), model


def can_pad(objective: Any, model: Any, batch: Any, key: Any) -> bool:
    """Whether copies of rows would go unnoticed. All arrays are given as their shapes."""
    if not is_ready_made(objective):
        return False
    if not isinstance(batch, tuple):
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
    return call(model, x, key=key)
