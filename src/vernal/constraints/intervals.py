"""Sets of numbers."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vernal.constraints.base import Bound, Constraint
from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.core.module import field
from vernal.special.bounded import from_interval, is_infinite, outermost, to_interval
from vernal.special.elementary import Floats


class Interval(Constraint):
    """Finite numbers between two bounds."""

    low: Any
    high: Any
    is_open: bool = field(static=True, default=False)

    @property
    def bounds(self) -> tuple[Any, Any]:
        return self.low, self.high

    @property
    def _kind(self) -> type:
        return Interval

    @property
    def _is_box(self) -> bool:
        return True

    @property
    def _has_plain_bounds(self) -> bool:
        return all(isinstance(bound, int | float) for bound in self.bounds)

    def _contains(self, x: Any) -> Any:
        low, high = self.bounds
        is_inside = (x > low if self.is_open or is_infinite(low) else x >= low) & (
            x < high if self.is_open or is_infinite(high) else x <= high
        )
        if self.is_open or self._has_plain_bounds:
            return is_inside
        return is_inside & (x > -math.inf) & (x < math.inf)

    def _constrain(self, raw: Floats) -> Floats:
        return to_interval(raw, self.bounds, self.is_open)

    def _unconstrain(self, x: Floats) -> Floats:
        return from_interval(x, self.bounds, self.is_open)

    def _example(self, shape: Shape, dtype: Any) -> Floats:
        if self._has_plain_bounds:
            with np.errstate(all="ignore"):
                return jnp.asarray(self._inner_point(np, dtype), dtype)
        return jax.lax.stop_gradient(self)._inner_point(jnp, dtype)

    def _inner_point(self, xp: Any, dtype: Any) -> Any:
        """A point inside the interval. `xp` is NumPy if the bounds are plain, to avoid tracing."""
        low, high = (xp.asarray(bound, dtype) for bound in self.bounds)
        beyond = xp.where(xp.isfinite(low), low + 1 + abs(low) / 2, high - 1 - abs(high) / 2)
        point = xp.where(xp.isfinite(low) & xp.isfinite(high), low / 2 + high / 2, beyond)
        return xp.where(xp.isfinite(point), point, 0)

    def _hull(self, axis: int) -> Self:
        low, high = self.bounds
        return self.replace(
            low=low.min(axis) if np.ndim(low) >= -axis else low,
            high=high.max(axis) if np.ndim(high) >= -axis else high,
        )

    def _including(self, point: int) -> Self:
        low, high = self.bounds
        return self.replace(low=outermost([low, point], -1), high=outermost([high, point], 1))

    def __str__(self) -> str:
        above, below = ("above", "below") if self.is_open else ("at least", "at most")
        limits = [
            f"{word} {bound}"
            for word, bound in ((above, self.low), (below, self.high))
            if not is_infinite(bound)
        ]
        return " and ".join(["a whole number" if self.is_discrete else "finite", *limits])


class StaticInterval(Interval):
    """Its bounds are static, so they stay Python numbers under `jax.jit` and `jax.vmap`."""

    low: Any = field(static=True)
    high: Any = field(static=True)


def with_static_bounds(constraint: Constraint) -> Constraint:
    def is_interval(node: Any) -> bool:
        return type(node) is Interval and node._has_plain_bounds

    def static(node: Any) -> Any:
        return StaticInterval(node.low, node.high, node.is_open) if is_interval(node) else node

    return jax.tree.map(static, constraint, is_leaf=is_interval)


class IntegerInterval(Interval):
    @property
    def is_discrete(self) -> bool:
        return True

    def _contains(self, x: Any) -> Any:
        return super()._contains(x) & (x == (1 * x).round())

    def _inner_point(self, xp: Any, dtype: Any) -> Any:
        return xp.floor(super()._inner_point(xp, dtype))


def _make(kind: type[Interval], low: Any, high: Any, is_open: bool = False) -> Constraint:
    low, high = (np.asarray(b) if isinstance(b, list | tuple) else b for b in (low, high))
    is_on_host = all(isinstance(b, int | float | np.ndarray | np.generic) for b in (low, high))
    if is_on_host and not np.all(low < high if is_open else low <= high):
        raise ValueError(f"No number lies between {low} and {high}. Give the lower bound first.")
    return kind(low, high, is_open)


def greater_than(low: Bound) -> Constraint:
    """Finite numbers above a bound.

    Args:
        low: A number, an array, or the name of an earlier parameter.

    >>> print(constraints.greater_than(2).contains([2, 3]))
    [False  True]
    """
    return _make(Interval, low, math.inf, is_open=True)


def less_than(high: Bound) -> Constraint:
    """Finite numbers below a bound.

    Args:
        high: A number, an array, or the name of an earlier parameter.

    >>> print(constraints.less_than(3).contains([2, 3]))
    [ True False]
    """
    return _make(Interval, -math.inf, high, is_open=True)


def interval(low: Bound, high: Bound) -> Constraint:
    """Finite numbers between two bounds, both included.

    Args:
        low: The lower bound: a number, an array, or the name of an earlier parameter. It may be
            infinite.
        high: The upper bound, in any of the same forms.

    >>> print(constraints.interval(0, 2).contains([2, 3]))
    [ True False]
    """
    return _make(Interval, low, high)


def integer_interval(low: Bound, high: Bound) -> Constraint:
    """Whole numbers between two bounds, both included.

    Args:
        low: The lower bound: a number, an array, or the name of an earlier parameter. It may be
            infinite.
        high: The upper bound, in any of the same forms.

    >>> print(constraints.integer_interval(0, 2).contains([1, 1.5]))
    [ True False]
    """
    return _make(IntegerInterval, low, high)


real = interval(-math.inf, math.inf)
"""Finite numbers."""

positive = greater_than(0)
"""Finite numbers above 0."""

nonnegative = interval(0, math.inf)
"""Finite numbers that are at least 0."""

unit_interval = interval(0, 1)
"""Numbers from 0 to 1, both included."""

nonnegative_integer = integer_interval(0, math.inf)
"""Whole numbers that are at least 0."""
