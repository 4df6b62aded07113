"""What `fit` returns, and what it shows a callback on the way."""

import dataclasses
from typing import Any, Generic, TypeVar

import numpy as np

from vernal.train.state import TrainState

_Model = TypeVar("_Model")


@dataclasses.dataclass(frozen=True, eq=False)
class Run(Generic[_Model]):
    """What `fit` returns.

    Attributes:
        model: The model with each member's best parameters and state; without validation, its last.
            With `average`, the parameters are the averaged ones.
        history: NumPy arrays. "loss" and each log of the objective have a row for each step.
            "validation_loss" and each "validation_<log>" have one for each step in
            "validation_step". "best_step" is the step that `model` is from, and "skipped" counts
            steps that were not finite. For an ensemble all but "validation_step" have a last axis
            of members, and losses and logs are NaN once a member has stopped.
        train_state: The state after the last step.
        first_step: The steps taken before this run, if it went on from a `TrainState`.
            "validation_step" and "best_step" include them.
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
    """What the `callback` of `fit` is given at each check.

    Attributes:
        step: The number of steps taken.
        logs: "loss" and the objective's logs, each as its mean since the check before, and this
            check's "validation_loss" and "validation_<log>". They are floats, or for an ensemble
            arrays with one for each member.
        model: The model as it would be returned now: with `average`, the averaged one.
    """

    step: int
    logs: dict[str, Any]
    model: _Model = dataclasses.field(repr=False)


def asks_to_stop(answer: Any) -> bool:
    """Only a boolean does. A callback may well end with a call that returns a count."""
    if not (isinstance(answer, bool) or getattr(answer, "dtype", None) == np.bool_):
        return False
    if np.size(answer) != 1:
        raise ValueError(
            f"The callback returned {np.size(answer)} booleans, but it stops the whole run or "
            "nothing. Reduce them with .all() or .any()."
        )
    return bool(np.all(answer))
