"""The host's part of `fit`: cutting a run into chunks, and saving between them."""

import time
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.placement import to_host
from vernal.train import report
from vernal.train.best import Best, keep_best
from vernal.train.loop import Arrays, Chunk, Span, run_chunk
from vernal.train.mesh import MEMBERS, Layout
from vernal.train.state import TrainState
from vernal.train.validation import Validation

# Chunks grow until they take this long: rare enough to cost nothing, often enough for Ctrl-C.
_CHUNK_SECONDS = 0.25
_FIRST_CHUNK_STEPS = 16
_MOST_CHUNK_STEPS = 2**20


class Job(NamedTuple):
    objective: Any
    optimizer: Any
    layout: Layout
    steps: int
    validation: Validation | None


class Progress(NamedTuple):
    """All that a run has come to. It is replaced whole, so an interrupt never finds it torn."""

    state: TrainState
    best: Best | None
    history: tuple[report.History, ...]
    taken: int
    is_guarded: bool

    @property
    def is_active(self) -> bool:
        return self.best is None or bool(to_host(self.best.is_active).any())


def train(job: Job, now: Progress, feed: Any, folder: Any, is_shown: bool) -> Progress:
    """Go on until the steps, the batches or the members' patience run out."""
    steps, count = job.steps, _FIRST_CHUNK_STEPS
    bar = report.ProgressBar(now.taken, steps, is_shown)
    try:
        while now.taken < steps and now.is_active and (span := feed.at(now.taken)):
            began, count = time.perf_counter(), min(count, span.stop - now.taken)
            if now.taken < report.HOPELESS_STEPS:
                # End a chunk just there, or whether the run is refused would depend on the clock.
                count = min(count, report.HOPELESS_STEPS - now.taken)
            now = _advanced(job, now, span, count, feed)
            bar.add(now.history[-1])
            report.refuse_untrained(now.state, is_final=False)
            count = int(count * _CHUNK_SECONDS / (time.perf_counter() - began))
            # Each process has a clock of its own, and all go by that of the first.
            plan = [np.clip(count, 1, _MOST_CHUNK_STEPS), folder is not None and folder.is_due()]
            count, is_due = job.layout.compare(plan)[0].tolist()
            if folder is not None and is_due:
                folder.save(now)
        if now.taken < steps:
            bar.note_early_stop()
    except BaseException as error:
        # Saving would wait for processes that may not have been stopped at the same step.
        if folder is not None and not job.layout.spans_processes:
            folder.save_after(error, now)
        raise
    finally:
        bar.close()
    if folder is not None:
        folder.save(now)
    return now


class _Taken(NamedTuple):
    """A chunk that the devices may still be at, and the validation loss after each checked step."""

    chunk: Chunk
    best: Best | None
    checks: dict[int, Any]


def first_loss(job: Job, start: Progress, span: Span) -> Any:
    return np.asarray(_take_steps(job, start, span, 1).chunk.loss)[0]


def _take_steps(job: Job, now: Progress, span: Span, count: int) -> _Taken:
    layout, validation, end = job.layout, job.validation, now.taken + count
    shape = len(jax.tree.leaves(span.window)[0]), *now.state.step.shape
    logs = np.int32(now.taken - span.start), np.zeros(shape, jnp.result_type(float)), np.False_
    chunk = Chunk(Arrays.of(now.state), *layout.place(logs))
    if validation is None or now.best is None:
        everyone = layout.place(np.ones(shape[1:], bool), MEMBERS)
        stop = np.int32(end - span.start)
        return _Taken(run_chunk(span, now.is_guarded, chunk, everyone, stop), None, {})

    best, checks, every = now.best.as_lists(), {}, validation.every
    last = span.stop if span.is_last else job.steps
    for step in [*range(now.taken - now.taken % every + every, end, every), end]:
        place = np.int32(step - span.start)
        chunk = run_chunk(span, now.is_guarded, chunk, best.is_active, place)
        if count and (step % every == 0 or step == last):
            checks[step] = validation.loss(chunk.state)
            best = keep_best(layout, chunk, place, best, checks[step], validation.patience)
    return _Taken(chunk, best, checks)


def _advanced(job: Job, now: Progress, span: Span, count: int, feed: Any) -> Progress:
    chunk, best, checks = _take_steps(job, now, span, count)
    feed.at(span.stop)  # Made ready while the device is busy.
    first, needs_guard = now.taken - span.start, now.is_guarded or bool(chunk.is_spoiled)
    while chunk.is_spoiled:
        # Replay up to that step, so that where the guard begins is not left to the clock.
        chunk, best, checks = _take_steps(job, now, span, int(chunk.reached) - first - 1)
    state, best = _like((now.state, now.best), (chunk.state, best))
    losses = np.asarray(chunk.loss)[first : int(chunk.reached)]
    history = (*now.history, report.history_of(losses, checks, now.taken, to_host(state.step)))
    return Progress(state, best, history, now.taken + len(losses), needs_guard)


def _like(tree: Any, arrays: Any) -> Any:
    return jax.tree.unflatten(jax.tree.structure(tree), jax.tree.leaves(arrays))
