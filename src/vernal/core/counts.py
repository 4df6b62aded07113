"""Checking sizes and counts that a user gives."""

import operator
from typing import Any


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
