"""Putting the batches of many steps on the devices at once. A feed gives the span `at` a step."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from vernal.core.programs import shapes_of
from vernal.data.batches import Batches
from vernal.data.shuffling import Rows
from vernal.data.table import Table
from vernal.train.loop import Span, Step, Window
from vernal.train.mesh import DATA, MEMBERS, Layout

_TABLE_WINDOW_STEPS, _WINDOW_ROWS = 1024, 2**22
_BATCH_WINDOW_STEPS, _WINDOW_BYTES = 128, 2**24
# A pool holds the batches of this many steps, within these bounds on its size.
_POOL_STEPS, _POOL_BYTES = 32, (2**22, 2**26)


class TableFeed:
    """Data in memory. All members' batches are drawn for many steps at a time.

    The devices hold a pool of rows, whose size does not depend on the data. It is the whole table
    if that fits, and else the rows of one window.
    """

    def __init__(self, table: Table, rows: Rows, step: Step, steps: int, layout: Layout) -> None:
        self.rows, self._table, self._step = rows, table, step
        self._steps, self._layout = steps, layout
        in_step = math.prod(rows.member_shape) * step.rows
        size = int(np.clip(_WINDOW_ROWS // in_step, 1, _TABLE_WINDOW_STEPS))
        self._shape = size, *rows.member_shape, step.rows
        least, most = (limit // table.row_bytes for limit in _POOL_BYTES)
        self._pool_rows = max(in_step, int(np.clip(_POOL_STEPS * in_step, least, most)))
        self._is_pooled = len(table) <= self._pool_rows
        self._size = size if self._is_pooled else min(size, self._pool_rows // in_step)
        self._drawn: dict[int, Span] = {}

    def at(self, step: int) -> Span | None:
        """The span that holds this step, if the run has it. The last two are kept."""
        start = step - step % self._size
        if step < self._steps and start not in self._drawn:
            self._drawn.pop(start - 2 * self._size, None)
            count = min(self._size, self._steps - start)
            self._drawn[start] = Span(self._window(start, count), self._step, start, start + count)
        return self._drawn[start] if step < self._steps else None

    def _window(self, start: int, count: int) -> Window:
        rows = self.rows.batches(start, count)
        if rows.shape[-1] < self._step.rows:
            rows = rows[..., np.arange(self._step.rows) % rows.shape[-1]]
        if self._is_pooled:
            return Window(self._whole_table, self._placed(rows))
        return Window(self._pool(rows.ravel()), self._rows_in_order)

    @functools.cached_property
    def _whole_table(self) -> Any:
        return self._pool(np.arange(len(self._table)))

    @functools.cached_property
    def _rows_in_order(self) -> Any:
        shape = self._size, *self._shape[1:]
        return self._placed(np.arange(math.prod(shape)).reshape(shape))

    def _pool(self, rows: np.ndarray) -> Any:
        return self._layout.place(self._table.take_into(rows, self._pool_rows))

    def _placed(self, rows: np.ndarray) -> Any:
        padded = np.zeros(self._shape, np.int32)
        padded[: len(rows)] = rows
        return self._layout.place(padded, None, MEMBERS)


class BatchFeed:
    """An iterable of batches, stacked while they keep one shape.

    `check` is called with each batch and its name, and `make_step` with each new shape of batch.
    """

    def __init__(
        self,
        batches: Batches,
        check: Callable[[Any, str], None],
        make_step: Callable[[Any], Step],
        steps: int,
        layout: Layout,
    ) -> None:
        self._step_for = functools.cache(lambda form, *shapes: make_step(form.unflatten(shapes)))
        self._batches, self._check, self._steps, self._layout = batches, check, steps, layout
        self._upcoming, self._position = batches.first, 0
        self._spans: list[Span] = []

    def start_at(self, step: int, *, skips: bool) -> None:
        """Go on from this step: with the batch of that number if it `skips`, or else the first."""
        if not skips:
            self._position = step
        elif step > self._position:
            passed = self._position + (self._upcoming is not None)
            passed += self._batches.skip(step - passed)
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
        size = int(np.clip(size, 1, _BATCH_WINDOW_STEPS))
        stacked = jax.tree.map(lambda a: np.zeros((size, *a.shape), a.dtype), like)
        slots = jax.tree.leaves(stacked)
        while self._position < start + size and _fits(self._upcoming, slots):
            for slot, array in zip(slots, jax.tree.leaves(self._upcoming), strict=True):
                slot[self._position - start] = array
            self._position += 1
            self._upcoming = self._read(self._position)
        axis = DATA if self._layout.divides_batches_of(slots[0].shape[1]) else None
        window = Window(self._layout.place(stacked, None, axis), None)
        shapes, form = jax.tree.flatten(shapes_of(stacked, lambda shape: shape[1:]))
        step = self._step_for(form, *shapes)
        return Span(window, step, start, self._position, is_last=self._upcoming is None)

    def _read(self, number: int) -> Any:
        name = f"batch {number}"
        batch = self._batches.read(name) if number < self._steps else None
        if batch is not None:
            self._check(batch, name)
        return batch


def _fits(batch: Any, slots: list[np.ndarray]) -> bool:
    layouts = [(array.shape, array.dtype) for array in jax.tree.leaves(batch)]
    return layouts == [(slot.shape[1:], slot.dtype) for slot in slots]
