"""What the estimators choose from the number of rows."""

import dataclasses
import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal.distributions.units import Units
from vernal.objectives.likelihood import Predicted, TargetLoss, log_likelihoods
from vernal.train.run import Run

_FADED_NOISE, _LATE_SHARE = 0.03, 0.75
_MEDIUM = 4000  # Rows. Past here a table gets more steps, and less noise to begin with.
_LARGE = 8000
_MOST_HELD_OUT = 5000
_SURPRISE = 15  # In nats for each number, in standard units: over 5 standard deviations.


class Recipe(NamedTuple):
    """`gap` is how far, in nats, the held-out loss may lie above the training loss. `more_steps`
    follow the `steps` only on data so clean that the noise has faded."""

    steps: int
    more_steps: int
    batch_size: int
    validation: float
    noise: float
    gap: float

    @classmethod
    def for_rows(cls, rows: int, *, has_labels: bool) -> "Recipe":
        """Ten times the rows get about three times the steps, on batches up to twice as large.

        A label says less than a number, so a classifier overfits sooner.
        """
        growth, least_batch = max(1, rows / _MEDIUM), 64 if has_labels and rows < _LARGE else 128
        steps = min(max(300, 10 * rows), round(1500 * math.sqrt(growth)))
        share = 0.2 if rows < 100 else min(0.1, _MOST_HELD_OUT / rows)
        return cls(
            steps=steps,
            more_steps=2 * steps if rows < _LARGE else 0,
            batch_size=least_batch if rows < 80_000 else 256 if rows < 800_000 else 512,
            validation=share,
            noise=max(0.15 / growth**2, 1e-3),
            # The loss of a few held-out rows is far from its mean by chance alone.
            gap=0.02 if has_labels else 0.1 + 1 / math.sqrt(max(share * rows, 20)),
        )


def has_more_to_learn(run: Run[Any]) -> bool:
    """Whether most members ended with little noise, and were still improving near the end."""
    noise = np.exp(np.median(run.train_state.model.members._noise.log_variance))
    is_late = np.median(run.history["best_step"]) >= _LATE_SHARE * len(run.history["loss"])
    return bool(is_late and noise < _FADED_NOISE)


@dataclasses.dataclass(frozen=True)
class RobustNLL(TargetLoss):
    """The NLL, in which an outlier of a location-scale family counts as in a heavy tail.

    Otherwise one such target would decide the gradient of its batch, and the checkpoint to keep.
    """

    def losses(self, predicted: Predicted) -> Float[Array, "..."]:
        losses, prediction = -log_likelihoods(predicted), predicted.prediction
        if prediction._units is not Units.SHIFT_AND_SCALE:
            return losses
        limit = jnp.sum(_SURPRISE + jnp.log(predicted.model._target_unit))
        return jnp.minimum(losses, limit) + jnp.log1p(jnp.maximum(losses - limit, 0))
