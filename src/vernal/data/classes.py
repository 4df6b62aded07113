"""Class labels of any kind, and their numbers."""

from typing import Any

import numpy as np

from vernal.data.arrays import place_of
from vernal.data.cells import Cells, Level, read_levels


def _read(labels: Any, name: str) -> Cells:
    array = np.asarray(labels, None if hasattr(labels, "dtype") else object)
    if array.ndim != 1:
        raise ValueError(f"{name} has shape {array.shape}. Give one label for each row, as (N,).")
    return read_levels(name, array.tolist())


def classes_in(labels: Any, name: str) -> tuple[Level, ...]:
    """The distinct labels, sorted."""
    cells = _read(labels, name)
    _reject_missing(np.isnan(cells.values), labels, name)
    fractions = [x for x in cells.levels if isinstance(x, float) and not x.is_integer()]
    if len(fractions) > len(cells.values) / 2:
        raise ValueError(
            f"{name} holds measurements, such as {fractions[0]}, not labels. For numbers, use "
            "nn.Regressor."
        )
    if len(cells.levels) < 2:
        raise ValueError(f"{name} has the one class {cells.levels}. A classifier needs at least 2.")
    return cells.levels


def numbered(labels: Any, classes: tuple[Level, ...], name: str, weights: Any = None) -> np.ndarray:
    """The index of each label in `classes`. A label of weight 0 may be anything."""
    cells, places = _read(labels, name), {label: place for place, label in enumerate(classes)}
    if all(isinstance(label, str) and not label.isdecimal() for label in classes):
        places |= {place: place for place in range(len(classes))}  # They are numbered already.
    counts = np.shape(weights) != cells.values.shape or np.asarray(weights) != 0
    _reject_missing(np.isnan(cells.values) & counts, labels, name)
    codes = cells.mapped([places.get(level, -1) for level in cells.levels], 0)
    if (is_unknown := (codes < 0) & counts).any():
        row = int(is_unknown.argmax())
        raise ValueError(
            f"{name} holds {cells.levels[int(cells.values[row])]!r}{place_of((row,), labels)}, "
            f"but the classifier's classes are {list(classes)}. Correct that label, or make the "
            "classifier from labels that include it."
        )
    return np.maximum(codes, 0).astype(np.int32)


def refuse_missing(labels: Any, name: str, rows: Any) -> None:
    """Raise if any of these rows has a missing label."""
    is_missing = np.zeros(len(labels), bool)
    is_missing[rows] = np.isnan(_read(labels, name).values)[rows]
    _reject_missing(is_missing, labels, name)


def _reject_missing(is_missing: np.ndarray, labels: Any, name: str) -> None:
    if is_missing.any():
        raise ValueError(
            f"{name} has a missing label or NaN{place_of((int(is_missing.argmax()),), labels)}, "
            f"and {is_missing.sum()} in all. Drop those rows."
        )
