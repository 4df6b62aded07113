"""Putting the batches of many steps on the devices at once. A feed gives the span `at` a step."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from vernal.core.programs import shapes_of
from vernal.data.batches import Batches
from vernal.data.shuffling import Rows
from vernal.data.table import Table
from vernal.train.loop import Span, Step
from vernal.train.mesh import DATA, MEMBERS, Layout

_TABLE_WINDOW_STEPS, _BATCH_WINDOW_STEPS, _WINDOW_BYTES = 1024, 128, 2**24


class TableFeed:
    """Data in memory. All members' batches are gathered on the host, for many steps at a time.

    So the devices never see the table, and nothing that they run depends on its length.
    """

    def __init__(self, table: Table, rows: Rows, step: Step, steps: range, layout: Layout) -> None:
        self.rows, self._table, self._step = rows, table, step
        self._first, self._steps, self._layout = steps.start, len(steps), layout
        step_bytes = rows.members * step.rows * table.row_bytes
        self._size = int(np.clip(_WINDOW_BYTES // step_bytes, 1, _TABLE_WINDOW_STEPS))
        self._drawn: dict[int, Span] = {}

    def at(self, step: int) -> Span | None:
        """The span that holds this step, if the run has it. The last two are kept."""
        start = step - step % self._size
        if step < self._steps and start not in self._drawn:
            self._drawn.pop(start - 2 * self._size, None)
            count = min(self._size, self._steps - start)
            self._drawn[start] = Span(self._window(start, count), self._step, start, start + count)
        return self._drawn[start] if step < self._steps else None

    def _window(self, start: int, count: int) -> Any:
        rows, size = self.rows.batches(self._first + start, count), self._step.rows
        if rows.shape[-1] < size:
            rows = rows[..., np.arange(size) % rows.shape[-1]]
        axis = DATA if self._layout.divides_batches_of(size) else None
        return self._layout.place(self._table.take(rows, self._size), None, MEMBERS, axis)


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
        """Resume at this step: with the batch of that number if it `skips`, or else the first."""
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
        window = self._layout.place(stacked, None, axis)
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
