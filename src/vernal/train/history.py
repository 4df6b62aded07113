"""The losses and logs of a run, as NumPy arrays with an axis of steps and one of members."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vernal.core.placement import to_host
from vernal.train.objective import VALIDATION

History = dict[str, np.ndarray]

CHECKS = "validation_step"


def of_steps(names: Sequence[str], rows: np.ndarray, steps: np.ndarray, ends: Any) -> History:
    """`rows` has a last axis of names. Each member has come as far as `ends` says."""
    is_running = np.less_equal.outer(steps, ends)
    return {name: np.where(is_running, rows[..., at], np.nan) for at, name in enumerate(names)}


def of_checks(
    names: Sequence[str], checks: dict[int, Any], steps: np.ndarray, ends: Any, dtype: Any
) -> History:
    """Of those checks that fall on these steps."""
    checked = steps[np.isin(steps, list(checks))]
    rows = np.array([to_host(checks[step]) for step in checked.tolist()], dtype)
    rows = rows.reshape(len(checked), len(ends), len(names))
    return of_steps([VALIDATION + name for name in names], rows, checked, ends) | {CHECKS: checked}


def joined(pieces: Sequence[History]) -> History:
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[-1]}


def check_same_names(history: Sequence[History], piece: History) -> None:
    if history and (changed := history[-1].keys() ^ piece.keys()):
        raise ValueError(
            f"The objective logs {sorted(changed)} for some batches only. Return the same logs for "
            "all of them."
        )


def latest(pieces: Sequence[History], steps: int) -> dict[str, np.ndarray]:
    """Each member's mean over the finite values of the last steps, and its last check."""
    count, first = 0, len(pieces)
    while first and count < steps:
        first -= 1
        count += len(pieces[first]["loss"])
    logs = {}
    for name, rows in joined([tail(piece, steps) for piece in pieces[first:]]).items():
        if name != CHECKS and len(rows):
            rows = rows[-1:] if name.startswith(VALIDATION) else rows[-steps:]
            logs[name] = rows[0] if len(rows) == 1 else finite_mean(rows)
    return logs


def tail(piece: History, rows: int) -> History:
    return {name: values[-rows:] for name, values in piece.items()}


def finite_mean(rows: np.ndarray) -> np.ndarray:
    counts = np.isfinite(rows).sum(0)
    total = np.sum(rows, 0, np.float64, where=np.isfinite(rows))
    return np.where(counts, total / np.maximum(counts, 1), np.nan).astype(rows.dtype)
