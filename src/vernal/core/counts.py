"""Checking sizes and counts that a user gives, and sharing them out."""

import operator
from typing import Any

import numpy as np


def positive_count(value: Any, name: str) -> int:
    return count_from(1, value, name)


def count_from(least: int, value: Any, name: str) -> int:
    if shape := getattr(value, "shape", ()):
        raise TypeError(f"{name} must be one integer, not an array of shape {shape}.")
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    if operator.index(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return operator.index(value)


def shared_out(count: int, among: int) -> tuple[np.ndarray, np.ndarray]:
    """For each of `count` things its owner, and its place among that owner's things.

    Each owner gets a consecutive block, and sizes differ by one at most. The larger blocks
    are spread evenly, as neighbours in an ensemble may be draws of one chain.
    """
    places = np.arange(count)
    owners = (2 * places + 1) * among // (2 * count)
    return owners, places - np.searchsorted(owners, owners)
