"""Rejecting, before training, weights and targets that an objective cannot score."""

import contextlib
import warnings
from typing import Any

import equinox as eqx
import jax
import numpy as np

from vernal.core.programs import answer, run
from vernal.core.trees import path_name
from vernal.data.arrays import count_rows, first_true
from vernal.data.between import Between, is_between
from vernal.data.targets import read_targets
from vernal.data.weights import aligned, has_weights, is_aligned, read_weights
from vernal.nn.learnable import Learnable
from vernal.objectives.likelihood import parts_of
from vernal.objectives.padding import is_ready_made
from vernal.train import supports
from vernal.train.broadcasting import as_probe, reject_broadcasting
from vernal.train.objective import evaluate
from vernal.train.weighting import is_weighted

_NEIGHBOURS = 16


def check_targets(
    model: Any, objective: Any, data: Any, name: str, *, is_batch: bool = False
) -> "TargetCheck":
    """Check `data`, and return the same check, made quick, for further batches of that form."""
    check = TargetCheck(model, objective, data, name)
    check.weights(data, name, may_vanish=is_batch)
    for predictions in check.predictions:
        support = predictions.support
        if predictions.is_varying and is_ready_made(objective):
            support = supports.fixed_support(model, *parts_of(data)[:2], predictions)
        check.targets(predictions, support, data, name)
    if check.predictions:
        _warn_of_weights_as_targets(model, data)
    return check


def _warn_of_weights_as_targets(model: Any, data: Any) -> None:
    if not (isinstance(data, tuple) and len(data) == 2 and isinstance(model, Learnable)):
        return
    x, y = data
    if not (
        eqx.is_array(y) and hasattr(x, "shape") and is_aligned(y, x.shape) and len(x.shape) == 1
    ):
        return
    if np.min(y) >= 0 and (isinstance(x, Between) or np.min(x) < np.max(x)):
        warnings.warn(
            "A Learnable ignores x, so it is fitted to the second of these two arrays. If that "
            "is intended, pass it alone. If it holds weights, pass (None, y, weights).",
            stacklevel=5,
        )


class TargetCheck:
    """The check of weights and targets for batches of one form.

    A user's own objective may read the data in any way, and give any value a meaning, such as
    padding. So its targets are rejected only if its loss on them is not finite.

    Attributes:
        has_seen_weight: Whether any target so far has had a weight above 0.
    """

    def __init__(self, model: Any, objective: Any, data: Any, name: str) -> None:
        self._model, self.objective, self.predictions = model, objective, []
        self.is_weighted = is_weighted(objective, model, data)
        self.has_seen_weight = not self.is_weighted
        self._harmless: set[Any] = set()
        with contextlib.suppress(Exception):
            self.predictions = answer(supports.describe_predictions, model, as_probe(data))
            return
        if is_ready_made(objective):
            answer(supports.describe_predictions, model, data)  # For an error with the true shapes.
        else:
            reject_broadcasting(model, objective, data, name)

    def __call__(self, batch: Any, name: str) -> None:
        self.weights(batch, name, may_vanish=True)
        for predictions in self.predictions:
            self.targets(predictions, predictions.support, batch, name)

    def weights(self, data: Any, name: str, *, may_vanish: bool) -> None:
        if self.is_weighted:
            given = data[2]
            self.has_seen_weight |= bool(
                read_weights(given, given.shape, f"{name}[2]", may_vanish=may_vanish).any()
            )
        elif has_weights(data):
            # Zeros in the third array have excused missing targets, but it may not be a mask.
            for path, y in jax.tree.leaves_with_path(data[1], is_between):
                mask = ~np.isfinite(np.asarray(y if eqx.is_inexact_array(y) else 0))
                if mask.any() and not self._is_harmless(path, data, first_true(mask)[0]):
                    read_targets(y, path_name(f"{name}[1]", path))

    def targets(
        self, predictions: supports.Predictions, support: Any, data: Any, name: str
    ) -> None:
        y, weights = predictions.targets(parts_of(data)[1]), data[2] if self.is_weighted else None
        outside = _counted(supports.is_outside(support, y), weights)
        if outside.any() and (
            is_ready_made(self.objective)
            or not self._is_harmless(("outside", predictions.part), data, first_true(outside)[0])
        ):
            raise _target_error(predictions, support, y, weights, name, outside, "is out of range")
        for side, edge in enumerate(supports.on_edges(support, y)):
            mask, kind = _counted(edge, weights), (side, predictions.part)
            if mask.any() and not self._is_harmless(kind, data, first_true(mask)[0]):
                fault = "is on the edge of the support, where the likelihood is 0 or infinite"
                raise _target_error(predictions, support, y, weights, name, mask, fault)

    def _is_harmless(self, kind: Any, data: Any, row: int) -> bool:
        """Whether the loss is finite on this row. Each `kind` of doubt is settled once."""
        if kind not in self._harmless:
            spread = 0 if is_ready_made(self.objective) else 1
            rows = (row + spread * np.arange(_NEIGHBOURS)) % count_rows(data)
            batch = jax.tree.map(lambda array: array[rows], data)
            with contextlib.suppress(Exception):  # It may take batches of one size only.
                if not np.isfinite(run(_loss, self.objective, self._model, batch)):
                    return False
            self._harmless.add(kind)
        return True


def _loss(objective: Any, model: Any, batch: Any) -> Any:
    return evaluate(objective, supports.nudged(model), batch, jax.random.key(0))[0]


def _counted(mask: np.ndarray, weights: Any) -> np.ndarray:
    if weights is None or not is_aligned(weights, mask.shape):
        return mask
    return mask & aligned(np.asarray(weights) != 0, mask.ndim)


def _target_error(
    predictions: supports.Predictions,
    support: Any,
    y: Any,
    weights: Any,
    name: str,
    mask: Any,
    fault: str,
) -> ValueError:
    index = first_true(mask)
    if isinstance(y, Between):
        shown = f"between {np.asarray(y.low)[index]!s} and {np.asarray(y.high)[index]!s}"
        advice = "Correct or drop those rows, or predict a family that covers them."
    else:
        y = np.asarray(y)
        values = y[_counted(np.isfinite(y), weights)].astype(float)
        shown, advice = str(y[index]), supports.advice(predictions, values)
    support = jax.tree.map(lambda bound: bound[index] if np.ndim(bound) else bound, support)
    return ValueError(
        f"The target{predictions.place} in row {index[0]} of {name} is {shown}, which {fault}: the "
        f"support of the predicted {predictions.family} is every value that is {support}. That is "
        f"so for {mask.sum()} of the targets. {advice}"
    )
