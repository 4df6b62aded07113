"""Checked data on the host, where taking rows compiles nothing."""

import math
from typing import Any

import jax
import numpy as np

from vernal.core.placement import is_key, to_host

_ALIGNMENT = 64  # A CPU device takes an array that is aligned so without a copy.


class Table:
    """Arrays with one number of rows, in any pytree."""

    def __init__(self, dataset: Any) -> None:
        arrays, self._structure = jax.tree.flatten(dataset)
        self._rows = [jax.ShapeDtypeStruct(array.shape[1:], array.dtype) for array in arrays]
        self._arrays = [np.ascontiguousarray(to_host(array)) for array in arrays]
        self.row_bytes = max(1, sum(array[0].nbytes for array in self._arrays))

    def __len__(self) -> int:
        return len(self._arrays[0])

    def shapes(self, *rows: int) -> Any:
        """What `take` gives for row numbers of this shape."""
        shapes = (jax.ShapeDtypeStruct((*rows, *row.shape), row.dtype) for row in self._rows)
        return self._structure.unflatten(shapes)

    def take(self, rows: np.ndarray, length: int | None = None) -> Any:
        """These rows. With a `length`, zeros fill up the first axis to it."""
        leading = (length or len(rows), *rows.shape[1:])

        def taken(source: np.ndarray, row: jax.ShapeDtypeStruct) -> Any:
            array: Any = _aligned_zeros(leading + source.shape[1:], source.dtype)
            source.take(rows, 0, array[: len(rows)], "clip")  # The default mode buffers the result.
            return jax.random.wrap_key_data(array, dtype=row.dtype) if is_key(row) else array

        return self._structure.unflatten(map(taken, self._arrays, self._rows))


def _aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    memory = np.zeros(math.prod(shape) * dtype.itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _ALIGNMENT)
