"""Reading an iterable of batches."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from vernal.core.trees import path_name
from vernal.data import columns
from vernal.data.frames import is_frame
from vernal.data.targets import as_examples


def yields_batches(data: Any) -> bool:
    """Whether `data` yields batches, as opposed to holding rows."""
    if isinstance(data, list):
        return bool(data) and all(map(_is_batch, data))
    if isinstance(data, tuple | dict | str | bytes | set | range) or is_frame(data):
        return False
    is_array = hasattr(data, "__array__") or hasattr(data, "toarray")
    return hasattr(data, "__iter__") and not is_array and jax.tree_util.all_leaves([data])


def _is_batch(item: Any) -> bool:
    parts = jax.tree.leaves(item) if isinstance(item, tuple | dict) else []
    return bool(parts) and all(getattr(part, "shape", ()) for part in parts)


def as_pair(data: Any) -> Any:
    """Read `[x, y]` as `(x, y)`; any other list is one array."""
    is_pair = isinstance(data, list) and len(data) == 2 and all(hasattr(d, "__len__") for d in data)
    return tuple(data) if is_pair else data


def row_shapes(dataset: Any) -> dict[str, tuple[int, ...]]:
    return {
        path_name("", path): array.shape[1:] for path, array in jax.tree.leaves_with_path(dataset)
    }


def _passes(source: Any) -> Iterator[Any]:
    """Over and over, until a pass is empty, as the second over an iterator is."""
    while True:
        is_empty = True
        for batch in source:
            is_empty = False
            # Loaders give a tuple as a list.
            is_group = isinstance(batch, list) and _is_batch(tuple(batch))
            yield tuple(batch) if is_group else as_pair(batch)
        if is_empty:
            return


class Batches:
    """The batches of an iterable as arrays, each checked to have the form of the first.

    Attributes:
        given: The first batch as `read(batch, name)` gave it, and `first` the same as arrays.
    """

    def __init__(self, source: Any, read: Callable[[Any, str], Any]) -> None:
        self._source, self._read = _passes(source), read
        if (given := next(self._source, None)) is None:
            raise ValueError("data yields no batches. If it is an iterator, it may be used up.")
        self.given = read(given, "batch 0")
        # A copy, since a loader may write its next batch over this one.
        self.first = jax.tree.map(np.array, as_examples(self.given, "batch 0"))

    def skip(self, count: int) -> int:
        """Pass over this many batches, and return how many there were."""
        return sum(1 for _ in itertools.islice(self._source, count))

    def read(self, name: str) -> Any:
        """The next batch, or None if there is none."""
        given = next(self._source, self)
        if given is self:
            return None
        given = columns.like_first(self._read(given, name), self.given, name)
        batch = as_examples(given, name)
        ranks = [{n: len(s) for n, s in row_shapes(b).items()} for b in (batch, self.first)]
        if ranks[0] != ranks[1]:
            raise ValueError(
                f"Rows of {name} have the shapes {row_shapes(batch)}, but those of the first batch "
                f"have {row_shapes(self.first)}. Give all batches in one form."
            )
        return batch
