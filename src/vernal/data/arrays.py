"""Reading a user's data: arrays, lists and data frames, alone or in tuples and dicts."""

import functools
import numbers
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.annotations import Size
from vernal.core.trees import is_traced, path_name
from vernal.data.frames import columns_in, is_frame, names_of, refuse_lazy

_MOST_ROUNDING = 0.1  # As a share of a column's standard deviation: 1% of its variance.
_FLOAT64_NOISE = 1e-12  # A column that varies by less than this share of its size is constant.
_READ_BY_SCHEMA = (
    "Convert them to numbers, or make the model from such a table: nn.Regressor, nn.Classifier and "
    "nn.TableEncoder read text, dates and missing values."
)


def is_table(node: Any) -> bool:
    """Whether a container spells out one array. Tuples and dicts otherwise group several."""
    if isinstance(node, tuple) and not hasattr(node, "_fields"):
        return bool(node) and all(isinstance(item, numbers.Number) for item in node)
    return isinstance(node, list) or hasattr(node, "__next__")


def as_dataset(data: Any, name: str) -> Any:
    """Finite arrays in JAX's dtypes, with the same number of rows and at least one."""
    if isinstance(data, np.ndarray | jax.Array):  # It needs no path, which takes long to spell.
        dataset = _finite_array(data, name)
    else:
        dataset = jax.tree.map_with_path(
            lambda path, value: _finite_array(value, path_name(name, path)), data, is_leaf=is_table
        )
    count_rows(dataset, name)
    return dataset


def count_rows(dataset: Any, name: str = "data") -> Size:
    if isinstance(dataset, np.ndarray) and dataset.ndim and len(dataset):
        return len(dataset)
    lengths = {}
    for path, array in jax.tree.leaves_with_path(dataset):
        if array.ndim == 0:
            raise ValueError(f"{path_name(name, path)} is a single number. Give one for each row.")
        lengths[path_name(name, path)] = array.shape[0]
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{place} has {length}" for place, length in lengths.items())
        raise ValueError(f"The data have unequal lengths: {listed} rows. Give one row per example.")
    if not any(lengths.values()):
        raise ValueError(f"{name} has no rows. Check what loaded or filtered it.")
    return max(lengths.values())


def as_array(value: Any, name: str) -> Any:
    """One array of numbers, in which missing values are NaN. Integers stay integers."""
    if (type(value) is np.ndarray and value.dtype.kind in "fiub") or isinstance(value, jax.Array):
        return value
    refuse_unloaded(value, name)
    if is_frame(value):
        return _frame_array(value, name)
    if np.ma.is_masked(value):
        return np.ma.filled(value.astype(float), np.nan)
    if isinstance(value, list | tuple) and any(map(is_traced, jax.tree.leaves(value))):
        return jnp.asarray(value)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(
            f"The rows of {name} have unequal lengths. A list is read as one array: pad its rows, "
            "or group separate arrays in a tuple."
        ) from error
    if array.dtype.names:
        raise TypeError(f"{name} is a structured array. Convert it with pandas.DataFrame(array).")
    if array.dtype.kind in "mM":
        raise TypeError(f"{name} holds dates or durations. {_READ_BY_SCHEMA}")
    if array.dtype.kind in "OSUT":
        return _unboxed(np.asarray(value, dtype=object), name)
    return array


def refuse_unloaded(value: Any, name: str) -> None:
    refuse_lazy(value, name)
    if hasattr(value, "toarray"):
        raise TypeError(f"{name} is a sparse matrix. Make it dense with .toarray().")
    if hasattr(value, "__next__") or (hasattr(value, "__iter__") and not _is_indexed(value)):
        raise TypeError(
            f"{name} is a {type(value).__name__}, not an array. Load all its rows into arrays. "
            "To train on batches, give fit one iterable that yields (x, y)."
        )


def _is_indexed(value: Any) -> bool:
    return hasattr(value, "__getitem__") or hasattr(value, "__array__")


def _frame_array(frame: Any, name: str) -> np.ndarray:
    columns = zip(names_of(frame), columns_in(frame), strict=True)
    arrays = [
        as_array(np.asarray(column), f"{name}, column {label!r},") for label, column in columns
    ]
    if not arrays:
        raise ValueError(f"{name} has no columns. Check what loaded or filtered it.")
    return np.stack(arrays, axis=1)


def _unboxed(cells: np.ndarray, name: str) -> np.ndarray:
    values = []
    for index, cell in np.ndenumerate(cells):
        if cell is None or type(cell).__name__ == "NAType":
            values.append(np.nan)
        elif isinstance(cell, numbers.Integral | np.bool_) and abs(int(cell)) < 2**63:
            values.append(cell)
        elif isinstance(cell, numbers.Number):
            values.append(float(cell))  # pyright: ignore[reportArgumentType]
        else:
            index = _first_word(cells) or index
            kind = "text" if isinstance(cells[index], str | bytes) else f"a {type(cell).__name__}"
            raise TypeError(
                f"{name} holds {kind}, not numbers: {cells[index]!r}{place_of(index)}. "
                f"{_READ_BY_SCHEMA} For labels, make an nn.Classifier from them, and score its "
                "predictions against its encode_labels(y)."
            )
    return np.array(values).reshape(cells.shape)


def _first_word(cells: np.ndarray) -> tuple[int, ...] | None:
    """Where text does not even spell a number: one such cell makes a loader read all as text."""
    for index, cell in np.ndenumerate(cells):
        try:
            float(cell if isinstance(cell, str) else 0)
        except ValueError:
            return index
    return None


def narrowed(array: Any, name: str, source: Any) -> Any:
    """The array in JAX's dtype. JAX itself would silently overflow large integers."""
    if isinstance(array, jax.Array):
        return array
    if (dtype := jax.dtypes.canonicalize_dtype(array.dtype)) == array.dtype:
        return np.asarray(array, order="C")
    with np.errstate(over="ignore"):
        narrow = np.asarray(array, dtype, order="C")
    is_integer = jnp.issubdtype(array.dtype, jnp.integer)
    is_lost = narrow != array if is_integer else np.isinf(narrow) & np.isfinite(array)
    if is_lost.any():
        index = first_true(is_lost)
        raise ValueError(
            f"{name} holds {array[index]}{place_of(index, source)}, which is too large for "
            f"{narrow.dtype}. {'Convert it to floats' if is_integer else 'Rescale it'}, or turn on "
            "jax_enable_x64."
        )
    return narrow


def may_lose_digits(array: Any) -> bool:
    """Whether a host array's dtype has more digits than JAX's floats."""
    size = jnp.result_type(float).itemsize
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "fiu":
        return False
    return array.dtype.itemsize > size or (array.dtype.itemsize == size and array.dtype.kind != "f")


def warn_of_lost_digits(data: Any, name: str) -> None:
    """Timestamps, say, can vary by less than the spacing of float32 at their size."""
    given, dtype = as_array(data, name), jnp.result_type(float)
    if not may_lose_digits(given) or not given.ndim:
        return
    spread, rounding = given.std(0), (given - given.astype(dtype)).std(0)
    is_varying = spread > _FLOAT64_NOISE * np.abs(given.mean(0))
    is_lost = is_varying & (rounding > _MOST_ROUNDING * spread)
    if is_lost.any():
        place = f"Column {is_lost.argmax()} of {name}" if given.ndim > 1 else name
        warnings.warn(
            f"{place} varies too little for its magnitude, and {dtype} rounds much of the "
            "variation away. Subtract its offset first, or turn on jax_enable_x64.",
            stacklevel=2,
        )


def _finite_array(value: Any, name: str) -> Any:
    return checked_finite(narrowed(as_array(value, name), name, value), name, value)


def checked_finite(array: Any, name: str, source: Any, is_masked: np.ndarray | None = None) -> Any:
    if is_traced(array) or not _is_inexact(array.dtype):
        return array
    given = np.asarray(array)
    if np.count_nonzero(is_finite := np.isfinite(given)) == given.size:
        return array
    is_bad = ~is_finite if is_masked is None else ~is_finite & ~is_masked
    if not is_bad.any():
        return array
    index = first_true(is_bad)
    shown = "NaN (a missing value)" if np.isnan(given[index]) else f"{given[index]} (infinity)"
    raise ValueError(
        f"{name} holds {shown}{place_of(index, source)}; {is_bad.sum()} of its values are not "
        "finite. Drop those rows, or fill in the values."
    )


_is_inexact = functools.cache(lambda dtype: jnp.issubdtype(dtype, jnp.inexact))


def first_true(flags: np.ndarray) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(flags.argmax(), flags.shape)))


def place_of(index: tuple[int, ...], source: Any = None) -> str:
    """Positions, and beside them the labels that a data frame or series shows."""
    if not index:
        return ""
    row = f" in row {index[0]}"
    if hasattr(source, "iloc") and str(label := source.index[index[0]]) != str(index[0]):
        row += f" (index {label})"
    if len(index) != 2:
        return row + (f", at {index[1:]}" if index[1:] else "")
    label = f" ({names_of(source)[index[1]]!r})" if is_frame(source) else ""
    return f"{row}, column {index[1]}{label}"
