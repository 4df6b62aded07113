"""Choosing a recipe for a column of training data."""

import re
import warnings

import numpy as np

from vernal.data import clocks, recipes
from vernal.data.cells import Cells, Kind
from vernal.data.recipes import Recipe
from vernal.data.scaling import MANY, center_and_spread

_FLOAT64_NOISE = 1e-14  # A column that varies by less than this share of its size is constant.
_MOST_CATEGORIES = 20_000
_LEAST_ROWS_TO_TELL = 20  # Among fewer, any column may be all distinct.
_NEARLY_ALL, _MOSTLY = 0.9, 0.5
_MOST_WORDS_AMONG_NUMBERS = 5

_NUMBER = re.compile(r"[-+\u2212(]?[$€£¥]?\s?-?(\d[\d,.'\s]*|[.,]\d+)([eE][-+]?\d+)?\s?[%$€£¥]?\)?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d\d?\2\d{{1,4}}|\d{{4}}[-/](0\d|1[0-2])|\d\d?[-.\s]+{_MONTH}[-,\s]+\d{{2,4}}"
    rf"|{_MONTH}\s\d\d?,?\s\d{{4}})([T\s,]+\d\d?:\d\d.*)?|\d\d?:\d\d(:\d\d)?(\s?[ap]m)?",
    re.IGNORECASE,
)
_NAME_OF_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|row_?names?|unnamed: \d+|__index_level_\d+__)"
    r"|.*[a-z](Id|ID)"
)


def guess(cells: Cells) -> Recipe:
    if cells.kind is Kind.EMPTY:
        return _left_out(cells, "empty", "Check what loaded it, or drop it.")
    if not cells.is_declared:
        cells = cells.with_dates_parsed()
    if cells.kind is Kind.LEVEL:
        return _for_levels(cells)
    recipes.refuse_infinity(cells.name, cells.values)
    if cells.kind is Kind.BOOLEAN:
        return recipes.Boolean(cells.name, 0.5, 1.0, _has_missing(cells))
    if cells.kind is Kind.DATE:
        cycles = clocks.cycles_in(recipes.on_the_clock(cells.name, cells.known, cells.zone))
        return recipes.Date(cells.name, *_scaling(cells), cells.zone, cycles)
    if cells.kind is Kind.DURATION:
        return recipes.Duration(cells.name, *_scaling(cells))
    if _is_numbered_identifier(cells):
        warnings.warn(
            f"The column {cells.name!r} looks like an identifier, but is read as a number. Drop "
            "it, or rename it if it is a measurement.",
            stacklevel=2,
        )
    return recipes.Number(cells.name, *_scaling(cells))


def category(cells: Cells) -> Recipe:
    """The recipe for a column that is known to hold categories."""
    if cells.kind is Kind.EMPTY:
        return guess(cells)
    cells = cells.as_levels()
    counts = np.append(cells.counts(), np.isnan(cells.values).sum())
    is_kept = counts >= (2 if len(cells.values) < 100 else 3)
    is_kept[np.argsort(-counts, kind="stable")[_MOST_CATEGORIES:]] = False
    if not is_kept[:-1].any():
        return _left_out(cells, "identifier", "Hardly any of its values repeats. Drop it.")
    levels = np.array([*cells.levels, None], object)
    return recipes.Category(cells.name, (*levels[is_kept],), (*levels[~is_kept & (counts > 0)],))


def _for_levels(cells: Cells) -> Recipe:
    if cells.is_ordered:
        return recipes.Ordered(cells.name, *_scaling(cells), cells.levels)
    if not cells.is_declared:
        _refuse_text_that_spells(cells, _DATE, "dates", "pandas.to_datetime")
        _refuse_text_that_spells(cells, _NUMBER, "numbers", "pandas.to_numeric")
    rows = len(cells.known)
    if rows >= _LEAST_ROWS_TO_TELL and len(cells.levels) > _NEARLY_ALL * rows:
        fix = "Nearly every row has a value of its own. Drop it, or name it in categorical=."
        return _left_out(cells, "identifier", fix)
    return category(cells)


def _refuse_text_that_spells(cells: Cells, pattern: re.Pattern[str], what: str, tool: str) -> None:
    """One word such as "n/a" makes a loader read a whole column as text."""
    spells = np.array([bool(pattern.fullmatch(str(level))) for level in cells.levels])
    share, words = cells.counts() @ spells / len(cells.known), np.count_nonzero(~spells)
    has_fillers = words <= _MOST_WORDS_AMONG_NUMBERS and spells.sum() >= _LEAST_ROWS_TO_TELL
    if share > _NEARLY_ALL or has_fillers or (share > _MOSTLY and spells.mean() > _NEARLY_ALL):
        other = f", beside {cells.levels[spells.argmin()]!r}" if words else ""
        raise ValueError(
            f"The column {cells.name!r} holds {what} as text, such as "
            f"{cells.levels[spells.argmax()]!r}{other}. Convert it, as with {tool}, or if they are "
            f"categories pass categorical=[{cells.name!r}]."
        )


def _is_numbered_identifier(cells: Cells) -> bool:
    if not _NAME_OF_IDENTIFIER.fullmatch(str(cells.name)):
        return False
    known = cells.known
    return _LEAST_ROWS_TO_TELL <= len(known) == len(np.unique(known)) and not (known % 1).any()


def _left_out(cells: Cells, reason: str, fix: str) -> Recipe:
    fault = "is empty" if reason == "empty" else "looks like an identifier"
    warnings.warn(f"The column {cells.name!r} {fault}, and is left out. {fix}", stacklevel=2)
    return recipes.LeftOut(cells.name, reason)


def _has_missing(cells: Cells) -> bool:
    return bool(np.isnan(cells.values).any())


def _scaling(cells: Cells) -> tuple[float, float, bool]:
    """Rounded, so that the order of the rows and the machine do not show in a saved schema."""
    size = float(np.abs(cells.known).max()) or 1.0
    unit = 2.0 ** np.floor(np.log2(size))  # Squares of huge values would overflow.
    # An encoder compresses outliers and still tells them apart, so many may be left out here.
    found = center_and_spread(np, cells.known / unit, is_input=True, share=MANY)
    center, spread = (unit * x for x in found)
    if spread <= _FLOAT64_NOISE * abs(center):
        return float(np.median(cells.known)), max(1.0, abs(float(center))), _has_missing(cells)
    digits = 4 - int(np.floor(np.log10(spread)))
    return round(float(center), digits), round(float(spread), digits), _has_missing(cells)
