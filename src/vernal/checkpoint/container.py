"""Writing a safetensors file one array at a time.

The library's own writers need every array on the host at once, and each in one piece. The format
is the length of a JSON header, the header, and then the bytes of the arrays with no gaps.
"""

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

# What safetensors reads back into NumPy, and its name for each.
NATIVE_DTYPES = (
    {"bool": "BOOL", "bfloat16": "BF16"}
    | {f"float{bits}": f"F{bits}" for bits in (16, 32, 64)}
    | {f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)}
    | {f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)}
)

_ALIGNMENT = 8


class Slot(NamedTuple):
    """The shape and the dtype under which an array is stored."""

    shape: tuple[int, ...]
    dtype: np.dtype

    @staticmethod
    def of(array: Any) -> "Slot":
        """A dtype that is not native is stored as bytes along a last axis."""
        if array.dtype.name in NATIVE_DTYPES:
            return Slot(array.shape, array.dtype)
        return Slot((*array.shape, array.dtype.itemsize), np.dtype(np.uint8))


def in_stored_order(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """The largest dtypes first, so that each array starts at a multiple of its item size."""
    return dict(sorted(arrays.items(), key=lambda item: -Slot.of(item[1]).dtype.itemsize))


def header(arrays: Mapping[str, Any], metadata: dict[str, str], size: int = 0) -> bytes:
    """All that comes before the arrays, padded to at least `size` bytes. It reads no values."""
    entries: dict[str, Any] = {"__metadata__": metadata}
    end = 0
    for name, array in arrays.items():
        shape, dtype = Slot.of(array)
        start, end = end, end + math.prod(shape) * dtype.itemsize
        code = NATIVE_DTYPES[dtype.name]
        entries[name] = {"dtype": code, "shape": shape, "data_offsets": (start, end)}
    text = json.dumps(entries, separators=(",", ":")).encode()
    length = max(len(text) + -len(text) % _ALIGNMENT, size - 8)
    return length.to_bytes(8, "little") + text.ljust(length)


def as_bytes(array: np.ndarray) -> Any:
    """In C order and the native byte order. It is a view if the array already has that layout."""
    return np.asarray(array, jnp.dtype(array.dtype.name), "C").reshape(-1).view(np.uint8)
