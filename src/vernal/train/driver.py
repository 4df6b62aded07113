"""The host's part of `fit`: cutting a run into chunks, and saving between them."""

import time
from typing import Any, NamedTuple

import numpy as np

from vernal.core.placement import to_host
from vernal.train import report
from vernal.train.loop import Best, Chunk, Job, Span, run_chunk
from vernal.train.state import TrainState

# Chunks grow until they take this long: rare enough to cost nothing, often enough for Ctrl-C.
_CHUNK_SECONDS = 0.25
_FIRST_CHUNK_STEPS = 16
_MOST_CHUNK_STEPS = 2**20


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
    steps, count = int(job.steps), _FIRST_CHUNK_STEPS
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


def take_steps(job: Job, now: Progress, span: Span, count: Any) -> Chunk:
    counts = np.int32(now.taken), np.int32(now.taken - span.start), np.int32(count)
    job = job._replace(is_guarded=now.is_guarded)
    return run_chunk(job, now.state, now.best, span.window, counts)


def _advanced(job: Job, now: Progress, span: Span, count: int, feed: Any) -> Progress:
    if span.is_last:
        job = job._replace(steps=np.int32(span.stop))  # So that the last step is validated.
    chunk = take_steps(job, now, span, count)
    feed.at(span.stop)  # Made ready while the device is busy.
    needs_guard = now.is_guarded or bool(chunk.is_spoiled)
    while chunk.is_spoiled:
        # Replay up to that step, so that where the guard begins is not left to the clock.
        chunk = take_steps(job, now, span, int(chunk.taken) - 1)
    history = (*now.history, report.history_of(chunk, now.taken, job))
    return Progress(chunk.state, chunk.best, history, now.taken + int(chunk.taken), needs_guard)
