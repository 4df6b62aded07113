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
from jaxtyping import Array, Float

from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.core.module import Module, field

__all__ = [
    "Constraint",
    "greater_than",
    "integer_interval",
    "interval",
    "less_than",
    "nonnegative",
    "nonnegative_integer",
    "positive",
    "real",
    "real_vector",
    "unit_interval",
]

# How near a learned value may come to an open bound of 0. Its inverse square is a float32.
_SMALLEST_GAP = 1e-18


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

    @abc.abstractmethod
    def contains(self, x: Any) -> Any:
        """Whether each value is in the set. Given NumPy arrays, it computes with NumPy."""

    @abc.abstractmethod
    def _constrain(self, raw: Float[Array, "..."]) -> Float[Array, "..."]:
        """Map any finite numbers into the set."""

    @abc.abstractmethod
    def _unconstrain(self, x: Float[Array, "..."]) -> Float[Array, "..."]:
        """Undo `_constrain`."""

    def _example(self, shape: Shape, dtype: Any) -> Float[Array, "..."]:
        """A value that is safe to compute with, for one of this shape."""
        return self._constrain(jnp.zeros(shape[len(shape) - self.event_rank :], dtype))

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

    def contains(self, x: Any) -> Any:
        if self.is_open:
            return (x > self.low) & (x < self.high)
        return (x >= self.low) & (x <= self.high) & (abs(x) < math.inf)

    def _constrain(self, raw: Float[Array, "..."]) -> Float[Array, "..."]:
        if _is_unbounded(self.low) and _is_unbounded(self.high):
            return raw
        low, high = self._inner_bounds(raw.dtype)
        if _is_unbounded(self.high):
            return low + jax.nn.softplus(raw)
        if _is_unbounded(self.low):
            return high - jax.nn.softplus(-raw)
        return jnp.clip(low * jax.nn.sigmoid(-raw) + high * jax.nn.sigmoid(raw), low, high)

    def _unconstrain(self, x: Float[Array, "..."]) -> Float[Array, "..."]:
        if _is_unbounded(self.low) and _is_unbounded(self.high):
            return x
        low, high = self._inner_bounds(x.dtype)
        if _is_unbounded(self.high):
            return _inverse_softplus(x - low)
        if _is_unbounded(self.low):
            return -_inverse_softplus(high - x)
        return jnp.log(x - low) - jnp.log(high - x)

    def _inner_bounds(self, dtype: Any) -> tuple[Any, Any]:
        """The bounds, moved inward if they are open, so that rounding cannot reach them."""
        if not self.is_open:
            return self.low, self.high
        eps = float(jnp.finfo(dtype).eps)
        low, high = (_SMALLEST_GAP + 2 * eps * abs(bound) for bound in self.bounds)
        return self.low + low, self.high - high

    def _example(self, shape: Shape, dtype: Any) -> Float[Array, "..."]:
        # Array bounds may be infinite in places, which `_constrain` does not allow for.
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

    def __str__(self) -> str:
        above, below = ("above", "below") if self.is_open else ("at least", "at most")
        limits = [
            f"{word} {bound}"
            for word, bound in ((above, self.low), (below, self.high))
            if not _is_unbounded(bound)
        ]
        return " and ".join(["a whole number" if self.is_discrete else "finite", *limits])


class _IntegerInterval(_Interval):
    @property
    def is_discrete(self) -> bool:
        return True

    def contains(self, x: Any) -> Any:
        return super().contains(x) & (x == x.round())

    def _example(self, shape: Shape, dtype: Any) -> Float[Array, "..."]:
        return jnp.floor(super()._example(shape, dtype))


class _Vector(Constraint):
    @property
    def event_rank(self) -> int:
        return 1


class _Weights(_Vector):
    def contains(self, x: Any) -> Any:
        return ((x >= 0) & (x < math.inf)).all(-1) & (x > 0).any(-1)

    def _constrain(self, raw: Float[Array, "..."]) -> Float[Array, "..."]:
        return jax.nn.softmax(raw)

    def _unconstrain(self, x: Float[Array, "..."]) -> Float[Array, "..."]:
        return jnp.log(x)

    def __str__(self) -> str:
        return "finite, at least 0 and not all 0"


class _LogWeights(_Vector):
    def contains(self, x: Any) -> Any:
        return (x == x).all(-1) & (x > -math.inf).any(-1) & ((x == math.inf).sum(-1) <= 1)

    def _constrain(self, raw: Float[Array, "..."]) -> Float[Array, "..."]:
        return raw

    def _unconstrain(self, x: Float[Array, "..."]) -> Float[Array, "..."]:
        return x

    def __str__(self) -> str:
        return "free of NaN, not all -inf, and +inf at most once"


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

    def contains(self, x: Any) -> Any:
        return self.base.contains(x).all(tuple(range(-self.rank, 0)))

    def _constrain(self, raw: Float[Array, "..."]) -> Float[Array, "..."]:
        return self.base._constrain(raw)

    def _unconstrain(self, x: Float[Array, "..."]) -> Float[Array, "..."]:
        return self.base._unconstrain(x)

    def _example(self, shape: Shape, dtype: Any) -> Float[Array, "..."]:
        return self.base._example(shape, dtype)

    def _hull(self, axis: int) -> Self:
        return self.replace(base=self.base._hull(axis - self.rank))

    def __str__(self) -> str:
        return f"{self.base} in every entry"


def _is_unbounded(bound: Any) -> bool:
    return isinstance(bound, float) and math.isinf(bound)


def _inverse_softplus(y: Float[Array, "..."]) -> Float[Array, "..."]:
    return y + jnp.log(-jnp.expm1(-y))


def greater_than(low: Any) -> Constraint:
    """Finite numbers above `low`."""
    return _Interval(low, math.inf, is_open=True)


def less_than(high: Any) -> Constraint:
    """Finite numbers below `high`."""
    return _Interval(-math.inf, high, is_open=True)


def interval(low: Any, high: Any) -> Constraint:
    """Finite numbers from `low` to `high`, both included."""
    return _Interval(low, high)


def integer_interval(low: Any, high: Any) -> Constraint:
    """Whole numbers from `low` to `high`, both included."""
    return _IntegerInterval(low, high)


real = interval(-math.inf, math.inf)
positive = greater_than(0)
nonnegative = interval(0, math.inf)
unit_interval = interval(0, 1)
nonnegative_integer = integer_interval(0, math.inf)
real_vector: Constraint = Product(real, 1)
weights: Constraint = _Weights()
log_weights: Constraint = _LogWeights()
