"""Training and validating on `(x, y, weights)`, where a batch's loss is its weighted mean."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.dataflow import Sources
from vernal.core.programs import shapes_of
from vernal.data.weights import WEIGHTS, has_weights
from vernal.objectives.padding import Adapted, is_ready_made
from vernal.train.objective import at_step, evaluate
from vernal.train.state import first_member


def is_weighted(objective: Any, model: Any, data: Any) -> bool:
    """Whether the third array of the data holds weights.

    For a user's own objective it does only if the objective passes it as weights to one of Vernal's
    objectives or scores.
    """
    if not has_weights(data) or is_ready_made(objective):
        return has_weights(data)

    def loss(weights: Any, rest: Any) -> Any:
        batch = jax.tree.unflatten(jax.tree.structure(data), [*rest, weights])
        return objective(first_member(model), batch, jax.random.key(0))[0]

    if not hasattr(data[2], "shape"):
        return False
    *rest, weights = jax.tree.leaves(shapes_of(data, lambda shape: (min(shape[0], 64), *shape[1:])))
    try:
        return 0 in Sources().named(jax.make_jaxpr(loss)(weights, rest).jaxpr, WEIGHTS)
    except Exception:
        return False  # If the objective itself is at fault, the first step will say so.


def with_unit_weights(dataset: Any, objective: Any) -> Any:
    """A ready-made objective sums weights as they are, so they get a mean of 1."""
    if not (is_ready_made(objective) and has_weights(dataset)):
        return dataset
    weights = np.asarray(dataset[2], np.float64)
    return *dataset[:2], (weights / weights.mean()).astype(jnp.result_type(float))


class Unbiased(Adapted):
    """An objective for batches from a table whose weights have this `mean`.

    A batch's weighted mean alone would let a rare, heavy row count for one batch at most. So the
    gradient is scaled by the batch's share of the weight. The loss stays as it is.
    """

    mean: Any

    @classmethod
    def on(cls, objective: Any, dataset: Any) -> "Unbiased":
        mean = np.asarray(dataset[2]).mean(dtype=np.float64)
        return cls(objective, np.asarray(mean, jnp.result_type(float)))

    def __call__(self, model: Any, batch: Any, key: Any, *, step: Any) -> tuple[Any, Any, Any]:
        loss, model, logs = evaluate(at_step(self.objective, step), model, batch, key)
        share = (batch[2].astype(self.mean.dtype) / self.mean).mean().astype(loss.dtype)
        fixed = jax.lax.stop_gradient(loss)
        return fixed + share * (loss - fixed), model, logs
