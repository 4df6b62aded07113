"""Checked data on the host, where taking rows compiles nothing."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.placement import to_host


class Table:
    """Arrays with one number of rows, in any pytree."""

    def __init__(self, dataset: Any) -> None:
        arrays, self._structure = jax.tree.flatten(dataset)
        self._rows = [jax.ShapeDtypeStruct(array.shape[1:], array.dtype) for array in arrays]
        self._arrays = [to_host(array) for array in arrays]
        self.row_bytes = max(1, sum(array[0].nbytes for array in self._arrays))

    def __len__(self) -> int:
        return len(self._arrays[0])

    def shapes(self, *rows: int) -> Any:
        """What `take` gives for row numbers of this shape."""
        shapes = (jax.ShapeDtypeStruct((*rows, *row.shape), row.dtype) for row in self._rows)
        return self._structure.unflatten(shapes)

    def take(self, rows: np.ndarray) -> Any:
        return self._joined([array.take(rows, 0) for array in self._arrays])

    def take_into(self, rows: np.ndarray, length: int) -> Any:
        """These rows, and then zeros up to this length."""
        arrays = [np.zeros((length, *array.shape[1:]), array.dtype) for array in self._arrays]
        for source, array in zip(self._arrays, arrays, strict=True):
            source.take(rows, 0, array[: len(rows)], "clip")  # The default mode takes a detour.
        return self._joined(arrays)

    def _joined(self, arrays: list[np.ndarray]) -> Any:
        def typed(array: np.ndarray, dtype: Any) -> Any:
            is_key = jnp.issubdtype(dtype, jax.dtypes.prng_key)
            return jax.random.wrap_key_data(array, dtype=dtype) if is_key else array

        return self._structure.unflatten(map(typed, arrays, (row.dtype for row in self._rows)))
