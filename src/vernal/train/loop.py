"""The compiled part of `fit`: a stretch of steps.

It sees a traced step and lists of arrays, so neither the objects that make up the model, the
objective and the optimiser nor the number of rows can make it compile again.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.lax import dynamic_index_in_dim, dynamic_update_index_in_dim, while_loop

from vernal.core.programs import Program, Traced, compiled, trace
from vernal.objectives.padding import current_meaning
from vernal.train.mesh import DATA, MEMBERS, Layout
from vernal.train.state import TrainState
from vernal.train.step import advance, choose

_row = functools.partial(dynamic_index_in_dim, allow_negative_indices=False)
_with_row = functools.partial(dynamic_update_index_in_dim, allow_negative_indices=False)


class Arrays(NamedTuple):
    """The leaves of a `TrainState`, in its order."""

    params: Any
    state: Any
    opt_state: Any
    key: Any
    step: Any
    skipped: Any

    @classmethod
    def of(cls, state: TrainState) -> "Arrays":
        params, own, optimizer = map(jax.tree.leaves, (state.params, state.state, state.opt_state))
        return cls(params, own, optimizer, state.key, state.step, state.skipped)


class Chunk(NamedTuple):
    """The state at the place `reached` in a window, and a row of losses for each place.

    Undoing a step that is not finite adds a tenth to every step of a small network, so a run starts
    without that guard, and takes it up at the first such step. A spoiled chunk ends with that step.
    """

    state: Arrays
    reached: Any
    loss: Any
    is_spoiled: Any


class Step:
    """One member's step, traced for the shapes of its state and of a batch of so many `rows`."""

    def __init__(
        self,
        objective: Any,
        optimizer: Any,
        member: TrainState,
        batch: Any,
        layout: Layout,
        *,
        is_shared: bool = False,
    ) -> None:
        meaning = current_meaning(objective, member.model, batch, member.key)
        arguments = objective, optimizer, member, batch
        program, self.constants, _ = placed(trace(_step, *arguments, remembers=meaning), layout)
        self.rows = jax.tree.leaves(batch)[0].shape[0]
        self.loop = functools.cache(
            functools.partial(compiled, _run_chunk, program, layout, is_shared)
        )


class Span(NamedTuple):
    """A window of batches for the steps from `start` up to `stop`, which may end the data.

    Its arrays have an axis of steps, and then one of members unless they share each batch.
    """

    window: Any
    step: Step
    start: int
    stop: int
    is_last: bool = False


def placed(traced: Traced, layout: Layout) -> Traced:
    """With its constants on the devices, where they would otherwise be sent at every call."""
    constants = [c if isinstance(c, jax.Ref) else layout.place(c) for c in traced.constants]
    return traced._replace(constants=constants)


def _step(objective: Any, optimizer: Any, state: TrainState, batch: Any) -> Any:
    state, logs = advance(objective, optimizer, state, batch, is_guarded=False)
    return Arrays.of(state), logs["loss"], logs["skipped"]


def run_chunk(span: Span, is_guarded: bool, chunk: Chunk, is_active: Any, stop: Any) -> Chunk:
    """Go on to the place `stop` in the window, unless no member is active."""
    return span.step.loop(is_guarded)(span.step.constants, span.window, chunk, is_active, stop)


def _run_chunk(
    program: Program,
    layout: Layout,
    is_shared: bool,
    is_guarded: bool,
    constants: list[Any],
    window: Any,
    start: Chunk,
    is_active: Any,
    stop: Any,
) -> Chunk:
    each_member = layout.vmap if is_active.ndim else lambda function, *axes: function

    def member_step(old: Arrays, batch: Any) -> tuple[Arrays, Any, Any]:
        *arrays, loss, is_bad = program(constants, old, layout.constrain(batch, DATA))
        new = jax.tree.unflatten(jax.tree.structure(old), arrays)
        if is_guarded:
            new = Arrays(*choose(~is_bad, new[:3], old[:3]), *new[3:])
        return new, loss, is_bad

    def step(chunk: Chunk) -> Chunk:
        index = chunk.reached
        batch = jax.tree.map(lambda array: _row(array, index, keepdims=False), window)
        each_step = each_member(member_step, (0, None if is_shared else 0))
        state, loss, is_bad = each_step(chunk.state, batch)
        losses = _with_row(chunk.loss, loss.astype(chunk.loss.dtype), index, 0)
        return Chunk(state, index + 1, losses, chunk.is_spoiled if is_guarded else is_bad.any())

    stop = jnp.where(is_active.any(), stop, 0)
    end = while_loop(lambda chunk: (chunk.reached < stop) & ~chunk.is_spoiled, step, start)
    # Members that have stopped are put back here, which is cheaper than at every step.
    state = each_member(choose)(is_active, end.state, start.state)
    return Chunk(layout.constrain(state, MEMBERS), *layout.constrain(end[1:]))
