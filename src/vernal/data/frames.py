"""Telling data frames from other data, and taking them apart by column, in any library."""

import sys
from typing import Any

Label = str | int
Labels = tuple[Label, ...]


def _is_arrow(value: Any) -> bool:
    pyarrow = sys.modules.get("pyarrow")
    return pyarrow is not None and isinstance(value, pyarrow.Table | pyarrow.RecordBatch)


def is_frame(value: Any) -> bool:
    # A lazy frame of polars works out its columns when asked for them, so that question is last.
    return (hasattr(value, "to_numpy") and hasattr(value, "columns")) or _is_arrow(value)


def labels(names: Any) -> Labels:
    return tuple(name if isinstance(name, str | int) else str(name) for name in names)


def names_of(frame: Any) -> Labels:
    return labels(frame.column_names if _is_arrow(frame) else frame.columns)


def columns_in(frame: Any) -> list[Any]:
    """Each column as its library holds it. pandas allows a name to be repeated."""
    if hasattr(frame, "items"):
        return [column for _, column in frame.items()]
    if _is_arrow(frame):
        return sys.modules["pyarrow"].table(frame).columns  # Narwhals knows no record batches.
    return [frame[name] for name in frame.columns]


def places_of(wanted: Labels, frame: Any, name: str) -> list[int]:
    """Where these columns are in a frame that may have others too."""
    names = names_of(frame)
    places = {label: place for place, label in enumerate(names)}
    if missing := [label for label in wanted if label not in places]:
        extra = [label for label in names if label not in wanted]
        raise ValueError(
            f"The columns of {name} differ from those in training: missing {missing}"
            f"{f', extra {extra}' if extra else ''}. Add or rename them, so that "
            f"frame[{list(wanted)}] works."
        )
    if len(places) < len(names) and (twice := [n for n in wanted if names.count(n) > 1]):
        raise ValueError(f"{name} has several columns named {twice[0]!r}. Rename or drop one.")
    return [places[label] for label in wanted]


def selected(frame: Any, wanted: Labels, name: str) -> Any:
    """The frame with just these columns, in this order."""
    if names_of(frame) == wanted:
        return frame
    places = places_of(wanted, frame, name)
    if hasattr(frame, "iloc"):
        return frame.iloc[:, places]
    return frame.select(places) if _is_arrow(frame) else frame[list(wanted)]


def rows_at(table: Any, rows: Any) -> Any:
    """These rows of a frame or an array."""
    return table.take(rows) if hasattr(table, "iloc") or _is_arrow(table) else table[rows]


def reject_records(value: Any, name: str) -> None:
    """A dict, or a list of dicts, is how a table comes out of JSON."""
    if isinstance(value, dict):
        raise TypeError(
            f"{name} must be one table, not a dict. Convert it with pandas.DataFrame([row]) if it "
            "is one row, or with pandas.DataFrame(columns) if it holds whole columns."
        )
    if isinstance(value, list | tuple) and value and isinstance(value[0], dict):
        raise TypeError(f"{name} is a list of dicts. Convert it with pandas.DataFrame(rows).")


def refuse_lazy(value: Any, name: str) -> None:
    if hasattr(type(value), "collect"):
        raise TypeError(f"{name} is a lazy frame. Load its rows with .collect().")
