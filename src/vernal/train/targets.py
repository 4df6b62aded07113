"""Refusing, before training, targets that the model's predictions cannot produce."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax import eval_shape

from vernal.core.programs import answer, shapes_of
from vernal.core.skeleton import split
from vernal.data.arrays import first_true
from vernal.distributions import Distribution
from vernal.ensemble.batching import apply
from vernal.ensemble.members import Ensemble
from vernal.objectives.likelihood import nll, predict_targets
from vernal.train.step import evaluate

# A number of rows that no layer is likely to have as a size.
_PROBE = 1009


def check_targets(model: Any, objective: Any, data: Any, name: str) -> Callable[[Any, str], None]:
    """Check `data`, and return the same check, made quick, for more data of that form."""
    check = functools.partial(
        _check_range, model, objective, _known_support(model, objective, data, name)
    )
    check(data, name)
    return check


def _known_support(model: Any, objective: Any, data: Any, name: str) -> Any:
    with contextlib.suppress(Exception):
        return answer(_support, model, _as_probe(data))
    if objective is nll:
        return answer(_support, model, data)  # For an error that shows the true shapes.
    # Another objective may call the model, and read the data, in any way it likes.
    _refuse_broadcasting(model, objective, data, name)
    return None


def _check_range(model: Any, objective: Any, support: Any, data: Any, name: str) -> None:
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


def _refuse_broadcasting(model: Any, objective: Any, data: Any, name: str) -> None:
    """Catch any objective that sets a column against a vector, and so averages over all pairs."""
    if not (isinstance(data, tuple) and len(data) > 1 and eqx.is_array(data[1])):
        return
    if data[1].shape[1:] not in ((), (1,)):
        return
    batch, key = _as_probe(data), jax.random.key(0)

    def output(batch: Any) -> Any:
        ys = apply(_first_member(model), batch[0], key)[0]
        return np.zeros(ys.batch_shape + ys.event_shape) if isinstance(ys, Distribution) else ys

    try:
        shape = eval_shape(output, batch).shape
        if {shape, batch[1].shape} != {(_PROBE,), (_PROBE, 1)}:
            return
        program = jax.make_jaxpr(lambda b: objective(_first_member(model), b, key)[0])(batch)
    except Exception:
        return  # If the objective itself is at fault, the first step will say so.
    if f"[{_PROBE},{_PROBE}]" in str(program):
        rows = len(data[1])
        raise ValueError(
            f"The targets of {name} have shape {data[1].shape} but the predictions "
            f"{(rows, *shape[1:])}, and the objective broadcasts them to {(rows, rows)}. "
            f"Pass {'y[:, None]' if shape[1:] else 'y[:, 0]'}."
        )


def _as_probe(data: Any) -> Any:
    return shapes_of(data, lambda shape: (_PROBE, *shape[1:]))


def _first_member(model: Any) -> Any:
    return eqx.nn.inference_mode(model[0] if isinstance(model, Ensemble) else model)


def _support(model: Any, data: Any) -> Any:
    """The support of the predictions, unless it depends on their values. Nothing is computed."""
    support = predict_targets(_first_member(model), data, jax.random.key(0))[0].support
    return None if split(support)[0] else support


def _loss_near(model: Any, objective: Any, data: Any, row: int) -> Any:
    batch = jax.tree.map(lambda array: array[max(row - 8, 0) : row + 8], data)
    return evaluate(objective, _first_member(model), batch, jax.random.key(0))[0]
