"""Sets of matrices."""

from typing import Any

import jax.numpy as jnp

from vernal.constraints.base import Constraint
from vernal.constraints.directions import has_unit_length
from vernal.constraints.intervals import positive
from vernal.core.batched import Shape
from vernal.special import linalg
from vernal.special.elementary import Floats


class LowerCholesky(Constraint):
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


class PositiveDefinite(LowerCholesky):
    def _contains(self, x: Any) -> Any:
        return linalg.is_positive_definite(x)

    def _constrain(self, raw: Floats) -> Floats:
        return linalg.definite_square(super()._constrain(raw))

    def _unconstrain(self, x: Floats) -> Floats:
        matrix = linalg.with_diagonal(x, linalg.diagonal(x) / linalg.jitter(x))
        return super()._unconstrain(linalg.cholesky(matrix))

    def __str__(self) -> str:
        return "finite, symmetric and positive definite"


class CorrCholesky(LowerCholesky):
    def _contains(self, x: Any) -> Any:
        return super()._contains(x) & has_unit_length(x).all(-1)

    def _raw_shape(self, shape: Shape) -> Shape:
        return (*shape[:-2], shape[-1] * (shape[-1] - 1) // 2)

    def _constrain(self, raw: Floats) -> Floats:
        rows = linalg.unpack_below_diagonal(raw)
        return linalg.unit_vector(rows + jnp.eye(rows.shape[-1], dtype=rows.dtype))

    def _unconstrain(self, x: Floats) -> Floats:
        return linalg.pack_lower((x / linalg.diagonal(x)[..., None])[..., 1:, :-1])

    def __str__(self) -> str:
        return "lower triangular, with a positive diagonal and rows of length 1"


def _row_norms(lower: Floats) -> Floats:
    """Dividing by these keeps a random factor well conditioned, however many rows it has."""
    return jnp.sqrt(jnp.arange(lower.shape[-1], dtype=lower.dtype).clip(1))[:, None]


lower_cholesky: Constraint = LowerCholesky()
"""Lower triangular matrices with a positive diagonal."""

positive_definite: Constraint = PositiveDefinite()
"""Symmetric positive definite matrices."""

corr_cholesky: Constraint = CorrCholesky()
"""The lower Cholesky factors of correlation matrices."""
