"""Reading and checking what a score is given."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal.core.batched import Shape
from vernal.core.precision import at_least_float32
from vernal.core.trees import is_traced
from vernal.data.arrays import as_array, count_rows, first_true, is_table, warn_of_lost_digits
from vernal.data.between import Between
from vernal.data.columns import in_order, remembered, targets_of
from vernal.data.targets import read_targets
from vernal.data.weights import aligned, read_weights, without_masked
from vernal.distributions import Distribution
from vernal.distributions.structure import describe
from vernal.metrics.labels import class_count
from vernal.metrics.likelihood import is_foreign
from vernal.parameters.conversion import as_float, is_float, on_device

Pair = tuple[Distribution, Float[Array, "..."]]
Weighted = tuple[Distribution, Float[Array, "..."], Array | np.ndarray | None]


def read_prediction(pred: Any, caller: str) -> Distribution:
    """The prediction in at least float32."""
    if not isinstance(pred, Distribution):
        if isinstance(getattr(pred, "distribution", None), Distribution):
            raise TypeError(f"{caller} takes a distribution first. Pass {pred!r}.distribution.")
        raise TypeError(
            f"{caller} takes a distribution first, not a {type(pred).__name__}. Pass the result "
            "of vn.predict(model, x), or wrap numbers, as in dist.Normal(mean, stddev) or "
            "dist.Categorical(probs=probs)."
        )
    if math.prod(pred.batch_shape + pred.event_shape) == 0:
        raise ValueError("The prediction has no rows. Check what loaded or filtered the data.")
    return pred._widened()


def read_pair(pred: Any, y: Any, caller: str, *, are_labels: bool = False) -> Pair:
    """A prediction and float targets of its shape and width. One with no batch serves all rows."""
    return read_weighted(pred, y, None, caller, are_labels=are_labels)[:2]


def read_weighted(
    pred: Any, y: Any, weights: Any, caller: str, *, are_labels: bool = False
) -> Weighted:
    """`read_pair` and the weights, if there are any. Masked targets are replaced by real ones."""
    y, pred = by_name(pred, y), read_prediction(pred, caller)
    if isinstance(y, Between):
        raise TypeError(
            f"{caller} needs exact targets, not a Between. Censored ones are scored by metrics.nll."
        )
    refuse_groups(y)
    given = as_array(y, "y")
    if jnp.iscomplexobj(given):
        raise TypeError("y is complex. Give its real and imaginary parts as columns.")
    weights = read_score_weights(weights, given.shape)
    array = read_targets(y if given.ndim else given[None], "y", weights)
    count_rows(array, "y")
    _check_rows(pred, given.shape)
    count = pred._class_count if are_labels else class_count(pred)
    if count and not (is_traced(array) or is_traced(weights)):
        _check_labels(np.asarray(array), count, weights)
    if weights is not None:
        array = without_masked(array, weights)
    if not is_traced(weights):
        warn_of_lost_digits(given if weights is None else without_masked(given, weights), "y")
    dtype = pred._float_type
    if hasattr(y, "shape") and is_float(array):  # Lists have no float width of their own.
        dtype = max(dtype, at_least_float32(array.dtype), key=lambda kind: kind.itemsize)
    return pred._cast(dtype), on_device(as_float(array.reshape(given.shape), dtype)), weights


def by_name(pred: Any, y: Any) -> Any:
    """A frame of targets in the order of the prediction, if `predict` knew their names."""
    return in_order(y, remembered(pred).targets, "y") if targets_of(y) else y


def read_for_likelihood(pred: Any, y: Any, weights: Any, caller: str) -> tuple[Any, Any, Any]:
    """`read_weighted` that also takes censored targets, and another library's distribution."""
    if not (is_foreign(pred) or isinstance(y, Between)):
        return read_weighted(pred, y, weights, caller)
    refuse_groups(y)
    shape = y.shape if isinstance(y, Between) else as_array(y, "y").shape
    weights = read_score_weights(weights, shape)
    y = read_targets(y, "y", weights)
    if not is_foreign(pred):
        pred = read_prediction(pred, caller)
        _check_rows(pred, shape)
    return pred, y if weights is None else without_masked(y, weights), weights


def read_score_weights(weights: Any, shape: Shape) -> Any:
    """A score of no targets is NaN under a trace, where it cannot be refused."""
    if weights is None:
        return None
    weights = read_weights(weights, shape, "weights")
    return jnp.where(weights.any(), weights, jnp.nan) if is_traced(weights) else weights


def _check_rows(pred: Distribution, shape: Shape) -> None:
    serves_all_rows = not pred.batch_shape and len(shape) > len(pred.event_shape)
    check_target_shape(pred, shape, shape[:1] if serves_all_rows else ())


def read_labels(pred: Any, y: Any, weights: Any, caller: str) -> Weighted:
    return read_weighted(read_classifier(pred, caller), y, weights, caller, are_labels=True)


def read_classifier(pred: Any, caller: str, instead: str = "metrics.evaluate") -> Distribution:
    pred = read_prediction(pred, caller)
    if pred._class_count is None:
        raise TypeError(
            f"{caller} takes a Categorical, a Bernoulli, a mixture of them, or another family "
            f"whose support is 0 to K - 1, but the prediction is a {describe(pred)}. For numbers, "
            f"use {instead}."
        )
    return pred


def refuse_groups(y: Any) -> None:
    if y is None or isinstance(y, dict | Distribution):
        kind = "None" if y is None else f"a {type(y).__name__}"
        raise TypeError(
            f"y must be one array of targets, not {kind}. Stack several targets as its columns."
        )
    if isinstance(y, tuple) and not is_table(y):
        # Stacked, they would put targets first and rows second.
        raise TypeError("y must be one array of targets, not a tuple. Use numpy.column_stack(y).")


def check_target_shape(pred: Distribution, shape: Shape, rows: Shape) -> None:
    expected = rows + pred.batch_shape + pred.event_shape
    if shape == expected:
        return
    message = (
        f"targets have shape {shape} but the prediction has batch_shape {pred.batch_shape} "
        f"and event_shape {pred.event_shape}. "
    )
    if shape == (*expected, 1):
        square = jnp.broadcast_shapes(shape, expected) if len(expected) == 1 and not rows else None
        message += f"They would broadcast to {square}. " if square else ""
        raise ValueError(message + "Pass y[:, 0], or give the head event_size=1.")
    if (*shape, 1) == expected:
        raise ValueError(message + "Pass y[:, None], or drop the prediction's last axis.")
    if len(shape) == len(expected) and shape[1:] == expected[1:]:
        raise ValueError(message + f"Give targets of shape {expected}, one for each row predicted.")
    raise ValueError(
        message + f"Give targets of shape {expected}: labels as integers, not one-hot, and "
        "vectors to a head with event_size=."
    )


def _check_labels(y: np.ndarray, count: int, weights: Any) -> None:
    is_bad = ~np.isin(y.astype(np.float64), np.arange(count))
    if weights is not None:
        is_bad &= aligned(weights != 0, y.ndim)
    if is_bad.any():
        index = first_true(is_bad)
        raise ValueError(
            f"y holds {y[index]} in row {index[0]}, but the prediction's labels are 0 to "
            f"{count - 1}; {is_bad.sum()} of its values are not among them. Number labels from 0, "
            "as in training or with the classifier's encode_labels, and check num_classes."
        )


def read_mass(mass: Any) -> Any:
    """One probability. A traced one that is out of range gives NaN later."""
    if np.ndim(mass):
        raise ValueError(
            f"mass must be one number, such as 0.9, but it has shape {np.shape(mass)}. Make one "
            "call for each mass, and give targets only where they are asked for."
        )
    if is_traced(mass):
        return mass
    if np.asarray(mass).dtype.kind not in "fiu" or not 0 < float(mass) < 1:
        raise ValueError(f"mass must lie between 0 and 1, not {mass!r}. For 90%, pass 0.9.")
    return float(str(mass))  # As written: a float32 0.9 means 0.9.
