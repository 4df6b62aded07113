"""Training on an iterable of batches, read a window at a time."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from vernal.core.trees import path_name
from vernal.data import columns
from vernal.data.arrays import as_dataset, is_frame
from vernal.train.loop import Span, Window
from vernal.train.mesh import DATA, Layout

_WINDOW_STEPS, _WINDOW_BYTES = 128, 2**24


def is_stream(data: Any) -> bool:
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


class BatchReader:
    """The batches of an iterable, checked, and stacked while they keep one shape.

    Attributes:
        given: The first batch as it came, and `first` the same as arrays.
        check: Called with each batch and its name.
    """

    def __init__(self, source: Any, steps: int, layout: Layout) -> None:
        self._source, self._steps, self._layout = _passes(source), steps, layout
        self.given = next(self._source, None)
        if self.given is None:
            raise ValueError("data yields no batches. If it is an iterator, it may be used up.")
        self.first = _copied(as_dataset(self.given, "batch 0"))
        self.check: Callable[[Any, str], None] = lambda batch, name: None
        self._upcoming, self._position = self.first, 0
        self._spans: list[Span] = []

    def start_at(self, step: int, *, skips: bool) -> None:
        """Go on from this step: with the batch of that number if it `skips`, or else the first."""
        if not skips:
            self._position = step
        elif step > self._position:
            passed = self._position + (self._upcoming is not None)
            passed += sum(1 for _ in itertools.islice(self._source, step - passed))
            if passed < step:
                raise ValueError(
                    f"The checkpoint is at step {step}, but data ends after {passed} batches. "
                    "Give the same batches again, from the first."
                )
            self._spans, self._position, self._upcoming = [], step, self._read(step)

    def at(self, step: int) -> Span | None:
        """The span that holds this step, or None if the batches have run out before it."""
        while not self._spans or self._spans[-1].stop <= step:
            if self._upcoming is None:
                return None
            self._spans = [*self._spans[-1:], self._next_span()]
        return next(span for span in self._spans if step < span.stop)

    def _next_span(self) -> Span:
        start, like = self._position, self._upcoming
        size = _WINDOW_BYTES // max(1, sum(array.nbytes for array in jax.tree.leaves(like)))
        size = int(np.clip(size, 1, _WINDOW_STEPS))
        stacked = jax.tree.map(lambda a: np.zeros((size, *a.shape), a.dtype), like)
        slots = jax.tree.leaves(stacked)
        while self._position < start + size and _fits(self._upcoming, slots):
            for slot, array in zip(slots, jax.tree.leaves(self._upcoming), strict=True):
                slot[self._position - start] = array
            self._position += 1
            self._upcoming = self._read(self._position)
        axis = DATA if self._layout.divides_batches_of(slots[0].shape[1]) else None
        window = Window(self._layout.place(stacked, None, axis), None)
        return Span(window, start, self._position, is_last=self._upcoming is None)

    def _read(self, number: int) -> Any:
        given = next(self._source, self) if number < self._steps else self
        if given is self:
            return None
        name = f"batch {number}"
        columns.check_columns(columns.columns_of(self.given), columns.columns_of(given), name)
        batch = as_dataset(given, name)
        ranks = [{n: len(s) for n, s in row_shapes(b).items()} for b in (batch, self.first)]
        if ranks[0] != ranks[1]:
            raise ValueError(
                f"Rows of {name} have the shapes {row_shapes(batch)}, but those of the first "
                f"{row_shapes(self.first)}. Give all batches in one form."
            )
        self.check(batch, name)
        return batch


def _fits(batch: Any, slots: list[np.ndarray]) -> bool:
    layouts = [(array.shape, array.dtype) for array in jax.tree.leaves(batch)]
    return layouts == [(slot.shape[1:], slot.dtype) for slot in slots]


def _copied(batch: Any) -> Any:
    return jax.tree.map(np.array, batch)  # A loader may write its next batch over this one.
