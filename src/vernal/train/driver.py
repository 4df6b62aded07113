"""The host's part of `fit`: cutting a run into chunks, and acting between them."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.placement import to_host
from vernal.train import history, report
from vernal.train.best import Best, keep_best
from vernal.train.loop import Chunk, Span, run_chunk
from vernal.train.members import Arrays, Members
from vernal.train.mesh import MEMBERS, Layout
from vernal.train.run import Progress, asks_to_stop
from vernal.train.validation import LEAST_CHECK_INTERVAL, Validation

# Chunks grow until they take this long: rare enough to cost nothing, often enough for Ctrl-C.
_CHUNK_SECONDS = 0.25
_FIRST_CHUNK_STEPS = 16
_MOST_CHUNK_STEPS = 2**20


class Counters(NamedTuple):
    """Each member's steps, and how many of them were skipped."""

    step: np.ndarray
    skipped: np.ndarray

    @classmethod
    def of(cls, state: Any) -> "Counters":
        return cls(to_host(state.step).reshape(-1), to_host(state.skipped).reshape(-1))


class Job(NamedTuple):
    """What stays the same throughout a run, which takes `steps` from the counters `before`.

    `evaluated` puts the parameters that are validated and returned in place of those in training.
    """

    members: Members
    layout: Layout
    before: Counters
    steps: int
    evaluated: Callable[[Arrays], Arrays]
    validation: Validation | None
    callback: Callable[[Progress], Any] | None

    @property
    def first_step(self) -> int:
        return int(self.before.step.max())

    @property
    def every(self) -> int:
        return LEAST_CHECK_INTERVAL if self.validation is None else self.validation.every

    def counted(self, state: Arrays) -> Counters:
        """The counters of this run alone."""
        return Counters(*map(np.subtract, Counters.of(state), self.before))


class Standing(NamedTuple):
    """The progress of a run. It is replaced whole, so an interrupt never finds it half updated."""

    state: Arrays
    best: Best | None
    history: tuple[history.History, ...]
    taken: int
    is_guarded: bool
    is_called_off: bool = False

    @property
    def is_active(self) -> bool:
        has_patience = self.best is None or bool(to_host(self.best.is_active).any())
        return has_patience and not self.is_called_off


def train(job: Job, now: Standing, feed: Any, folder: Any, is_shown: bool) -> Standing:
    """Train until steps, batches or the members' patience run out, or the callback says stop."""
    steps, count = job.steps, _FIRST_CHUNK_STEPS
    bar = report.ProgressBar(now.taken, steps, is_shown)
    try:
        while now.taken < steps and now.is_active and (span := feed.at(now.taken)):
            began, before = time.perf_counter(), now.taken
            count = min(count, _next_halt(job, span, before) - before)
            now = _advanced(job, now, span, count, feed)
            bar.add(now.history[-1])
            report.raise_if_untrained(job.members, *job.counted(now.state), is_final=False)
            count = int(count * _CHUNK_SECONDS / (time.perf_counter() - began))
            is_check = now.taken > before and _is_check(job, span, now.taken)
            stops = is_check and job.callback is not None and _calls_off(job, job.callback, now)
            # Each process has a clock of its own, and all go by that of the first.
            is_due = folder is not None and folder.is_due()
            plans = job.layout.compare([np.clip(count, 1, _MOST_CHUNK_STEPS), is_due, stops])
            (count, is_due, _), stops = plans[0].tolist(), bool(plans[:, 2].any())
            now = now._replace(is_called_off=stops)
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


def _next_halt(job: Job, span: Span, taken: int) -> int:
    """The step at which the host must next act, whatever the clock says."""
    halts = [span.stop]
    if taken < report.HOPELESS_STEPS:
        halts.append(report.HOPELESS_STEPS)
    if job.callback is not None:
        halts.append(taken - taken % job.every + job.every)
    return min(halts)


def _is_check(job: Job, span: Span, step: int) -> bool:
    return step % job.every == 0 or step == (span.stop if span.is_last else job.steps)


def _calls_off(job: Job, callback: Callable[[Progress], Any], now: Standing) -> bool:
    logs = job.members.unstacked(history.latest(now.history, now.taken % job.every or job.every))
    logs = {name: value if value.ndim else float(value) for name, value in logs.items()}
    state = job.evaluated(now.state)
    model = job.members.model(*job.layout.within_reach((state.params, state.state)))
    return asks_to_stop(callback(Progress(job.first_step + now.taken, logs, model)))


class _Taken(NamedTuple):
    """A chunk that may still be running, and the validation scores after each check."""

    chunk: Chunk
    best: Best | None
    checks: dict[int, Any]


def first_loss(job: Job, start: Standing, span: Span) -> Any:
    return np.asarray(_take_steps(job, start, span, 1).chunk.logs)[0, :, 0]


def _take_steps(job: Job, now: Standing, span: Span, count: int) -> _Taken:
    layout, validation, end = job.layout, job.validation, now.taken + count
    members = len(job.before.step)
    shape = len(jax.tree.leaves(span.window)[0]), members, len(span.step.names)
    rest = np.int32(now.taken - span.start), np.zeros(shape, jnp.result_type(float)), np.False_
    chunk = Chunk(now.state, *layout.place(rest))
    if validation is None or now.best is None:
        everyone = layout.place(np.ones(members, bool), MEMBERS)
        stop = np.int32(end - span.start)
        return _Taken(run_chunk(span, now.is_guarded, chunk, everyone, stop), None, {})

    best, checks, every = now.best, {}, job.every
    for step in [*range(now.taken - now.taken % every + every, end, every), end]:
        place = np.int32(step - span.start)
        chunk = run_chunk(span, now.is_guarded, chunk, best.is_active, place)
        if count and _is_check(job, span, step):
            evaluated = chunk._replace(state=job.evaluated(chunk.state))
            checks[step] = validation.scores(evaluated.state)
            best = keep_best(layout, evaluated, place, best, checks[step], validation.patience)
            chunk = chunk._replace(state=validation.passed_on(chunk.state, checks[step]))
    return _Taken(chunk, best, checks)


def _advanced(job: Job, now: Standing, span: Span, count: int, feed: Any) -> Standing:
    chunk, best, checks = _take_steps(job, now, span, count)
    feed.at(span.stop)  # Made ready while the device is busy.
    first, needs_guard = now.taken - span.start, now.is_guarded or bool(chunk.is_spoiled)
    while chunk.is_spoiled:
        # Replay up to that step, so that where the guard begins is not left to the clock.
        chunk, best, checks = _take_steps(job, now, span, int(chunk.reached) - first - 1)
    rows = np.asarray(chunk.logs)[first : int(chunk.reached)]
    steps, ends = now.taken + 1 + np.arange(len(rows)), job.counted(chunk.state).step
    piece = history.of_steps(span.step.names, rows, steps, ends)
    names = ("loss",) if job.validation is None else job.validation.names
    piece |= history.of_checks(names, checks, steps, ends, rows.dtype)
    piece[history.CHECKS] += job.first_step
    history.check_same_names(now.history, piece)
    return Standing(chunk.state, best, (*now.history, piece), now.taken + len(rows), needs_guard)
