"""Refusing, before training, weights and targets that an objective cannot score."""

import contextlib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from vernal.core.programs import answer, run
from vernal.data.arrays import count_rows, first_true
from vernal.data.between import Between
from vernal.data.weights import aligned, has_weights, is_aligned, read_weights
from vernal.objectives.likelihood import parts_of
from vernal.objectives.padding import is_ready_made
from vernal.train import supports
from vernal.train.broadcasting import as_probe, refuse_broadcasting
from vernal.train.objective import evaluate

_NEIGHBOURS = 16


def check_targets(
    model: Any, objective: Any, data: Any, name: str, *, is_batch: bool = False
) -> Callable[[Any, str], None]:
    """Check `data`, and return the same check, made quick, for further batches of that form."""
    check = _Check(model, objective, data, name)
    check.weights(data, name, may_vanish=is_batch)
    if (predictions := check.predictions) is not None:
        support = predictions.support
        if predictions.is_varying and is_ready_made(objective):
            support = supports.fixed_support(model, *parts_of(data)[:2], support)
        check.targets(predictions, support, data, name)
    return check


class _Check:
    """An objective of a user's own may read the data in any way, and give any value a meaning,
    as padding for instance. So its data are refused only if its loss on them is not finite."""

    def __init__(self, model: Any, objective: Any, data: Any, name: str) -> None:
        self._model, self._objective, self.predictions = model, objective, None
        self._harmless: set[Any] = set()
        with contextlib.suppress(Exception):
            self.predictions = answer(supports.describe_predictions, model, as_probe(data))
            return
        if is_ready_made(objective):
            answer(supports.describe_predictions, model, data)  # For an error with the true shapes.
        else:
            refuse_broadcasting(model, objective, data, name)

    def __call__(self, batch: Any, name: str) -> None:
        self.weights(batch, name, may_vanish=True)
        if self.predictions is not None:
            self.targets(self.predictions, self.predictions.support, batch, name)

    def weights(self, data: Any, name: str, *, may_vanish: bool) -> None:
        if not has_weights(data):
            return
        if not is_ready_made(self._objective):
            if self.predictions is None or not (is_negative := np.asarray(data[2]) < 0).any():
                return
            if self._is_harmless("negative weight", data, first_true(is_negative)[0]):
                return
        read_weights(data[2], data[1].shape, f"{name}[2]", may_vanish=may_vanish)

    def targets(
        self, predictions: supports.Predictions, support: Any, data: Any, name: str
    ) -> None:
        _, y, weights = parts_of(data)
        flags = _counted(supports.is_outside(support, y), weights)
        if flags.any() and (
            is_ready_made(self._objective)
            or not self._is_harmless("outside", data, first_true(flags)[0])
        ):
            raise _refusal(predictions, support, data, name, flags, "is out of range")
        for side, edge in enumerate(supports.on_edges(support, y)):
            flags = _counted(edge, weights)
            if flags.any() and not self._is_harmless(side, data, first_true(flags)[0]):
                fault = "is on the edge of the support, where the likelihood is 0 or infinite"
                raise _refusal(predictions, support, data, name, flags, fault)

    def _is_harmless(self, kind: Any, data: Any, row: int) -> bool:
        """Whether the loss is finite on this row. Each `kind` of doubt is settled once."""
        if kind not in self._harmless:
            spread = 0 if is_ready_made(self._objective) else 1
            rows = (row + spread * np.arange(_NEIGHBOURS)) % count_rows(data)
            batch = jax.tree.map(lambda array: array[rows], data)
            with contextlib.suppress(Exception):  # It may take batches of one size only.
                if not np.isfinite(run(_loss, self._objective, self._model, batch)):
                    return False
            self._harmless.add(kind)
        return True


def _loss(objective: Any, model: Any, batch: Any) -> Any:
    return evaluate(objective, supports.nudged(model), batch, jax.random.key(0))[0]


def _counted(flags: np.ndarray, weights: Any) -> np.ndarray:
    if weights is None or not is_aligned(weights, flags.shape):
        return flags
    return flags & aligned(np.asarray(weights) != 0, flags.ndim)


def _refusal(
    predictions: supports.Predictions, support: Any, data: Any, name: str, flags: Any, fault: str
) -> ValueError:
    (_, y, weights), index = parts_of(data), first_true(flags)
    is_counted = _counted(np.ones(y.shape, bool), weights)
    ends = [np.asarray(end) for end in jax.tree.leaves(y)]
    shown = " and ".join(str(end[index]) for end in ends)
    values = np.concatenate([end[is_counted & np.isfinite(end)] for end in ends]).astype(float)
    support = jax.tree.map(lambda bound: bound[index] if np.ndim(bound) else bound, support)
    return ValueError(
        f"The target in row {index[0]} of {name} is {'between ' * isinstance(y, Between)}{shown}, "
        f"which {fault}: the support of the predicted {predictions.family} is every value that is "
        f"{support}. That is so for {flags.sum()} of the targets. "
        + supports.advice(predictions, values)
    )
