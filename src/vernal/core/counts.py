"""Checking sizes and counts that a user gives."""

import operator
from typing import Any


def positive_count(value: Any, name: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    if operator.index(value) < 1:
        raise ValueError(f"{name} must be at least 1, not {value}.")
    return operator.index(value)
