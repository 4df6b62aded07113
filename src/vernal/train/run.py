"""What `fit` returns, and what it shows a callback on the way."""

import dataclasses
from typing import Any, Generic, TypeVar

import numpy as np

from vernal.train.state import TrainState

_Model = TypeVar("_Model")


@dataclasses.dataclass(frozen=True, eq=False)
class Run(Generic[_Model]):
    """The result of `fit`: the trained model, its history and the final training state.

    Attributes:
        model: The trained model. Each member has the parameters and state of its best validation
            loss, or of its last step if there is no validation. With `average`, the parameters are
            the averaged ones.
        history: A dict of NumPy arrays. "loss" and each log of the objective have one row for each
            step. "validation_loss" and each "validation_<log>" have one row for each step listed in
            "validation_step". "best_step" is the step that `model` comes from, and "skipped" counts
            the steps that were skipped because they were not finite. For an ensemble, every entry
            except "validation_step" has a last axis of members, and a member's losses and logs are
            NaN after it has stopped.
        train_state: The `TrainState` after the last step. Pass it to `fit` to continue training.
        first_step: The number of steps taken before this run, if it continued from a `TrainState`.
            "validation_step" and "best_step" include these steps.
    """

    model: _Model
    history: dict[str, np.ndarray]
    train_state: TrainState
    first_step: int = 0

    def __repr__(self) -> str:
        return (
            f"Run(model={type(self.model).__name__}, steps={len(self.history['loss'])}, "
            f"best_step={self.history['best_step'].tolist()})"
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Progress(Generic[_Model]):
    """The progress of a run, which `fit` passes to its `callback` at each check.

    Attributes:
        step: The number of steps taken.
        logs: The means of "loss" and of the objective's logs since the previous check, and the
            "validation_loss" and each "validation_<log>" of this check. Each is a float, or for an
            ensemble an array with one value for each member.
        model: The model at this step. With `average`, it has the averaged parameters.
    """

    step: int
    logs: dict[str, Any]
    model: _Model = dataclasses.field(repr=False)


def asks_to_stop(answer: Any) -> bool:
    """Only a boolean stops a run, since a callback may end with a call that returns a count."""
    if not (isinstance(answer, bool) or getattr(answer, "dtype", None) == np.bool_):
        return False
    if np.size(answer) != 1:
        raise ValueError(
            f"The callback returned {np.size(answer)} booleans, but it can only stop the whole "
            "run, not single members. Reduce them with .all() or .any()."
        )
    return bool(np.all(answer))
