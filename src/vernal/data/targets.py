"""Reading data that hold targets, which may be masked or censored."""

import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.trees import children, is_traced, path_name
from vernal.data.arrays import (
    as_array,
    checked_finite,
    count_rows,
    first_true,
    is_table,
    narrowed,
    place_of,
)
from vernal.data.between import Between
from vernal.data.weights import aligned, has_weights, is_aligned


def as_examples(data: Any, name: str) -> Any:
    """`as_dataset`, but for the infinite ends of a `Between`, and for masked targets."""
    weights, y_path = None, ()
    if has_weights(data) and not is_table(data) and _is_whole(data[2]):
        _, y_key, weights_key = (key for key, _ in children(data) or ())
        weights, y_path = as_array(data[2], path_name(name, (weights_key,))), (y_key,)

    def read(path: Any, value: Any) -> Any:
        return read_targets(value, path_name(name, path), weights if path[:1] == y_path else None)

    dataset = jax.tree.map_with_path(
        read, data, is_leaf=lambda node: is_table(node) or isinstance(node, Between)
    )
    count_rows(dataset, name)
    return dataset


def _is_whole(node: Any) -> bool:
    return is_table(node) or children(node) is None


def read_targets(y: Any, name: str, weights: Any = None) -> Any:
    """An array or a `Between` in JAX's dtypes, checked wherever its weight is not 0."""
    if not isinstance(y, Between):
        array = as_array(y, name)
        is_masked = _mask(weights, array.shape)
        return checked_finite(_narrowed(array, name, y, is_masked), name, y, is_masked)
    is_masked = _mask(weights, y.shape)
    if not (is_traced(y.low) or is_traced(y.high) or is_traced(weights)):
        _check_ends(np.asarray(y.low), np.asarray(y.high), name, is_masked)
    narrow = jax.tree.map(lambda end: _narrowed(end, name, None, is_masked), y)
    if isinstance(y.low, np.ndarray) and isinstance(y.high, np.ndarray):
        _warn_of_closed_intervals((y.low < y.high) & (narrow.low == narrow.high), name)
    return narrow


def _warn_of_closed_intervals(is_closed: np.ndarray, name: str) -> None:
    if is_closed.any():
        warnings.warn(
            f"The interval{place_of(first_true(np.asarray(is_closed)))} of {name} is too narrow "
            "for float32 at its magnitude, and counts as an exact value. Subtract an offset "
            "first, or turn on jax_enable_x64.",
            stacklevel=2,
        )


def _mask(weights: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    if weights is None or not is_aligned(weights, shape):
        return None
    # Traced weights may mask any target.
    is_masked = True if is_traced(weights) else aligned(np.asarray(weights) == 0, len(shape))
    return np.broadcast_to(is_masked, shape)


def _narrowed(array: Any, name: str, source: Any, is_masked: np.ndarray | None) -> Any:
    """A masked target may be a filler too large for 32 bits."""
    if is_masked is not None and isinstance(array, np.ndarray) and array.dtype.kind in "fiu":
        dtype = jax.dtypes.canonicalize_dtype(array.dtype)
        limits = (np.finfo if array.dtype.kind == "f" else np.iinfo)(dtype)
        array = np.where(is_masked, np.clip(array, limits.min, limits.max), array)
    return narrowed(array, name, source)


def _check_ends(low: np.ndarray, high: np.ndarray, name: str, is_masked: np.ndarray | None) -> None:
    if jnp.iscomplexobj(low) or jnp.iscomplexobj(high):
        raise TypeError(f"{name} has complex ends. Give real numbers.")
    faults = {
        "has a missing end. Give -inf or inf for an end that is open": np.isnan(low + 0.0)
        | np.isnan(high + 0.0),
        "has low > high. Give the lower end first": low > high,
        "holds no finite number. Give (t, inf) for right censoring, and (-inf, t) for left": (
            (low == np.inf) | (high == -np.inf)
        ),
    }
    for fault, flags in faults.items():
        if (is_bad := flags if is_masked is None else flags & ~is_masked).any():
            index = first_true(np.asarray(is_bad))
            raise ValueError(
                f"The interval from {low[index]!s} to {high[index]!s}{place_of(index)} of {name} "
                f"{fault}. This applies to {is_bad.sum()} of the intervals."
            )


def typical_values(y: Between) -> Any:
    """A number for each interval, to take the units of the data from: its middle or finite end."""
    xp: Any = jnp if is_traced(y.low) or is_traced(y.high) else np
    low, high = (xp.asarray(end, float) for end in (y.low, y.high))
    low, high = (xp.where(xp.isinf(end), xp.nan, end) for end in (low, high))
    middle = xp.where(xp.isnan(low), high, xp.where(xp.isnan(high), low, low / 2 + high / 2))
    return xp.where(xp.isnan(middle), xp.nanmean(middle, 0, keepdims=True), middle)
