"""The compiled part of `fit`: a chunk of steps, with the validation checks that fall in it."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.lax import cond, dynamic_update_index_in_dim, scan, while_loop

from vernal.core.skeleton import kernel
from vernal.train.state import TrainState, as_members, for_each_member
from vernal.train.step import advance, choose, evaluate

# Validation needs no activations kept, so it can take this many training batches at once.
_VALIDATION_BATCHES = 8


class Best(NamedTuple):
    """A member's best checkpoint so far, and whether it is still training."""

    params: Any
    state: Any
    loss: Any
    step: Any
    is_active: Any


class Validation(NamedTuple):
    """`rows` has a member axis if the model has one. `every` and `patience` count steps."""

    data: Any
    rows: Any
    every: Any
    patience: Any


class Job(NamedTuple):
    """Undoing a step that is not finite adds a tenth to every step of a small network, so a run
    starts without that guard, and takes it up at the first such step.
    """

    objective: Any
    optimizer: Any
    data: Any
    steps: Any
    validation: Validation | None
    is_guarded: bool = False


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
    job: Job, state: TrainState, best: Best | None, rows: Any, first_step: Any, count: Any
) -> Chunk:
    """Take up to `count` steps, on `rows` from index `first_step % len(rows)` on.

    The counts are traced, so a run compiles once however it is cut into chunks.
    """

    offset = (first_step % len(rows)).astype(jnp.uint32)

    def member_step(state: TrainState, rows: Any) -> tuple[TrainState, Any]:
        batch = _take(job.data, rows)
        return advance(job.objective, job.optimizer, state, batch, is_guarded=job.is_guarded)

    def step(chunk: Chunk) -> Chunk:
        index = chunk.taken.astype(jnp.uint32)  # Unsigned, to spare the handling of negatives.
        state, logs = for_each_member(member_step, chunk.state, rows[offset + index])
        loss = jnp.where(chunk.best is None or chunk.best.is_active, logs["loss"], jnp.nan)
        return chunk._replace(
            state=state,
            taken=chunk.taken + 1,
            loss=dynamic_update_index_in_dim(chunk.loss, loss.astype(chunk.loss.dtype), index, 0),
            is_spoiled=chunk.is_spoiled if job.is_guarded else logs["skipped"].any(),
        )

    def train_until(stop: Any, chunk: Chunk) -> Chunk:
        return while_loop(lambda chunk: (chunk.taken < stop) & ~chunk.is_spoiled, step, chunk)

    blank = jnp.full(rows.shape[:-1], jnp.nan, jnp.result_type(float))
    chunk = Chunk(state, best, jnp.zeros_like(count), blank, blank, jnp.asarray(False))
    validation = job.validation
    if validation is None:
        return train_until(count, chunk)

    def check(chunk: Chunk) -> Chunk:
        def review(state: TrainState, best: Best, own_rows: Any) -> tuple[TrainState, Any]:
            size = _VALIDATION_BATCHES * rows.shape[-1]
            loss = _validation_loss(job.objective, state, validation.data, own_rows, size)
            return state, _keep_best(state, best, loss, validation.patience)

        _, (best, loss) = for_each_member(review, chunk.state, chunk.best, validation.rows)
        losses = chunk.validation_loss.at[chunk.taken - 1].set(loss)
        return chunk._replace(best=best, validation_loss=losses)

    def train_to_next_check(chunk: Chunk) -> Chunk:
        done = first_step + chunk.taken
        due = jnp.minimum(done - done % validation.every + validation.every, job.steps) - first_step
        before, chunk = chunk.state, train_until(jnp.minimum(due, count), chunk)
        # Members that have stopped are put back here, which is cheaper than at every step.
        state, _ = for_each_member(_put_back, chunk.state, as_members(before), chunk.best)
        is_due = (chunk.taken == due) & ~chunk.is_spoiled
        return cond(is_due, check, lambda chunk: chunk, chunk._replace(state=state))

    def has_more(chunk: Any) -> Any:
        return (chunk.taken < count) & chunk.best.is_active.any() & ~chunk.is_spoiled

    return while_loop(has_more, train_to_next_check, chunk)


def _put_back(state: TrainState, before: TrainState, best: Best) -> tuple[TrainState, None]:
    return choose(best.is_active, state, before), None


def _take(data: Any, rows: Any) -> Any:
    options = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
    return jax.tree.map(lambda array: array.at[rows].get(**options), data)


def _validation_loss(objective: Any, state: TrainState, data: Any, rows: Any, size: int) -> Any:
    """The objective in inference mode, averaged over pieces of at most `size` rows."""
    model = eqx.nn.inference_mode(state.model)
    # The same noise at every check, so that only the model makes one loss lower than another.
    key = jax.random.key(0)

    def total(rows: Any) -> Any:
        loss, _ = evaluate(objective, model, _take(data, rows), jax.random.fold_in(key, rows[0]))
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
