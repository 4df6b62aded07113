"""Domains of parameters, and supports of distributions.

A bound is a number, an array, or the name of an earlier parameter: `greater_than("low")`.
"""

import abc
import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.core.module import Module, field
from vernal.special import linalg
from vernal.special.bounded import from_interval, is_infinite, is_unbounded, outermost, to_interval
from vernal.special.elementary import Floats
from vernal.special.rows import row_max, row_sum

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

_SIMPLEX_SLACK = 1e-3  # Shares that were rounded to four decimals still sum to 1 this nearly.


class Constraint(Module):
    """A set of values, each with `event_rank` axes."""

    @property
    def event_rank(self) -> int:
        return 0

    @property
    def is_discrete(self) -> bool:
        return False

    @property
    def bounds(self) -> tuple[Any, Any]:
        """The lowest and highest value of a coordinate."""
        return -math.inf, math.inf

    @property
    def _kind(self) -> type:
        """Sets of one kind measure a density in the same coordinates."""
        return type(self)

    @property
    def _is_box(self) -> bool:
        """Whether `bounds` say all there is about each coordinate's range."""
        return self._kind is _Interval

    def contains(self, x: Any) -> Any:
        """Whether each value is in the set. Given NumPy arrays, it computes with NumPy."""
        return self._contains(x if isinstance(x, jax.Array) else np.asarray(x))

    @abc.abstractmethod
    def _contains(self, x: Any) -> Any: ...

    @abc.abstractmethod
    def _constrain(self, raw: Floats) -> Floats:
        """Map any finite numbers into the set."""

    @abc.abstractmethod
    def _unconstrain(self, x: Floats) -> Floats:
        """Undo `_constrain`."""

    def _raw_shape(self, shape: Shape) -> Shape:
        """The shape of what `_constrain` takes, to give a value of this shape."""
        return shape

    def _example(self, shape: Shape, dtype: Any) -> Floats:
        """A value that is safe to compute with, for one of this shape."""
        core = shape[len(shape) - self.event_rank :]
        return self._constrain(jnp.zeros(self._raw_shape(core), dtype))

    def _named_bounds(self) -> list[str]:
        return [leaf for leaf in jax.tree.leaves(self) if isinstance(leaf, str)]

    def _bind(self, parameters: Mapping[str, Any]) -> Self:
        """Replace the names among the bounds by those parameters' values."""
        return jax.tree.map(lambda x: parameters[x] if isinstance(x, str) else x, self)

    def _hull(self, axis: int) -> Self:
        """The smallest set of this kind that covers all those along a (negative) batch axis."""
        return self


class _Interval(Constraint):
    """Finite numbers between two bounds."""

    low: Any
    high: Any
    is_open: bool = field(static=True, default=False)

    @property
    def bounds(self) -> tuple[Any, Any]:
        return self.low, self.high

    @property
    def _kind(self) -> type:
        return _Interval

    def _contains(self, x: Any) -> Any:
        low, high = self.bounds
        if is_unbounded(self.bounds):
            return abs(x) < math.inf
        is_inside = (x > low if self.is_open or is_infinite(low) else x >= low) & (
            x < high if self.is_open or is_infinite(high) else x <= high
        )
        are_numbers = all(isinstance(bound, int | float) for bound in self.bounds)
        return is_inside if self.is_open or are_numbers else is_inside & (abs(x) < math.inf)

    def _constrain(self, raw: Floats) -> Floats:
        return to_interval(raw, self.bounds, self.is_open)

    def _unconstrain(self, x: Floats) -> Floats:
        return from_interval(x, self.bounds, self.is_open)

    def _example(self, shape: Shape, dtype: Any) -> Floats:
        low, high = (jnp.asarray(bound, dtype) for bound in self.bounds)
        beyond = jnp.where(jnp.isfinite(low), low + 1 + abs(low) / 2, high - 1 - abs(high) / 2)
        point = jnp.where(jnp.isfinite(low) & jnp.isfinite(high), low / 2 + high / 2, beyond)
        return jax.lax.stop_gradient(jnp.where(jnp.isfinite(point), point, 0))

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


class _IntegerInterval(_Interval):
    @property
    def is_discrete(self) -> bool:
        return True

    def _contains(self, x: Any) -> Any:
        return super()._contains(x) & (x == (1 * x).round())

    def _example(self, shape: Shape, dtype: Any) -> Floats:
        return jnp.floor(super()._example(shape, dtype))


class _Vector(Constraint):
    @property
    def event_rank(self) -> int:
        return 1


class _Weights(_Vector):
    def _contains(self, x: Any) -> Any:
        return (x >= 0).all(-1) & positive.contains(row_max(1.0 * x))

    def _constrain(self, raw: Floats) -> Floats:
        return jax.nn.softmax(raw)

    def _unconstrain(self, x: Floats) -> Floats:
        return jnp.log(x)

    def __str__(self) -> str:
        return "finite, at least 0 and not all 0"


class _Simplex(_Weights):
    @property
    def bounds(self) -> tuple[Any, Any]:
        return 0, 1

    def _contains(self, x: Any) -> Any:
        limits = jnp.finfo(jnp.result_type(x, float))  # A draw's tiny shares are each rounded up.
        slack = max(_SIMPLEX_SLACK, float(limits.eps)) + x.shape[-1] * float(limits.tiny)
        return super()._contains(x) & (abs(row_sum(x.astype(np.float32)) - 1) <= slack)

    def __str__(self) -> str:
        return "at least 0, with a sum of 1"


class _LogWeights(_Vector):
    def _contains(self, x: Any) -> Any:
        return (row_max(x) > -math.inf) & (row_sum(x == math.inf) <= 1)

    def _constrain(self, raw: Floats) -> Floats:
        return raw

    def _unconstrain(self, x: Floats) -> Floats:
        return x

    def __str__(self) -> str:
        return "free of NaN, not all -inf, and +inf at most once"


class _LowerCholesky(Constraint):
    @property
    def event_rank(self) -> int:
        return 2

    def _contains(self, x: Any) -> Any:
        return linalg.is_cholesky_factor(x)

    def _raw_shape(self, shape: Shape) -> Shape:
        return (*shape[:-2], shape[-1] * (shape[-1] + 1) // 2)

    def _constrain(self, raw: Floats) -> Floats:
        lower = linalg.unpack_lower(raw)
        return linalg.with_diagonal(
            lower / _row_norms(lower), positive._constrain(linalg.diagonal(lower))
        )

    def _unconstrain(self, x: Floats) -> Floats:
        diagonal = positive._unconstrain(linalg.diagonal(x))
        return linalg.pack_lower(linalg.with_diagonal(x * _row_norms(x), diagonal))

    def __str__(self) -> str:
        return "finite and lower triangular, with a positive diagonal"


class _PositiveDefinite(_LowerCholesky):
    def _contains(self, x: Any) -> Any:
        return linalg.is_positive_definite(x)

    def _constrain(self, raw: Floats) -> Floats:
        matrix = linalg.times_transpose(super()._constrain(raw))
        return linalg.with_diagonal(matrix, linalg.diagonal(matrix) * linalg.jitter(matrix))

    def _unconstrain(self, x: Floats) -> Floats:
        matrix = linalg.with_diagonal(x, linalg.diagonal(x) / linalg.jitter(x))
        return super()._unconstrain(linalg.cholesky(matrix))

    def __str__(self) -> str:
        return "finite, symmetric and positive definite"


class Product(Constraint):
    """Arrays with `rank` more axes than `base`, all of whose entries are in `base`."""

    base: Constraint
    rank: int = field(static=True)

    @property
    def event_rank(self) -> int:
        return self.base.event_rank + self.rank

    @property
    def is_discrete(self) -> bool:
        return self.base.is_discrete

    @property
    def bounds(self) -> tuple[Any, Any]:
        return self.base.bounds

    @property
    def _kind(self) -> type:
        return self.base._kind

    def _contains(self, x: Any) -> Any:
        return self.base.contains(x).all(tuple(range(-self.rank, 0)))

    def _constrain(self, raw: Floats) -> Floats:
        return self.base._constrain(raw)

    def _unconstrain(self, x: Floats) -> Floats:
        return self.base._unconstrain(x)

    def _raw_shape(self, shape: Shape) -> Shape:
        return self.base._raw_shape(shape)

    def _example(self, shape: Shape, dtype: Any) -> Floats:
        return self.base._example(shape, dtype)

    def _hull(self, axis: int) -> Self:
        return self.replace(base=self.base._hull(axis - self.rank))

    def __str__(self) -> str:
        return f"{self.base} in every entry"


def over_axes(base: Constraint, rank: int) -> Constraint:
    return Product(base, rank) if rank else base


def _row_norms(lower: Floats) -> Floats:
    """Dividing by these keeps a random factor well conditioned, however many rows it has."""
    return jnp.sqrt(jnp.arange(lower.shape[-1], dtype=lower.dtype).clip(1))[:, None]


def _make(kind: type[_Interval], low: Any, high: Any, is_open: bool = False) -> Constraint:
    low, high = (np.asarray(b) if isinstance(b, list | tuple) else b for b in (low, high))
    is_on_host = all(isinstance(b, int | float | np.ndarray | np.generic) for b in (low, high))
    if is_on_host and not np.all(low < high if is_open else low <= high):
        raise ValueError(f"No number lies between {low} and {high}. Give the lower bound first.")
    return kind(low, high, is_open)


def greater_than(low: Any) -> Constraint:
    """Finite numbers above `low`."""
    return _make(_Interval, low, math.inf, is_open=True)


def less_than(high: Any) -> Constraint:
    """Finite numbers below `high`."""
    return _make(_Interval, -math.inf, high, is_open=True)


def interval(low: Any, high: Any) -> Constraint:
    """Finite numbers from `low` to `high`, both included."""
    return _make(_Interval, low, high)


def integer_interval(low: Any, high: Any) -> Constraint:
    """Whole numbers from `low` to `high`, both included."""
    return _make(_IntegerInterval, low, high)


real = interval(-math.inf, math.inf)
positive = greater_than(0)
nonnegative = interval(0, math.inf)
unit_interval = interval(0, 1)
nonnegative_integer = integer_interval(0, math.inf)
real_vector: Constraint = Product(real, 1)
simplex: Constraint = _Simplex()
weights: Constraint = _Weights()
log_weights: Constraint = _LogWeights()
lower_cholesky: Constraint = _LowerCholesky()
positive_definite: Constraint = _PositiveDefinite()
