"""What a check reports, and the annotations that the checks share."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

Numbers = Float[np.ndarray, "..."]
Mask = Bool[np.ndarray, "..."]


class Finding(NamedTuple):
    check: str
    seen: str
    cause: str


def report(subject: Any, findings: Iterable[Finding]) -> None:
    """Raise an `AssertionError` with the first finding of each check, if there is any."""
    found: dict[str, Finding] = {}
    for finding in findings:
        found.setdefault(finding.check, finding)
    if found:
        lines = [f"- {check}: {seen}.\n  {cause}" for check, seen, cause in found.values()]
        title = f"{type(subject).__name__} fails {len(found)} check{'s' * (len(found) > 1)}."
        raise AssertionError("\n".join([title, *lines]))


def shown(value: Any) -> str:
    """A number or an array on one short line."""
    text = np.array2string(
        np.asarray(value),
        threshold=9,
        edgeitems=2,
        separator=", ",
        formatter={"float_kind": lambda number: f"{number:.5g}"},
    )
    return " ".join(text.split())


def described(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0].rstrip('.')}"


def first(mask: Mask | np.bool_) -> tuple[int, ...]:
    return tuple(map(int, np.argwhere(mask)[0]))


def worst(excess: Numbers) -> tuple[int, ...]:
    """Where an array is largest, counting NaN as largest of all."""
    return tuple(map(int, np.unravel_index(np.argmax(excess), excess.shape)))


def indexed(name: str, index: tuple[int, ...]) -> str:
    return f"{name}(){list(index) if index else ''}"
