"""Sets of vectors."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vernal.constraints.base import Constraint, Product
from vernal.constraints.intervals import positive, real
from vernal.core.batched import Shape
from vernal.special.elementary import Floats
from vernal.special.rows import row_max, row_sum

_GAP_ULPS = 8
_SIMPLEX_SLACK = 1e-3  # Proportions rounded to four decimals still sum to within this of 1.


class _Vector(Constraint):
    @property
    def event_rank(self) -> int:
        return 1


class Weights(_Vector):
    def _contains(self, x: Any) -> Any:
        return (x >= 0).all(-1) & positive.contains(row_max(1.0 * x))

    def _constrain(self, raw: Floats) -> Floats:
        return jax.nn.softmax(raw)

    def _unconstrain(self, x: Floats) -> Floats:
        return jnp.log(x)

    def _example(self, shape: Shape, dtype: Any) -> Floats:
        return jnp.ones(shape[-1:], dtype) / shape[-1]

    def __str__(self) -> str:
        return "finite, at least 0 and not all 0"


class Simplex(Weights):
    @property
    def bounds(self) -> tuple[Any, Any]:
        return 0, 1

    def _contains(self, x: Any) -> Any:
        limits = jnp.finfo(jnp.result_type(x, float))  # A draw's tiny shares are each rounded up.
        slack = max(_SIMPLEX_SLACK, float(limits.eps)) + x.shape[-1] * float(limits.tiny)
        return (x >= 0).all(-1) & (abs(row_sum(x.astype(np.float32)) - 1) <= slack)

    def __str__(self) -> str:
        return "at least 0, with a sum of 1"


class LogWeights(_Vector):
    def _contains(self, x: Any) -> Any:
        return (row_max(x) > -math.inf) & (row_sum(x == math.inf) <= 1)

    def _constrain(self, raw: Floats) -> Floats:
        return raw

    def _unconstrain(self, x: Floats) -> Floats:
        return x

    def __str__(self) -> str:
        return "free of NaN, not all -inf, and +inf at most once"


class Ordered(_Vector):
    def _contains(self, x: Any) -> Any:
        return real_vector.contains(x) & (x[..., 1:] > x[..., :-1]).all(-1)

    def _constrain(self, raw: Floats) -> Floats:
        gaps = positive._constrain(raw[..., 1:])
        # The floor keeps a gap from being lost in the sum.
        sizes = abs(raw[..., :1]) + gaps.cumsum(-1)
        gaps = jnp.maximum(gaps, _GAP_ULPS * jnp.finfo(raw.dtype).eps * sizes)
        return jnp.concatenate([raw[..., :1], gaps], -1).cumsum(-1)

    def _unconstrain(self, x: Floats) -> Floats:
        return jnp.concatenate([x[..., :1], positive._unconstrain(jnp.diff(x))], -1)

    def __str__(self) -> str:
        return "finite and strictly increasing"


weights: Constraint = Weights()

log_weights: Constraint = LogWeights()

real_vector: Constraint = Product(real, 1)
"""Vectors of finite numbers."""

simplex: Constraint = Simplex()
"""Vectors of non-negative numbers that sum to 1."""

ordered_vector: Constraint = Ordered()
"""Strictly increasing vectors of finite numbers."""
