"""Reading time series of unequal lengths."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from vernal.data import frames
from vernal.data.arrays import as_array, first_true, narrowed, place_of


class Series(NamedTuple):
    """Arrays with time along their first axes and NaN for missing values. They are not copies."""

    arrays: list[np.ndarray]
    names: list[str]
    columns: frames.Labels
    dtype: np.dtype


def read_series(given: Any) -> Series:
    named = _named(given)
    first = next(iter(named.values()))
    columns = frames.names_of(first) if frames.is_frame(first) else ()
    arrays = [_checked(own, name, columns) for name, own in named.items()]
    for name, array in zip(named, arrays, strict=True):
        if array.shape[1:] != arrays[0].shape[1:]:
            raise ValueError(
                f"Each step of {name} has shape {array.shape[1:]}, but each step of the first "
                f"series has shape {arrays[0].shape[1:]}. Put time on the first axis, and give all "
                "the same columns."
            )
    dtype = jax.dtypes.canonicalize_dtype(np.result_type(*{array.dtype for array in arrays}))
    return Series(arrays, list(named), columns, dtype)


def _named(given: Any) -> dict[str, Any]:
    if len(shape := getattr(given, "shape", ())) > 1:
        raise ValueError(
            f"series has shape {shape}, which may be one series or several. For one with time down "
            "its rows, pass [series]; for a series in each row, list(np.asarray(series)); and for "
            "a long table, series.groupby('id')[columns]."
        )
    given = dict(iter(given)) if hasattr(given, "ngroups") else given
    if isinstance(given, Mapping):
        named = {f"series[{label!r}]": own for label, own in given.items()}
    else:
        given = given if shape else list(given)
        if not _holds_series(next(iter(given), ())):
            return {"series": given}
        named = {f"series[{place}]": own for place, own in enumerate(given)}
    if not named:
        raise ValueError("series is empty. Check what loaded or filtered it.")
    return named


def _holds_series(item: Any) -> bool:
    is_value = isinstance(item, str) or getattr(item, "shape", None) == ()
    return hasattr(item, "__len__") and not is_value


def _checked(given: Any, name: str, columns: frames.Labels) -> np.ndarray:
    _check_times(given, name)
    if columns and frames.is_frame(given):
        given = frames.selected(given, columns, name)
    try:
        array = np.asarray(as_array(given, name))
    except TypeError as error:
        fault = str(error).split(". ")[0]
        raise TypeError(f"{fault}. Give each series in order of time, as numbers alone.") from None
    if not array.ndim:
        raise ValueError(f"{name} is a single number. Give each series as an array.")
    if (is_infinite := np.isinf(narrowed(array, name, given))).any():
        raise ValueError(
            f"{name} is infinite{place_of(first_true(is_infinite), given)}. Correct that value, or "
            "mark it as missing with NaN."
        )
    return array


def _check_times(given: Any, name: str) -> None:
    """Only an index of times says what the order should be."""
    index = given.index if hasattr(given, "iloc") else None
    if index is None or not hasattr(index, "freq"):
        return
    if not (index.is_monotonic_increasing and index.is_unique):
        raise ValueError(
            f"The times in the index of {name} do not increase from row to row. Sort it with "
            "sort_index(), and keep one row for each time."
        )
    # pandas announces another type for the frequency, which makes no difference here.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        frequency = getattr(index, "inferred_freq", index.freq)
    if len(index) > 2 and frequency is None:
        warnings.warn(
            "The times in the index of a series are not evenly spaced, but windows count rows. To "
            "insert the missing times as NaN, use asfreq. To count rows, use "
            "reset_index(drop=True).",
            stacklevel=2,
        )


def unbroken_stretches(array: np.ndarray) -> np.ndarray:
    """A row with the start and the stop of each run of steps that has no missing value."""
    is_whole = ~np.isnan(array).any(tuple(range(1, array.ndim)))
    return np.flatnonzero(np.diff(is_whole, prepend=False, append=False)).reshape(-1, 2)
