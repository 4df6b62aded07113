"""Triangular factors, applied to batches of vectors without copying a shared matrix."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax.linalg import triangular_solve

from vernal.core.trees import is_symbolic
from vernal.special.elementary import Floats
from vernal.special.rows import row_sum

# GPUs multiply float32 matrices with a 10-bit mantissa unless told otherwise.
_PRECISION = jax.lax.Precision.HIGHEST
# The asymmetry allowed, as a correlation. It is above what inversion or a TF32 product leaves, and
# the same in every dtype, so that a cast cannot make a matrix invalid.
_ASYMMETRY = 1e-3
# A squared pivot within this many ULPs of its diagonal entry is noise.
_PIVOT_NOISE = 4
# With this many vectors for each row of a matrix, a product with its inverse is the faster way.
_MANY_ROWS = 4
# Up to here, array operations beat a call of LAPACK for each matrix of a batch.
_FEW_COLUMNS, _FEW_ROWS = 3, 4
_MANY_MATRICES = 256  # Fewer do not repay compiling those operations.


def diagonal(matrix: Any) -> Any:
    return matrix.diagonal(axis1=-2, axis2=-1)


def symmetric_part(matrix: Floats) -> Floats:
    return _mirror_lower(_averaged(matrix))


def _averaged(matrix: Any) -> Any:
    """The mean of a nearly symmetric matrix and its transpose, whose sum might overflow."""
    return matrix + (matrix.mT - matrix) / 2


def _mirror_lower(matrix: Floats) -> Floats:
    return jnp.tril(matrix) + jnp.tril(matrix, -1).mT


def with_diagonal(matrix: Floats, values: Floats) -> Floats:
    return jnp.where(np.eye(matrix.shape[-1], dtype=bool), values[..., None], matrix)


def is_cholesky_factor(x: Any) -> Any:
    """For each matrix of a JAX or NumPy array: lower triangular with a positive diagonal."""
    is_allowed = (abs(x) < math.inf) & (np.tri(*x.shape[-2:], dtype=bool) | (x == 0))
    return is_allowed.all((-2, -1)) & (diagonal(x) > 0).all(-1) & (x.shape[-1] == x.shape[-2])


def is_positive_definite(x: Any) -> Any:
    """For each matrix of a JAX or NumPy array: symmetric, and not singular to within rounding."""
    if x.shape[-1] != x.shape[-2]:
        return is_cholesky_factor(x)  # All false.
    is_half = x.dtype.itemsize < 4
    x = x.astype(np.float32) if is_half else 1.0 * x
    with np.errstate(all="ignore"):
        size = diagonal(x) ** 0.5
        is_symmetric = abs(x - x.mT) <= _ASYMMETRY * size[..., :, None] * size[..., None, :]
        is_clear = diagonal(cholesky(x)) > math.sqrt(_PIVOT_NOISE * jnp.finfo(x.dtype).eps) * size
    return is_symmetric.all((-2, -1)) & is_clear.all(-1)


def jitter(matrix: Floats) -> float:
    """A factor on the diagonal of any `times_transpose` that lifts its pivots above the noise."""
    return 1 + 2 * (matrix.shape[-1] + _PIVOT_NOISE) * float(jnp.finfo(matrix.dtype).eps)


def _are_many_and_small(shape: Any) -> bool:
    count = math.prod(shape[:-2])
    return 0 < shape[-1] <= _FEW_ROWS and not is_symbolic(count) and count >= _MANY_MATRICES


def _from_entries(rows: list[list[Any]]) -> Floats:
    entries = jnp.broadcast_arrays(*(entry for row in rows for entry in row))
    return jnp.stack(entries, -1).reshape(*entries[0].shape, len(rows), len(rows))


def _written_out_cholesky(matrix: Floats) -> Floats:
    size = matrix.shape[-1]
    rows = [[jnp.zeros((), matrix.dtype)] * size for _ in range(size)]
    for i, j in zip(*np.tril_indices(size), strict=True):
        rest = matrix[..., i, j] - sum(rows[i][k] * rows[j][k] for k in range(j))
        rows[i][j] = jnp.sqrt(rest) if i == j else rest / rows[j][j]
    return _from_entries(rows)


def cholesky(matrix: Any) -> Any:
    """The lower factor of the symmetric part, or NaN. Given NumPy arrays, it uses NumPy."""
    if not isinstance(matrix, np.ndarray):
        if _are_many_and_small(matrix.shape):
            return _written_out_cholesky(_averaged(matrix))
        return jnp.linalg.cholesky(_averaged(matrix), symmetrize_input=False)
    try:
        return np.linalg.cholesky(_averaged(matrix))
    except np.linalg.LinAlgError:  # NumPy does not say which matrix failed.
        if matrix.ndim == 2:
            return np.full(matrix.shape, np.nan)
        return np.stack([cholesky(part) for part in matrix])


def times_transpose(factor: Floats) -> Floats:
    """`factor @ factor.T`, exactly symmetric."""
    return _mirror_lower(jnp.matmul(factor, factor.mT, precision=_PRECISION))


def definite_square(factor: Floats) -> Floats:
    """`times_transpose`, with the jitter that keeps it positive definite after rounding."""
    matrix = times_transpose(factor)
    return with_diagonal(matrix, diagonal(matrix) * jitter(matrix))


def unit_vector(x: Floats) -> Floats:
    return x / jnp.sqrt(row_sum(x * x))[..., None]


def left_divide(factor: Floats, matrix: Floats) -> Floats:
    """`inv(factor) @ matrix`, for a square matrix and a lower factor. Batch axes broadcast."""
    if not _are_many_and_small(jnp.broadcast_shapes(factor.shape, matrix.shape)):
        return solve_lower(factor[..., None, :, :], matrix.mT).mT
    size, rows = factor.shape[-1], []
    for i in range(size):
        known = [sum(factor[..., i, k] * rows[k][j] for k in range(i)) for j in range(size)]
        rows.append([(matrix[..., i, j] - known[j]) / factor[..., i, i] for j in range(size)])
    return _from_entries(rows)


def multiply(matrix: Floats, vectors: Floats) -> Floats:
    """`matrix @ vector` for each vector. Batch axes broadcast."""
    return jnp.einsum("...ij,...j->...i", matrix, vectors, precision=_PRECISION)


def invert_lower(factor: Floats) -> Floats:
    identity = jnp.broadcast_to(jnp.eye(factor.shape[-1], dtype=factor.dtype), factor.shape)
    # Solved from the right, `inverse @ factor` is the identity to rounding. A product with the
    # inverse is then as accurate as a substitution.
    return triangular_solve(factor, identity, left_side=False, lower=True)


def solve_lower(factor: Floats, vectors: Floats, transpose: bool = False) -> Floats:
    """`inv(factor) @ vector`, or with `factor.T`, for each vector. Batch axes broadcast.

    All the vectors that share a matrix are the rows of one right-hand side.
    """
    size = factor.shape[-1]
    batch = jnp.broadcast_shapes(factor.shape[:-2], vectors.shape[:-1])
    sizes = (1,) * (len(batch) + 2 - factor.ndim) + factor.shape[:-2]
    own = [axis for axis, n in enumerate(sizes) if n != 1]
    shared = [axis for axis, n in enumerate(sizes) if n == 1]
    matrices, rows = (math.prod(batch[axis] for axis in axes) for axes in (own, shared))
    is_many = not is_symbolic(rows) and rows > _MANY_ROWS * size
    if is_many and not transpose:
        return multiply(invert_lower(factor), vectors)
    order = [*own, *shared, len(batch)]
    grouped = jnp.broadcast_to(vectors, (*batch, size)).transpose(order)
    solved = triangular_solve(
        factor.reshape(matrices, size, size),
        grouped.reshape(matrices, rows, size),
        lower=True,
        transpose_a=not transpose,  # A row times inv(factor.T) is inv(factor) times a column.
    )
    return solved.reshape(grouped.shape).transpose(np.argsort(order).tolist())


def orthonormalize(matrix: Floats) -> tuple[Floats, Floats]:
    """For independent columns: Q of the QR decomposition, and the size of R's diagonal."""
    if matrix.shape[-1] > _FEW_COLUMNS or not matrix.shape[-1]:
        q, r = jnp.linalg.qr(matrix)
        return q, abs(diagonal(r))
    found, lengths = [], []
    for column in jnp.unstack(matrix, axis=-1):
        for other in found * 2:  # Gram-Schmidt leaves only rounding if it is done twice.
            column = column - other * row_sum(other * column)[..., None]
        lengths.append(jnp.sqrt(row_sum(column * column)))
        found.append(column / lengths[-1][..., None])
    return jnp.stack(found, -1), jnp.stack(lengths, -1)


def pack_lower(matrix: Floats) -> Floats:
    """The lower triangle, row after row."""
    rows, columns = np.tril_indices(matrix.shape[-1])
    return matrix[..., rows, columns]


def unpack_lower(packed: Floats) -> Floats:
    """Undo `pack_lower`, with zeros above the diagonal."""
    size = math.isqrt(2 * packed.shape[-1])
    positions = np.zeros((size, size), np.int32)
    positions[np.tril_indices(size)] = np.arange(packed.shape[-1])
    return jnp.tril(packed[..., positions])


def unpack_below_diagonal(packed: Floats) -> Floats:
    """Fill the triangle below the diagonal row after row, with zeros elsewhere."""
    return jnp.pad(unpack_lower(packed), [(0, 0)] * (packed.ndim - 1) + [(1, 0), (0, 1)])
