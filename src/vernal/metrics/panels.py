"""One step of an adaptive integral or sum: where to evaluate, and with what weights.

Points and weights lie along a new first axis.
"""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from numpy.polynomial import chebyshev

from vernal.special.elementary import Floats

DEGREE = 16
# The nodes are Chebyshev's, rounded to multiples of 1 / _GRID, so that on a panel whose length is a
# multiple of _GRID they are whole numbers. It is the least power of 2 that keeps them apart.
_GRID = 128
# Several of the highest coefficients estimate a panel's error, since any one may vanish by chance.
_ERROR_TERMS = 3


class Panel(NamedTuple):
    points: Any
    weights: Any
    end: Any
    is_exact: Any
    speeds: Any  # How fast the points move as the rule's nodes go from 0 to 1.


class _Rule(NamedTuple):
    """Each but `nodes` maps the values at the nodes to a property of their polynomial on [0, 1]."""

    nodes: Any
    integral: Any
    changes: Any  # From 0 to 1: of the value, and of the first and third derivatives.
    highest_coefficients: Any


@functools.cache
def _rule() -> _Rule:
    nodes = np.round(_GRID * np.sin(np.linspace(0, np.pi / 2, DEGREE + 1)) ** 2) / _GRID
    series = np.linalg.inv(chebyshev.chebvander(2 * nodes - 1, DEGREE))

    def change(series: np.ndarray) -> Any:
        return chebyshev.chebval(1, series) - chebyshev.chebval(-1, series)

    changes = [change(chebyshev.chebder(series, order, 2)) for order in (0, 1, 3)]
    return _Rule(nodes, change(chebyshev.chebint(series, scl=0.5)), changes, series[-_ERROR_TERMS:])


def _column(values: np.ndarray, like: Floats) -> Floats:
    return jnp.asarray(values.reshape(values.shape + (1,) * like.ndim), like.dtype)


def spacing(x: Floats) -> Floats:
    """At least the distance to the next normal float."""
    limits = jnp.finfo(x.dtype)
    return limits.eps * abs(x) + 2 * limits.tiny


def to_integrate(start: Floats, end: Floats, unit: Floats) -> Panel:
    """The ends are nodes, so a monotone function cannot hide a drop between nodes.

    Past `unit` from the start the points spread out geometrically, as suits a tail.
    """
    stretch = jnp.log1p((end - start) / unit)
    offsets = unit * jnp.expm1(stretch * _column(_rule().nodes, start))
    speeds = stretch * (unit + offsets)
    # A jump on an end belongs to neither side.
    points = jnp.clip(start + offsets, start + spacing(start), end - spacing(end))
    return Panel(points, speeds * _column(_rule().integral, start), end, False, speeds)


def to_sum(start: Floats, length: Floats, is_smooth: bool) -> Panel:
    """For a function that is constant from each whole number to the next.

    A short panel takes every term. A long one sums a polynomial through some of them, by the
    Euler-Maclaurin formula, and must start on a whole number.
    """
    rule, first = _rule(), jnp.floor(start)
    steps = _column(np.arange(DEGREE + 1), start)
    each = jnp.where(steps == 0, 1 - (start - first), jnp.where(steps < DEGREE, 1, 0))
    is_long = (length >= _GRID) & is_smooth
    width = jnp.where(is_long, jnp.floor(length / _GRID) * _GRID, DEGREE)
    value, slope, third = (_column(change, start) for change in rule.changes)
    corrections = (slope / 12 - third / 720 / width / width) / width - value / 2
    return Panel(
        first + jnp.where(is_long, width * _column(rule.nodes, start), steps),
        jnp.where(is_long, width * _column(rule.integral, start) + corrections, each),
        first + width,
        ~is_long,
        width[None],
    )


def misfit(values: Floats) -> Floats:
    """About how far the polynomial through these values is from their function."""
    rows = jnp.asarray(_rule().highest_coefficients, values.dtype)
    return abs(jnp.tensordot(rows, values - values[-1], 1, precision="highest")).sum(0)
