"""Indexing the batch axes of arrays that may have size 1 along some of them."""

import math
from collections.abc import Sequence
from types import EllipsisType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike

from vernal.core.annotations import Size
from vernal.core.trees import is_symbolic, is_traced

_Entry = ArrayLike | Sequence[Any] | slice | EllipsisType | None
Index = _Entry | tuple[_Entry, ...]


def as_entry(entry: Any) -> Any:
    if not isinstance(entry, list | tuple | range):
        return entry
    if any(map(is_traced, jax.tree.leaves(entry))):
        return jnp.asarray(entry)
    return np.asarray(entry or np.zeros(0, int))


def stand_in_for(shape: tuple[Size, ...]) -> Any:
    """An array of this shape that takes no memory."""
    return np.empty(shape, dtype=np.dtype([]))


def indexed_shape(shape: tuple[Size, ...], entries: tuple[Any, ...]) -> tuple[Size, ...]:
    if any(map(is_symbolic, shape)):
        return jax.eval_shape(lambda: jnp.zeros(shape)[entries]).shape
    # NumPy checks the bounds that JAX would silently clamp.
    concrete = tuple(np.zeros(i.shape, i.dtype) if is_traced(i) else i for i in entries)
    return stand_in_for(shape)[concrete].shape


def is_shared(array: Any, batch_shape: tuple[Size, ...]) -> bool:
    """Whether all elements of a larger batch have this one array."""
    return math.prod(array.shape[: len(batch_shape)]) == 1 != math.prod(batch_shape)


def take(array: jax.Array, entries: tuple[Any, ...], core: tuple[Size, ...]) -> jax.Array:
    return array.at[entries + (slice(None),) * len(core)].get(mode="fill")


def compact_entries(
    entries: tuple[Any, ...], shape: tuple[Size, ...], batch_shape: tuple[Size, ...]
) -> tuple[Any, ...]:
    """The index for an array of `shape`, which leaves it at size 1 wherever it was broadcast."""
    flat = [e for entry in entries for e in (np.nonzero(entry) if _is_mask(entry) else [entry])]
    spanned = len(batch_shape) - sum(map(_takes_an_axis, flat))
    compact, axis = [], 0
    for entry in flat:
        if _takes_an_axis(entry) and shape[axis] != batch_shape[axis]:
            is_slice = isinstance(entry, slice)
            compact.append(slice(None) if is_slice else np.zeros((1,) * np.ndim(entry), int))
        else:
            compact.append(entry)
        axis += spanned if entry is ... else _takes_an_axis(entry)
    return tuple(compact)


def _is_mask(entry: Any) -> bool:
    return getattr(entry, "dtype", None) == np.dtype(bool) and entry.ndim > 0


def _takes_an_axis(entry: Any) -> bool:
    is_flag = isinstance(entry, bool) or getattr(entry, "dtype", None) == np.dtype(bool)
    return not (entry is None or entry is ... or is_flag)
