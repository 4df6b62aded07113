"""The compiled part of `fit`: a chunk of steps, with the validation checks that fall in it."""

import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.lax import cond, dynamic_update_index_in_dim, scan, while_loop

from vernal.core.skeleton import kernel
from vernal.core.trees import Path
from vernal.train.mesh import DATA, MEMBERS, Layout
from vernal.train.state import TrainState, as_members, before_it_was_trained, for_each_member
from vernal.train.step import advance, choose, evaluate


class Best(NamedTuple):
    """A member's best checkpoint so far, and whether it is still training."""

    params: Any
    state: Any
    loss: Any
    step: Any
    is_active: Any

    def _path_in_revision_0(self, path: Path, has_moved: bool) -> Path | None:
        return before_it_was_trained(path) if has_moved else path


class Validation(NamedTuple):
    """`rows` has a member axis if the model has one, and is read `piece` rows at a time.

    `every` and `patience` count steps.
    """

    data: Any
    rows: Any
    piece: int
    every: Any
    patience: Any


class Job(NamedTuple):
    """Undoing a step that is not finite adds a tenth to every step of a small network, so a run
    starts without that guard, and takes it up at the first such step.
    """

    objective: Any
    optimizer: Any
    layout: Layout
    steps: Any
    validation: Validation | None
    is_guarded: bool = False


class Window(NamedTuple):
    """The batches of some steps: each member's `rows` of `data`, or without rows `data` itself."""

    data: Any
    rows: Any


class Span(NamedTuple):
    """A window that serves the steps from `start` up to `stop`, which may end the data."""

    window: Window
    start: int
    stop: int
    is_last: bool = False


class Chunk(NamedTuple):
    """Losses have a row for each step. Validation losses are NaN except at checks.

    A spoiled chunk ends with a step that was not finite, and was taken for want of the guard.
    """

    state: TrainState
    best: Best | None
    taken: Any
    loss: Any
    validation_loss: Any
    is_spoiled: Any


@kernel
def no_best_yet(state: TrainState) -> Best:
    members = as_members(state)
    loss = jnp.full(state.step.shape, jnp.inf, jnp.result_type(float))
    return Best(members.params, members.state, loss, state.step, jnp.ones(loss.shape, bool))


@kernel
def run_chunk(
    job: Job, state: TrainState, best: Best | None, window: Window, counts: tuple[Any, Any, Any]
) -> Chunk:
    """The counts are the steps so far, the next one's place in the window, and the most to take.

    They are traced, so a run compiles once however it is cut into chunks.
    """
    chunk = _run_chunk(job, state, best, window, *counts)
    state, best = job.layout.constrain((chunk.state, chunk.best), MEMBERS)
    logs = job.layout.constrain((chunk.taken, chunk.loss, chunk.validation_loss, chunk.is_spoiled))
    return Chunk(state, best, *logs)


def _run_chunk(
    job: Job,
    state: TrainState,
    best: Best | None,
    window: Window,
    first_step: Any,
    offset: Any,
    count: Any,
) -> Chunk:
    each_member = functools.partial(for_each_member, vmap=job.layout.vmap)

    def step(chunk: Chunk) -> Chunk:
        index = chunk.taken.astype(jnp.uint32)  # Unsigned, to spare the handling of negatives.

        def current(array: Any) -> Any:
            return array[offset.astype(jnp.uint32) + index]

        def member_step(state: TrainState, rows: Any) -> tuple[TrainState, Any]:
            if rows is None:
                batch = job.layout.constrain(jax.tree.map(current, window.data), DATA)
            else:
                batch = _take(job, window.data, rows)
            return advance(job.objective, job.optimizer, state, batch, is_guarded=job.is_guarded)

        state, logs = each_member(member_step, chunk.state, jax.tree.map(current, window.rows))
        loss = jnp.where(chunk.best is None or chunk.best.is_active, logs["loss"], jnp.nan)
        return chunk._replace(
            state=state,
            taken=chunk.taken + 1,
            loss=dynamic_update_index_in_dim(chunk.loss, loss.astype(chunk.loss.dtype), index, 0),
            is_spoiled=chunk.is_spoiled if job.is_guarded else logs["skipped"].any(),
        )

    def train_until(stop: Any, chunk: Chunk) -> Chunk:
        return while_loop(lambda chunk: (chunk.taken < stop) & ~chunk.is_spoiled, step, chunk)

    size = len(jax.tree.leaves((window.rows, window.data))[0])
    blank = jnp.full((size, *state.step.shape), jnp.nan, jnp.result_type(float))
    chunk = Chunk(state, best, jnp.zeros_like(count), blank, blank, jnp.asarray(False))
    validation = job.validation
    if validation is None:
        return train_until(count, chunk)

    def check(chunk: Chunk) -> Chunk:
        def review(state: TrainState, best: Best, own_rows: Any) -> tuple[TrainState, Any]:
            loss = _validation_loss(job, state, validation.data, own_rows, validation.piece)
            return state, _keep_best(state, best, loss, validation.patience)

        _, (best, loss) = each_member(review, chunk.state, chunk.best, validation.rows)
        losses = chunk.validation_loss.at[chunk.taken - 1].set(loss)
        return chunk._replace(best=best, validation_loss=losses)

    def train_to_next_check(chunk: Chunk) -> Chunk:
        done = first_step + chunk.taken
        due = jnp.minimum(done - done % validation.every + validation.every, job.steps) - first_step
        before, chunk = chunk.state, train_until(jnp.minimum(due, count), chunk)
        # Members that have stopped are put back here, which is cheaper than at every step.
        state, _ = each_member(_put_back, chunk.state, as_members(before), chunk.best)
        is_due = (chunk.taken == due) & ~chunk.is_spoiled
        return cond(is_due, check, lambda chunk: chunk, chunk._replace(state=state))

    def has_more(chunk: Any) -> Any:
        return (chunk.taken < count) & chunk.best.is_active.any() & ~chunk.is_spoiled

    return while_loop(has_more, train_to_next_check, chunk)


def _put_back(state: TrainState, before: TrainState, best: Best) -> tuple[TrainState, None]:
    return choose(best.is_active, state, before), None


def _take(job: Job, data: Any, rows: Any) -> Any:
    options = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
    rows = job.layout.constrain(rows, DATA)
    return jax.tree.map(lambda array: array.at[rows].get(**options), data)


def _validation_loss(job: Job, state: TrainState, data: Any, rows: Any, size: int) -> Any:
    """The objective in inference mode, averaged over pieces of at most `size` rows."""
    model = eqx.nn.inference_mode(state.model)
    # The same noise at every check, so that only the model makes one loss lower than another.
    key = jax.random.key(0)

    def total(rows: Any) -> Any:
        loss, _ = evaluate(
            job.objective, model, _take(job, data, rows), jax.random.fold_in(key, rows[0])
        )
        return loss.astype(jnp.result_type(float)) * len(rows)

    if len(rows) <= size:
        return total(rows) / len(rows)
    cut = len(rows) - len(rows) % size
    _, totals = scan(lambda _, piece: (None, total(piece)), None, rows[:cut].reshape(-1, size))
    return (totals.sum() + (total(rows[cut:]) if cut < len(rows) else 0)) / len(rows)


def _keep_best(state: TrainState, best: Best, loss: Any, patience: Any) -> tuple[Best, Any]:
    loss = jnp.where(best.is_active, loss, jnp.nan)
    is_better = jnp.isfinite(loss) & (loss < best.loss)
    # Until there is a finite loss, the latest checkpoint is the one to keep.
    is_kept = is_better | jnp.isinf(best.loss)
    latest = (state.params, state.state, state.step)
    params, model_state, step = choose(is_kept, latest, (best.params, best.state, best.step))
    lowest = jnp.where(is_better, loss, best.loss)
    waited = state.step - jnp.where(jnp.isinf(lowest), 0, step)
    return Best(params, model_state, lowest, step, best.is_active & (waited < patience)), loss
