"""Domains of parameters, and supports of distributions.

A bound is a number, an array, or the name of an earlier parameter: `greater_than("low")`.
"""

from vernal.constraints.base import Constraint
from vernal.constraints.intervals import (
    greater_than,
    integer_interval,
    interval,
    less_than,
    nonnegative,
    nonnegative_integer,
    positive,
    real,
    unit_interval,
)
from vernal.constraints.matrices import lower_cholesky, positive_definite
from vernal.constraints.vectors import real_vector, simplex

__all__ = [
    "Constraint",
    "greater_than",
    "integer_interval",
    "interval",
    "less_than",
    "lower_cholesky",
    "nonnegative",
    "nonnegative_integer",
    "positive",
    "positive_definite",
    "real",
    "real_vector",
    "simplex",
    "unit_interval",
]
