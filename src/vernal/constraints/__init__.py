"""Domains of parameters, and supports of distributions.

A bound is a number, an array, or the name of an earlier parameter: `greater_than("low")`.
"""

from vernal.constraints.base import Constraint
from vernal.constraints.directions import circular, sphere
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
from vernal.constraints.matrices import corr_cholesky, lower_cholesky, positive_definite
from vernal.constraints.vectors import ordered_vector, real_vector, simplex

__all__ = [
    "Constraint",
    "circular",
    "corr_cholesky",
    "greater_than",
    "integer_interval",
    "interval",
    "less_than",
    "lower_cholesky",
    "nonnegative",
    "nonnegative_integer",
    "ordered_vector",
    "positive",
    "positive_definite",
    "real",
    "real_vector",
    "simplex",
    "sphere",
    "unit_interval",
]


def __dir__() -> list[str]:
    return __all__
