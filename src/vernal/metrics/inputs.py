"""Reading and checking what a score is given."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal.core.batched import Shape
from vernal.core.precision import at_least_float32
from vernal.core.trees import is_traced
from vernal.data.arrays import (
    as_array,
    count_rows,
    first_true,
    is_table,
    narrowed,
    warn_of_lost_digits,
)
from vernal.data.between import Between
from vernal.data.columns import in_order, remembered, targets_of
from vernal.data.targets import read_targets
from vernal.data.weights import aligned, read_weights, without_masked
from vernal.distributions import Distribution
from vernal.distributions.compound.joint_base import TreeValued, has_tree_values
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
    if has_tree_values(pred):
        place = pred._first_place
        raise TypeError(
            f"{caller} takes a distribution of arrays, but the values of a {describe(pred)} are "
            f"pytrees. Pass one part at a time, as pred.parts{place} with y{place}. metrics.nll "
            "scores all parts together."
        )
    _refuse_empty(pred.batch_shape + pred.event_shape)
    return pred._widened()


def _refuse_empty(shape: Shape) -> None:
    if math.prod(shape) == 0:
        raise ValueError("The prediction has no rows. Check what loaded or filtered the data.")


def read_pair(pred: Any, y: Any, caller: str, *, are_labels: bool = False) -> Pair:
    """A prediction and float targets of its shape and dtype. One with no batch serves all rows."""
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
    if hasattr(y, "shape") and is_float(array):  # Lists have no dtype of their own.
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


def read_tree_for_likelihood(pred: TreeValued, y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """The same for a prediction whose values are pytrees. Each part is read as if it were alone."""
    leaves, structure = pred._leaves_of(y, "y")
    named = pred._named_parts("y")
    leaves = [_whole(leaf, name) for leaf, (name, _) in zip(leaves, named, strict=True)]
    shapes = [leaf.shape for leaf in leaves]
    serves_all_rows = not pred.batch_shape and len(shapes[0]) > len(named[0][1].event_shape)
    shape = checked_tree_shapes(pred, shapes, shapes[0][:1] if serves_all_rows else ())
    _refuse_empty(shape)
    weights = read_score_weights(_weights_of_whole_values(weights, shape), shape)

    def read(leaf: Any, name: str, part: Distribution) -> Any:
        own = read_targets(leaf, name, weights)
        if not (isinstance(own, Between) or is_traced(own) or is_traced(weights)):
            if own.ndim and (count := class_count(part)):
                _check_labels(np.asarray(own), count, weights, name)
            warn_of_lost_digits(leaf if weights is None else without_masked(leaf, weights), name)
        return own if weights is None else without_masked(own, weights)

    pairs = zip(leaves, pred._named_parts("y", pred.parts), strict=True)
    return pred._widened(), structure.unflatten(read(leaf, *own) for leaf, own in pairs), weights


def read_tree_targets(pred: TreeValued, y: Any, weights: Any, is_shared: bool) -> tuple[Any, Any]:
    """The targets and weights of a batch. One prediction may be shared by all its rows."""
    leaves, structure = pred._leaves_of(y, "y")
    names = [name for name, _ in pred._named_parts("y")]
    leaves = list(map(_whole, leaves, names))
    rows = leaves[0].shape[:1] or (1,) if is_shared else ()
    shape = checked_tree_shapes(pred, [leaf.shape for leaf in leaves], rows)
    if weights is not None:
        given = _weights_of_whole_values(weights, shape)
        weights = read_weights(given, shape, "weights", may_vanish=True)
    return structure.unflatten(
        map(as_batch_targets, leaves, names, [weights] * len(names))
    ), weights


def as_batch_targets(y: Any, name: str, weights: Any) -> Any:
    """An array or a `Between`, in JAX's arrays, with real targets in place of masked ones."""
    given = read_targets(y, name, weights) if isinstance(y, Between) else as_array(y, name)
    given = given if weights is None else without_masked(given, weights)
    return jax.tree.map(lambda array: jnp.asarray(narrowed(array, name, y)), given)


def _whole(leaf: Any, name: str) -> Any:
    if isinstance(leaf, Between):
        return leaf
    refuse_groups(leaf, name)
    return as_array(leaf, name)


def checked_tree_shapes(pred: TreeValued, shapes: list[Shape], rows: Shape) -> Shape:
    """The axes that all the arrays of the targets begin with."""
    for (name, part), shape in zip(pred._named_parts("y"), shapes, strict=True):
        try:
            _check_shape(pred.batch_shape, part.event_shape, shape, rows)
        except ValueError as error:
            raise ValueError(f"For {name}: {error}") from None
    return rows + pred.batch_shape


def _weights_of_whole_values(weights: Any, shape: Shape) -> Any:
    if weights is None or isinstance(weights, dict):
        return weights
    array = as_array(weights, "weights")
    if array.ndim > len(shape):
        raise ValueError(
            f"The weights have shape {array.shape}, but the parts of a target are scored "
            f"together. Give weights of shape {shape}."
        )
    return weights


def read_score_weights(weights: Any, shape: Shape) -> Any:
    """A score of no targets is NaN under a trace, where it cannot raise."""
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


def is_group(y: Any) -> bool:
    """Whether `y` is several arrays of targets."""
    return isinstance(y, dict) or (isinstance(y, tuple) and not is_table(y))


def refuse_groups(y: Any, name: str = "y") -> None:
    if y is None or isinstance(y, dict | Distribution):
        kind = "None" if y is None else f"a {type(y).__name__}"
        raise TypeError(
            f"{name} must be one array of targets, not {kind}. Stack several targets as its "
            "columns, or predict a dist.Joint."
        )
    if is_group(y):
        # Stacked, they would put targets first and rows second.
        raise TypeError(
            f"{name} must be one array of targets, not a tuple. Use numpy.column_stack({name}), "
            "or predict a dist.Joint."
        )


def check_target_shape(pred: Distribution, shape: Shape, rows: Shape) -> None:
    _check_shape(pred.batch_shape, pred.event_shape, shape, rows)


def _check_shape(batch_shape: Shape, event_shape: Shape, shape: Shape, rows: Shape) -> None:
    expected = rows + batch_shape + event_shape
    if shape == expected:
        return
    message = (
        f"targets have shape {shape} but the prediction has batch_shape {batch_shape} "
        f"and event_shape {event_shape}. "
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


def _check_labels(y: np.ndarray, count: int, weights: Any, name: str = "y") -> None:
    is_bad = ~np.isin(y.astype(np.float64), np.arange(count))
    if weights is not None:
        is_bad &= aligned(weights != 0, y.ndim)
    if is_bad.any():
        index = first_true(is_bad)
        raise ValueError(
            f"{name} holds {y[index]} in row {index[0]}, but the prediction's labels are 0 to "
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
