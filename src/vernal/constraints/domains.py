"""Constraints that only particular families and bijectors need."""

import math
from typing import Any

import jax
import jax.numpy as jnp

from vernal.constraints import intervals
from vernal.constraints.base import Constraint, Product
from vernal.core.batched import Shape
from vernal.core.module import field
from vernal.core.precision import at_least_float32
from vernal.core.renames import renamed_from
from vernal.special.bounded import from_moderate, to_moderate
from vernal.special.elementary import Floats
from vernal.special.rows import row_sum

_LOG_REACH = 30  # Products and quotients of two such numbers are in the range of a float32.


@renamed_from("Extended", revision=1)
class WithEndpoints(Product):
    """`base` and a few extra values, such as an infinity. Learning stays within `base`."""

    extra: tuple[float, ...] = field(static=True)

    def __init__(self, base: Constraint, *extra: float) -> None:
        self.base, self.rank, self.extra = base, 0, extra

    def _contains(self, x: Any) -> Any:
        is_inside = self.base.contains(x)
        for value in self.extra:
            is_inside = is_inside | (x == value)
        return is_inside

    def __str__(self) -> str:
        return f"{self.base}, or {' or '.join(map(str, self.extra))}"


class Whole(Product):
    """The whole numbers in `base`, kept as floats so that they can be infinite."""

    def __init__(self, base: Constraint) -> None:
        self.base, self.rank = base, 0

    def _contains(self, x: Any) -> Any:
        return self.base.contains(x) & (x == x.round())

    def _example(self, shape: Shape, dtype: Any) -> Floats:
        return jnp.ceil(self.base._example(shape, dtype))

    def __str__(self) -> str:
        return f"a whole number, and {self.base}"


class Nonzero(Constraint):
    def _contains(self, x: Any) -> Any:
        return intervals.real.contains(x) & (x != 0)

    def _constrain(self, raw: Floats) -> Floats:
        return jnp.where(raw == 0, raw + jnp.finfo(raw.dtype).eps, raw)

    def _unconstrain(self, x: Floats) -> Floats:
        return x

    def __str__(self) -> str:
        return "finite and not 0"


class LogScale(Constraint):
    """Positive numbers that span many orders of magnitude, so a network predicts their logs."""

    def _contains(self, x: Any) -> Any:
        return intervals.positive.contains(x)

    def _constrain(self, raw: Floats) -> Floats:
        return jnp.exp(_LOG_REACH * jnp.tanh(raw / _LOG_REACH))

    def _unconstrain(self, x: Floats) -> Floats:
        return _LOG_REACH * jnp.arctanh(jnp.log(x) / _LOG_REACH)

    def __str__(self) -> str:
        return f"from exp(-{_LOG_REACH}) to exp({_LOG_REACH})"


class Moderate(Constraint):
    """Numbers from 1 / `factor` to `factor`. Near 0, `_constrain` behaves like exp."""

    factor: float = field(static=True)

    def _contains(self, x: Any) -> Any:
        return (x >= 1 / self.factor) & (x <= self.factor)

    def _constrain(self, raw: Floats) -> Floats:
        return to_moderate(raw, self.factor)

    def _unconstrain(self, x: Floats) -> Floats:
        return from_moderate(x, self.factor)

    def __str__(self) -> str:
        return f"from {1 / self.factor:.3g} to {self.factor:.3g}"


class ModerateVector(Product):
    def __init__(self, factor: float) -> None:
        self.base, self.rank = Moderate(factor), 1

    def _constrain(self, raw: Floats) -> Floats:
        # A layer predicts a spline's bins along a first axis, and the spline reads them so. With
        # the same order here, XLA drops every transpose, and its loops run along the rows.
        return jnp.moveaxis(self.base._constrain(jnp.moveaxis(raw, -1, 0)), 0, -1)


class Counts(Product):
    """Vectors of whole numbers that sum to `total`."""

    total: Any

    def __init__(self, total: Any) -> None:
        self.base, self.rank, self.total = intervals.nonnegative_integer, 1, total

    def _contains(self, x: Any) -> Any:
        wide = x.astype(at_least_float32(x.dtype))
        if not isinstance(x, jax.Array):
            return super()._contains(x) & (row_sum(wide) == self.total)
        # An invalid entry makes the sum NaN. That is several times as fast as a second reduction.
        return row_sum(jnp.where(self.base._contains(x), wide, jnp.nan)) == self.total

    def _example(self, shape: Shape, dtype: Any) -> Floats:
        return jnp.zeros(shape[-1:], dtype)

    def _hull(self, axis: int) -> Any:
        return Product(self.base, 1)

    def __str__(self) -> str:
        return "a vector of whole numbers, at least 0, that sum to total_count"


logit = WithEndpoints(intervals.real, -math.inf, math.inf)
open_unit_interval = intervals.unit_interval.replace(is_open=True)
probability_below_one = WithEndpoints(open_unit_interval, 0)
probability_above_zero = WithEndpoints(open_unit_interval, 1)
lower_bound = WithEndpoints(intervals.real, -math.inf)
upper_bound = WithEndpoints(intervals.greater_than("low"), math.inf)
nonzero = Nonzero()
log_scale = LogScale()
real_matrix = Product(intervals.real, 2)
positive_vector = Product(intervals.positive, 1)
# These keep the ratio of any two bins of a spline, and each knot's derivative, within about 1000.
bin_sizes = ModerateVector(32.0)
knot_slopes = ModerateVector(1000.0)
