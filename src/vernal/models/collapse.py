"""Noticing data that have no density, on which a flow's likelihood grows without limit."""

import warnings
from collections.abc import Sequence

import numpy as np

_MOST_ROWS = 20_000
_FEWEST_ROWS = 10
_MOST_DISTINCT = 0.9  # Whole numbers that hardly repeat, such as prices, are as good as continuous.
_LARGEST_PILE, _SMALLEST_PILE = 0.05, 5  # A share of the rows, and a number of them.
_ALL_WHOLE = 2**23  # From here every float32 is a whole number.
_RESIDUAL = 1e-5  # In standard deviations. Below it, only float32's rounding is left.


def warn_of_collapse(y: np.ndarray, names: Sequence[str], *, are_tied: bool) -> None:
    """`y` has a row for each example, and a column for each of the `names`. If they `are_tied`,
    as shares are, they are meant to follow from each other."""
    if len(y) < _FEWEST_ROWS:
        return
    # Evenly spaced rows could fall in step with a pattern.
    chosen = np.random.default_rng(0).choice(len(y), min(len(y), _MOST_ROWS), replace=False)
    y = y[chosen].astype(np.float64)
    faults = [*map(_own_fault, y.T, names), *([] if are_tied else _dependences(y, names))]
    if found := [fault for fault in faults if fault]:
        warnings.warn(
            f"A flow's density can collapse onto these data, which makes its likelihood "
            f"meaningless. {' '.join(found)}",
            stacklevel=4,
        )


def _own_fault(column: np.ndarray, name: str) -> str | None:
    values, counts = np.unique(column, return_counts=True)
    if len(values) == 1:
        return f"{name} is constant: drop it."
    is_whole = (values == values.round()).all() and abs(values).max() < _ALL_WHOLE
    if is_whole and len(values) <= _MOST_DISTINCT * len(column):
        return f"{name} holds whole numbers: add uniform noise of width 1, or use a count family."
    if counts.max() >= max(_LARGEST_PILE * len(column), _SMALLEST_PILE):
        return (
            f"{name} is {values[counts.argmax()]:g} in {counts.max() / len(column):.0%} of the "
            "rows: add noise on the scale of its rounding, or use a family with a point mass."
        )
    return None


def _dependences(y: np.ndarray, names: Sequence[str]) -> list[str]:
    """The columns that follow from earlier ones. With fewer rows than columns, some always do."""
    places = np.flatnonzero(np.ptp(y, axis=0)).tolist()
    if len(y) <= len(places) + 1:
        return []
    centred = y[:, places] - y[:, places].mean(0)
    unit = centred / np.linalg.norm(centred, axis=0)
    kept: list[int] = []
    products, faults = unit.T @ unit, []
    for index, place in enumerate(places):
        shares = np.linalg.solve(products[np.ix_(kept, kept)], products[kept, index])
        if 1 - shares @ products[kept, index] > _RESIDUAL**2:
            kept.append(index)
            continue
        sources = [names[places[k]] for k, s in zip(kept, shares, strict=True) if abs(s) > 1e-3]
        verb = "duplicates" if len(sources) == 1 else "is a weighted sum of"
        faults.append(f"{names[place]} {verb} {' and '.join(sources)}: drop it.")
    return faults
