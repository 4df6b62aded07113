"""One column of a table in a form that no longer depends on the library that held it."""

import datetime
import decimal
import enum
import numbers
import re
import unicodedata
from typing import Any, NamedTuple

import numpy as np

from vernal.data.frames import Label

Level = str | int | float | bool

_EPOCH = datetime.datetime(1970, 1, 1)
_EXACT_INTEGERS = 2**53
# Narrower than `fromisoformat`, which would also take codes such as 20240301 for dates.
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")


class Kind(enum.Enum):
    """What a column holds, in the words of a message."""

    NUMBER = "numbers"
    BOOLEAN = "booleans"
    LEVEL = "text or categories"
    DATE = "dates"
    DURATION = "durations"
    EMPTY = "no values"


class Cells(NamedTuple):
    """`values` are float64, and NaN where missing: numbers, seconds, or indices into `levels`.

    A date is in seconds since 1970, in UTC if it has a `zone` and otherwise in local time. `levels`
    are the categories, and `is_declared` says whether the column has a categorical dtype.
    """

    name: Label
    kind: Kind
    values: np.ndarray
    levels: tuple[Level, ...] = ()
    is_declared: bool = False
    is_ordered: bool = False
    zone: str | None = None

    @property
    def known(self) -> np.ndarray:
        return self.values[~np.isnan(self.values)]

    def counts(self) -> np.ndarray:
        """The number of rows in each category."""
        return np.bincount(self.known.astype(np.intp), minlength=len(self.levels))

    def mapped(self, table: Any, missing: float = np.nan) -> np.ndarray:
        """For each row, the entry of `table` at the index of its category."""
        return np.append(table, missing)[np.nan_to_num(self.values, nan=-1).astype(np.intp)]

    def as_levels(self) -> "Cells":
        if self.kind is Kind.LEVEL:
            return self
        distinct = np.unique(self.known)
        places = np.where(np.isnan(self.values), np.nan, np.searchsorted(distinct, self.values))
        levels = map(bool if self.kind is Kind.BOOLEAN else as_level, distinct.tolist())
        return Cells(self.name, Kind.LEVEL, places, tuple(levels))

    def with_dates_parsed(self) -> "Cells":
        """Text becomes dates if all of it is in ISO 8601, the one form that is not ambiguous."""
        if self.kind is not Kind.LEVEL or not all(_ISO_DATE.fullmatch(str(x)) for x in self.levels):
            return self
        try:
            parsed = [datetime.datetime.fromisoformat(str(level)) for level in self.levels]
        except ValueError:
            return self
        dates = _from_objects(self.name, parsed)
        return dates._replace(values=self.mapped(dates.values))


def read_cells(name: Label, column: Any, *, has_codes: bool = False) -> Cells:
    """From a NumPy vector, or a series of any library that Narwhals knows.

    If the column `has_codes` of categories, those too long for a float keep their digits.
    """
    if isinstance(column, np.ndarray):
        cells = _from_array(name, column)
    else:
        cells = _from_series(name, column)
    if has_codes and cells.kind is Kind.NUMBER and (abs(cells.values) >= _EXACT_INTEGERS).any():
        cells = read_levels(name, _as_list(column))
    return cells._replace(kind=Kind.EMPTY) if np.isnan(cells.values).all() else cells


def _as_list(column: Any) -> list[Any]:
    return column.to_pylist() if hasattr(column, "to_pylist") else list(column)


def _from_series(name: Label, column: Any) -> Cells:
    import narwhals.stable.v2 as nw  # It is slow to import, and arrays do not need it.

    if not nw.dependencies.is_into_series(column):
        return _from_array(name, np.asarray(column))
    native = getattr(column, "dtype", None)
    if zone := getattr(native, "tz", None):  # Of pandas, some of whose zones Narwhals cannot read.
        return _from_array(name, column.dt.tz_convert(None).to_numpy())._replace(zone=str(zone))
    series = nw.from_native(column, series_only=True)
    dtype = series.dtype
    if dtype.is_integer() or dtype.is_float() or isinstance(dtype, nw.Duration):
        return _from_array(name, series.to_numpy())
    if isinstance(dtype, nw.Datetime):
        if dtype.time_zone is not None:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return _from_array(name, series.to_numpy())._replace(zone=dtype.time_zone)
    if getattr(native, "kind", "") == "c":
        return _from_array(name, np.asarray(column))
    if not isinstance(dtype, nw.Categorical | nw.Enum):
        return _from_objects(name, series.to_list())
    if hasattr(native, "pyarrow_dtype"):
        series = nw.from_native(column.array.__arrow_array__(), series_only=True)  # It has no .cat.
    order = series.cat.get_categories().to_list() if nw.is_ordered_categorical(series) else None
    return read_levels(name, series.to_list(), order)._replace(is_declared=True)


def _from_array(name: Label, array: np.ndarray) -> Cells:
    kind = array.dtype.kind
    if kind == "c":
        raise TypeError(
            f"The column {name!r} is complex. Give its real and imaginary parts as columns."
        )
    if kind in "OSUT":
        return _from_objects(name, array.tolist())
    if kind in "mM":
        spans = array - np.datetime64(0, "s") if kind == "M" else array
        return Cells(name, Kind.DATE if kind == "M" else Kind.DURATION, _in_seconds(spans))
    values = np.ma.filled(array.astype(np.float64), np.nan)
    return Cells(name, Kind.BOOLEAN if kind == "b" else Kind.NUMBER, values)


def _in_seconds(spans: np.ndarray) -> np.ndarray:
    """The same bits whichever unit they were counted in."""
    whole, second = spans.astype("m8[s]"), np.timedelta64(1, "s")
    return whole / second + (spans - whole) / second


def _is_missing(cell: Any) -> bool:
    if isinstance(cell, str | bytes):
        return not cell.strip()
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def _distinct(name: Label, cells: list[Any]) -> list[Any]:
    try:
        return [cell for cell in dict.fromkeys(cells) if not _is_missing(cell)]
    except TypeError:
        raise TypeError(
            f"The column {name!r} holds lists, dicts or arrays, but each argument must be a string "
            "or a number. Spread it over several columns, or drop it."
        ) from None


def _looked_up(cells: list[Any], table: dict[Any, Any]) -> np.ndarray:
    return np.array([table.get(cell, np.nan) for cell in cells], np.float64)


def _from_objects(name: Label, cells: list[Any]) -> Cells:
    distinct = _distinct(name, cells)
    kinds = set(map(_kind_of, {*map(type, distinct)}))
    if kinds == {Kind.NUMBER, Kind.BOOLEAN}:
        kinds = {Kind.NUMBER}
    if kinds == {Kind.NUMBER, Kind.LEVEL}:
        # A loader that guesses types piece by piece gives 1 in one row and "1" in another.
        spelled = {cell: str(as_level(cell)) for cell in distinct}
        return read_levels(name, [spelled.get(cell) for cell in cells])
    if len(kinds) != 1 or (kind := kinds.pop()) is Kind.LEVEL:
        return read_levels(name, cells)
    zones = {_zone_of(cell) for cell in distinct} if kind is Kind.DATE else {None}
    if len(zones) > 1 and None in zones:
        raise ValueError(
            f"The column {name!r} has dates with and without a time zone. Give them all a time "
            "zone."
        )
    values = _looked_up(cells, {cell: _as_number(cell) for cell in distinct})
    return Cells(name, kind, values, zone=zones.pop() if len(zones) == 1 else "UTC")


def _kind_of(cls: type) -> Kind:
    if issubclass(cls, bool | np.bool_):
        return Kind.BOOLEAN
    if issubclass(cls, datetime.timedelta | datetime.time | np.timedelta64):
        return Kind.DURATION
    if issubclass(cls, datetime.date | np.datetime64) or hasattr(cls, "to_timestamp"):
        return Kind.DATE
    is_number = issubclass(cls, numbers.Real | decimal.Decimal) and not issubclass(cls, enum.Enum)
    return Kind.NUMBER if is_number else Kind.LEVEL


def _zone_of(date: Any) -> str | None:
    return None if getattr(date, "tzinfo", None) is None else str(date.tzinfo)


def _as_number(cell: Any) -> float:
    if hasattr(cell, "to_timestamp"):  # A period of pandas.
        cell = cell.to_timestamp()
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return _from_array("", np.array([cell])).values[0]
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(_EPOCH, cell, None)
    if isinstance(cell, datetime.datetime):
        return cell.timestamp() if cell.tzinfo else (cell - _EPOCH).total_seconds()
    if isinstance(cell, datetime.date):
        cell = cell - _EPOCH.date()
    return cell.total_seconds() if isinstance(cell, datetime.timedelta) else float(cell)


def read_levels(name: Label, cells: list[Any], order: list[Any] | None = None) -> Cells:
    spelled = {cell: as_level(cell) for cell in _distinct(name, order or cells)}
    levels = tuple(dict.fromkeys(spelled.values()))
    levels = levels if order else _sorted(levels)
    places = {level: place for place, level in enumerate(levels)}
    values = _looked_up(cells, {cell: places[level] for cell, level in spelled.items()})
    return Cells(name, Kind.LEVEL, values, levels, is_ordered=bool(order))


def _sorted(levels: Any) -> tuple[Level, ...]:
    """Numbers, then text."""
    return tuple(sorted(levels, key=lambda level: (isinstance(level, str), level)))


def as_level(cell: Any) -> Level:
    """One spelling for all that look alike: 1 and 1.0, or é as one character and as two."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    kind = _kind_of(type(cell))
    if kind is Kind.BOOLEAN:
        return bool(cell)
    if kind is Kind.NUMBER and isinstance(cell, numbers.Integral):
        return int(cell)
    if kind is Kind.NUMBER:
        number = float(cell)
        return int(number) if number.is_integer() and abs(number) < _EXACT_INTEGERS else number
    text = str.__str__(cell) if isinstance(cell, str) else str(cell)  # Not the name of an enum.
    return unicodedata.normalize("NFC", text).strip()
