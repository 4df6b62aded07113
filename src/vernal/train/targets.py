"""Refusing, before training, targets that the model's predictions cannot produce."""

from typing import Any

import equinox as eqx
import jax
import numpy as np

from vernal.core.skeleton import kernel, split
from vernal.nn.data import first_true
from vernal.nn.ensemble import Ensemble
from vernal.objectives import nll, predict_targets
from vernal.train.step import evaluate


def check_targets(model: Any, objective: Any, data: Any, name: str) -> None:
    try:
        support = _support(model, data)
    except Exception:
        if objective is nll:
            raise
        return  # Another objective may call the model, and read the data, in any way it likes.
    if support is None:
        return
    y = np.asarray(data[1] if isinstance(data, tuple) else data)
    is_outside = ~support.contains(y.astype(np.float64))
    if not is_outside.any():
        return
    index = first_true(is_outside)
    # Another objective may give such targets a meaning, as padding for instance.
    if objective is not nll and np.isfinite(_loss_near(model, objective, data, index[0])):
        return
    advice = (
        "Number labels from 0 (numpy.unique(y, return_inverse=True)), and check num_classes."
        if support.is_discrete
        else "Drop those rows, or predict a family that covers them."
    )
    raise ValueError(
        f"The target in row {index[0]} of {name} is {y[index]}, which is out of range: the "
        f"model's predictions are each {support}. {is_outside.sum()} targets are outside. {advice}"
    )


def _first_member(model: Any) -> Any:
    return eqx.nn.inference_mode(model[0] if isinstance(model, Ensemble) else model)


@kernel
def _support(model: Any, data: Any) -> Any:
    """The support of the predictions, unless it depends on their values. Nothing is computed."""
    support = predict_targets(_first_member(model), data, jax.random.key(0))[0].support
    return None if split(support)[0] else support


def _loss_near(model: Any, objective: Any, data: Any, row: int) -> Any:
    batch = jax.tree.map(lambda array: array[max(row - 8, 0) : row + 8], data)
    return evaluate(objective, _first_member(model), batch, jax.random.key(0))[0]
