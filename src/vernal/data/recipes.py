"""What a `Schema` makes of each kind of column. Saved files hold these classes' fields."""

import dataclasses
import warnings
from typing import Any, NamedTuple

import numpy as np

from vernal.data import clocks
from vernal.data.cells import Cells, Kind, Level, read_cells
from vernal.data.frames import Label

MOST_ONE_HOT_LEVELS = 16

_LARGEST_VALUE = 1e30  # In standard units. Float32 holds it, and the encoder compresses it.
_MOSTLY = 0.5
_DROP_ZONE = "Convert them to the zone of the training data, and then drop it"


class Features(NamedTuple):
    """A column's features: numbers of order 1, indicators (`flags`) in [-1, 1], and codes."""

    numbers: tuple[Any, ...] = ()
    flags: tuple[Any, ...] = ()
    codes: tuple[Any, ...] = ()
    exposure: tuple[Any, ...] = ()


@dataclasses.dataclass(frozen=True)
class Recipe:
    name: Label

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()

    @property
    def treatment(self) -> str:
        raise NotImplementedError

    def read(self, column: Any) -> Cells:
        return read_cells(self.name, column, has_codes=hasattr(self, "levels"))

    def features(self, cells: Cells) -> Features:
        raise NotImplementedError

    def _changed(self, cells: Cells, held: str) -> TypeError:
        example = f", such as {cells.levels[-1]!r}" if cells.levels else ""
        return TypeError(
            f"The column {self.name!r} held {held} in training, but now holds "
            f"{cells.kind.value}{example}. Convert it to the type that it had in training."
        )

    def _numbers(self, cells: Cells) -> np.ndarray:
        if cells.kind is Kind.LEVEL and not any(isinstance(x, str) for x in cells.levels):
            return cells.mapped(np.array(cells.levels, np.float64))
        if cells.kind not in (Kind.NUMBER, Kind.BOOLEAN, Kind.EMPTY):
            raise self._changed(cells, f"{self.kind}s")
        return cells.values


@dataclasses.dataclass(frozen=True)
class LeftOut(Recipe):
    reason: str

    @property
    def kind(self) -> str:
        return self.reason

    @property
    def treatment(self) -> str:
        return "left out"


@dataclasses.dataclass(frozen=True)
class Exposure(Recipe):
    @property
    def treatment(self) -> str:
        return "multiplies the mean"

    def features(self, cells: Cells) -> Features:
        if cells.kind not in (Kind.NUMBER, Kind.EMPTY):
            raise TypeError(
                f"The exposure {self.name!r} holds {cells.kind.value}. Convert it to numbers in a "
                "unit of your choice, such as years."
            )
        values, limits = cells.values, np.finfo(np.float32)
        if (is_bad := ~((values >= limits.tiny) & (values <= limits.max))).any():
            row = is_bad.argmax()
            raise ValueError(
                f"The exposure {self.name!r} is {values[row]} in row {row}, but must be above 0 "
                f"and finite. Drop or correct the {is_bad.sum()} such rows."
            )
        return Features(exposure=(values,))


@dataclasses.dataclass(frozen=True)
class Number(Recipe):
    """A missing value becomes the centre, and sets an indicator if training had any."""

    center: float
    scale: float
    has_gaps: bool

    @property
    def treatment(self) -> str:
        return self._standardized + "; missing-value indicator" * self.has_gaps

    @property
    def _standardized(self) -> str:
        return f"standardised (centre {self.center:.10g}, scale {self.scale:.4g})"

    def values(self, cells: Cells) -> np.ndarray:
        return self._numbers(cells)

    def features(self, cells: Cells) -> Features:
        values = self.values(cells)
        refuse_infinity(self.name, values)
        if not self.has_gaps and (is_missing := np.isnan(values)).any():
            _warn_of_new_missing(self.name, is_missing, "a typical value")
        return self.from_numbers(np, values)

    def from_numbers(self, xp: Any, values: Any) -> Features:
        is_missing = xp.isnan(values)
        standard = (xp.where(is_missing, self.center, values) - self.center) / self.scale
        return Features(
            (xp.clip(standard, -_LARGEST_VALUE, _LARGEST_VALUE),), (is_missing,) * self.has_gaps
        )


@dataclasses.dataclass(frozen=True)
class Boolean(Number):
    @property
    def _standardized(self) -> str:
        return "0 or 1"

    def values(self, cells: Cells) -> np.ndarray:
        values = self._numbers(cells)
        if not np.isin(values[~np.isnan(values)], (0, 1)).all():
            raise self._changed(cells, "booleans")
        return values

    def from_numbers(self, xp: Any, values: Any) -> Features:
        numbers, flags, *_ = super().from_numbers(xp, values)
        return Features(flags=numbers + flags)


@dataclasses.dataclass(frozen=True)
class Duration(Number):
    @property
    def _standardized(self) -> str:
        return f"seconds, {super()._standardized}"

    def values(self, cells: Cells) -> np.ndarray:
        if cells.kind not in (Kind.DURATION, Kind.EMPTY):
            raise self._changed(cells, "durations")
        return cells.values


@dataclasses.dataclass(frozen=True)
class Ordered(Number):
    levels: tuple[Level, ...]

    @property
    def _standardized(self) -> str:
        first, last = self.levels[0], self.levels[-1]
        return f"ordinal, {_categories(len(self.levels))} from {first!r} to {last!r}"

    def values(self, cells: Cells) -> np.ndarray:
        ranks = {level: rank for rank, level in enumerate(self.levels)}
        cells = _as_levels(self, cells, self.levels)
        counted = zip(cells.levels, cells.counts(), strict=True)
        if unknown := [level for level, count in counted if count and level not in ranks]:
            raise ValueError(
                f"The column {self.name!r} holds {unknown[0]!r}, which is not one of its ordered "
                f"categories {list(self.levels)}. Map it to one of those, or to a missing value."
            )
        return cells.mapped([ranks.get(level, np.nan) for level in cells.levels])


@dataclasses.dataclass(frozen=True)
class Date(Number):
    zone: str | None
    cycles: tuple[str, ...]

    @property
    def _standardized(self) -> str:
        cycles = f"; periodic features for {', '.join(self.cycles)}" if self.cycles else ""
        return f"trend{cycles}{f' in {self.zone}' if self.zone and cycles else ''}"

    def read(self, column: Any) -> Cells:
        return super().read(column).with_dates_parsed()

    def values(self, cells: Cells) -> np.ndarray:
        if cells.kind not in (Kind.DATE, Kind.EMPTY):
            raise self._changed(cells, "dates")
        if cells.kind is Kind.DATE and (cells.zone is None) != (self.zone is None):
            fix = f"Say which zone they are in, such as {self.zone}" if self.zone else _DROP_ZONE
            raise TypeError(
                f"The dates in the column {self.name!r} had {'a' if self.zone else 'no'} time "
                f"zone in training, but now have {'none' if self.zone else 'one'}. {fix}."
            )
        return cells.values

    def features(self, cells: Cells) -> Features:
        numbers, flags, *_ = super().features(cells)
        local = on_the_clock(self.name, cells.values, self.zone) if self.cycles else cells.values
        for cycle in self.cycles:
            phase = clocks.phase(local, cycle)
            numbers += (np.nan_to_num(np.sqrt(12) * (phase - 0.5)),)
            flags += tuple(np.nan_to_num(wave(2 * np.pi * phase)) for wave in (np.sin, np.cos))
        return Features(numbers, flags)


@dataclasses.dataclass(frozen=True)
class Category(Recipe):
    """`levels` have the codes from 1 on, and None stands for missing. Other values have 0."""

    levels: tuple[Level | None, ...]
    rare: tuple[Level | None, ...]

    @property
    def is_embedded(self) -> bool:
        return len(self.levels) > MOST_ONE_HOT_LEVELS

    @property
    def treatment(self) -> str:
        parts = [
            f"{_categories(len(self.levels))}, {'embedded' if self.is_embedded else 'one-hot'}"
        ]
        parts += [f"{_categories(len(self.rare), 'rare ')} pooled"] if self.rare else []
        return "; ".join(parts + ["missing is a category"] * (None in self.levels))

    def features(self, cells: Cells) -> Features:
        cells = _as_levels(self, cells, self.levels + self.rare)
        known = dict.fromkeys(self.rare, 0) | {x: code for code, x in enumerate(self.levels, 1)}
        if None not in known and (is_missing := np.isnan(cells.values)).any():
            _warn_of_new_missing(self.name, is_missing, "an unseen category")
        codes = cells.mapped([known.get(level, -1) for level in cells.levels], known.get(None, 0))
        if (is_unseen := codes < 0).mean() > _MOSTLY:
            warnings.warn(
                f"The categories of the column {self.name!r} are mostly unseen in training, such "
                f"as {cells.levels[int(cells.values[is_unseen.argmax()])]!r} in {is_unseen.sum()} "
                f"of {len(codes)} rows, and so carry no information. Training had "
                f"{self.levels[0]!r}, for example. Check their spelling, or train again with them.",
                stacklevel=2,
            )
        if self.is_embedded:
            return Features(codes=(np.maximum(codes, 0),))
        return Features(flags=tuple(codes == code for code in range(1, len(self.levels) + 1)))


def _categories(count: int, adjective: str = "") -> str:
    return f"{count} {adjective}{'category' if count == 1 else 'categories'}"


def _as_levels(recipe: Recipe, cells: Cells, known: tuple[Any, ...]) -> Cells:
    """Numbers where there was only text, or the reverse, would all pass for unseen categories."""
    given, is_text = cells.as_levels(), {isinstance(x, str) for x in known if x is not None}
    if given.levels and is_text.isdisjoint(isinstance(level, str) for level in given.levels):
        raise recipe._changed(cells, "text" if True in is_text else "numbered categories")
    return given


def on_the_clock(name: Label, seconds: np.ndarray, zone: str | None) -> np.ndarray:
    if zone is None:
        return seconds
    if (found := clocks.time_zone(zone)) is None:
        raise ValueError(
            f"The column {name!r} is in the time zone {zone}, which is not known here. Convert it "
            "to one of IANA's, as with .dt.tz_convert('Europe/Oslo'). On Windows, install tzdata."
        )
    return clocks.local_seconds(seconds, found)


def refuse_infinity(name: Label, values: np.ndarray) -> None:
    if (is_infinite := np.isinf(values)).any():
        row = is_infinite.argmax()
        raise ValueError(
            f"The column {name!r} holds {values[row]} (infinity) in row {row}. Replace it with a "
            "number, or with NaN if it is missing."
        )


def _warn_of_new_missing(name: Label, is_missing: np.ndarray, stand_in: str) -> None:
    others = f" and in {count} more" if (count := is_missing.sum() - 1) else ""
    warnings.warn(
        f"The column {name!r} has a missing value in row {is_missing.argmax()}{others}, but had "
        f"none in training. A missing value is read as {stand_in}, so its prediction may be "
        "overconfident. Fill it in, or train on rows with missing values.",
        stacklevel=2,
    )
