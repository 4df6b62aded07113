"""Sets of angles and of unit vectors."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient

from vernal.constraints.base import Constraint
from vernal.constraints.intervals import StaticInterval, real
from vernal.special import linalg
from vernal.special.elementary import Floats, divide, wrapped
from vernal.special.rows import row_sum

_LENGTH_SLACK = 1e-3  # Coordinates that were rounded to four decimals still come this near.


def has_unit_length(x: Any) -> Any:
    """For each vector along the last axis of a JAX or NumPy array."""
    slack = max(_LENGTH_SLACK, 2 * float(jnp.finfo(jnp.result_type(x, float)).eps))
    with np.errstate(over="ignore"):
        return abs(row_sum(x.astype(np.float32) ** 2) - 1) <= 2 * slack


class Circular(StaticInterval):
    """Every finite number is a valid angle. Angles that Vernal returns lie between the bounds."""

    @property
    def _kind(self) -> type:
        return Circular

    @property
    def _is_periodic(self) -> bool:
        return True

    def _contains(self, x: Any) -> Any:
        return real.contains(x)

    def _constrain(self, raw: Floats) -> Floats:
        return wrapped(raw)

    def _unconstrain(self, x: Floats) -> Floats:
        return x

    def __str__(self) -> str:
        return "a finite angle, in radians"


class Sphere(Constraint):
    @property
    def event_rank(self) -> int:
        return 1

    @property
    def bounds(self) -> tuple[Any, Any]:
        return -1, 1

    def _contains(self, x: Any) -> Any:
        return has_unit_length(x)

    def _constrain(self, raw: Floats) -> Floats:
        """Normalise a vector of any length, so that no direction is a singularity."""
        largest = stop_gradient(abs(raw).max(-1, keepdims=True))
        first = (np.arange(raw.shape[-1]) == 0).astype(raw.dtype)
        return linalg.unit_vector(
            jnp.where(largest > 0, divide(raw, jnp.where(largest > 0, largest, 1)), raw + first)
        )

    def _unconstrain(self, x: Floats) -> Floats:
        return x

    def __str__(self) -> str:
        return "a vector of length 1"


circular: Constraint = Circular(-math.pi, math.pi)
"""Angles, in radians. Any finite number is a valid angle, and draws lie from -pi to pi."""

sphere: Constraint = Sphere()
"""Vectors of length 1."""
