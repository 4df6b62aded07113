"""The compiled part of `fit`: a stretch of steps.

It sees a traced step and lists of arrays, so neither the objects that make up the model, the
objective and the optimiser nor the number of rows can make it compile again.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.lax import dynamic_index_in_dim, dynamic_update_index_in_dim, while_loop

from vernal.core.programs import Program, Traced, compiled, trace
from vernal.core.trees import choose
from vernal.objectives.padding import current_meaning
from vernal.train.members import Arrays
from vernal.train.mesh import DATA, MEMBERS, Layout
from vernal.train.objective import in_a_row
from vernal.train.state import TrainState
from vernal.train.step import Rule, advance

_row = functools.partial(dynamic_index_in_dim, allow_negative_indices=False)
_with_row = functools.partial(dynamic_update_index_in_dim, allow_negative_indices=False)


class Chunk(NamedTuple):
    """The state at the place `reached` in a window, and each place's loss and logs.

    Undoing a step that is not finite adds a tenth to every step of a small network, so a run starts
    without that guard, and takes it up at the first such step. A spoiled chunk ends with that step.
    """

    state: Arrays
    reached: Any
    logs: Any
    is_spoiled: Any


class Step:
    """One member's step, traced for the shapes of its state and of a batch of so many `rows`.

    Attributes:
        names: "loss", and those of the objective's logs.
    """

    def __init__(
        self, rule: Rule, member: TrainState, batch: Any, layout: Layout, *, is_shared: bool = False
    ) -> None:
        is_plain = rule.after_step is None
        meaning = is_plain and current_meaning(rule.objective, member.model, batch, member.key)
        traced = placed(trace(_step, rule, member, batch, remembers=meaning), layout)
        program, self.constants, self.names = traced.program, traced.constants, names_in(traced)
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


def names_in(traced: Traced) -> tuple[str, ...]:
    """The last result of a function that ends with `in_a_row`."""
    return traced.result.join(itertools.repeat(None))[-1]


def _step(rule: Rule, state: TrainState, batch: Any) -> Any:
    state, logs = advance(rule, state, batch, is_guarded=False)
    return Arrays.of(state), logs.pop("skipped"), *in_a_row(logs.pop("loss"), logs)


def evaluator(member: TrainState, layout: Layout) -> Callable[[Arrays], Arrays]:
    """What puts the parameters of `averaged_model` in place of those in training."""
    if not member._evaluates_elsewhere:
        return lambda arrays: arrays
    program, constants, _ = placed(trace(_evaluated, member, remembers=True), layout)
    for_all = compiled(_for_all_members, program, layout)
    return lambda arrays: arrays._replace(params=for_all(constants, arrays))


def _evaluated(member: TrainState) -> Any:
    return member._evaluated().params


def _for_all_members(program: Program, layout: Layout, constants: Any, arrays: Arrays) -> Any:
    return layout.constrain(layout.vmap(functools.partial(program, constants))(arrays), MEMBERS)


def run_chunk(span: Span, is_guarded: bool, chunk: Chunk, is_active: Any, stop: Any) -> Chunk:
    """Run up to the place `stop` in the window, unless no member is active."""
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
    def member_step(old: Arrays, batch: Any) -> tuple[Arrays, Any, Any]:
        *arrays, is_bad, logs = program(constants, old, layout.constrain(batch, DATA))
        new = jax.tree.unflatten(jax.tree.structure(old), arrays)
        if is_guarded:
            counters = {"key": new.key, "step": new.step, "skipped": new.skipped}
            new = choose(~is_bad, new, old._replace(**counters))
        return new, logs, is_bad

    def carried(state: Arrays) -> Arrays:
        """XLA would copy each array at each step, to drop a lone member's axis and add it again."""
        return jax.tree.map(lambda array: array.squeeze(0) if len(array) == 1 else array, state)

    def whole(state: Arrays) -> Arrays:
        return jax.tree.map(lambda array, like: array.reshape(like.shape), state, start.state)

    def step(chunk: Chunk) -> Chunk:
        index = chunk.reached
        batch = jax.tree.map(lambda array: _row(array, index, keepdims=False), window)
        each_step = layout.vmap(member_step, (0, None if is_shared else 0))
        state, logs, is_bad = each_step(whole(chunk.state), batch)
        logs = _with_row(chunk.logs, logs.astype(chunk.logs.dtype), index, 0)
        return Chunk(
            carried(state), index + 1, logs, chunk.is_spoiled if is_guarded else is_bad.any()
        )

    stop = jnp.where(is_active.any(), stop, 0)
    end = while_loop(
        lambda chunk: (chunk.reached < stop) & ~chunk.is_spoiled,
        step,
        start._replace(state=carried(start.state)),
    )
    # Members that have stopped are put back here, which is cheaper than at every step.
    state = layout.vmap(choose)(is_active, whole(end.state), start.state)
    return Chunk(layout.constrain(state, MEMBERS), *layout.constrain(end[1:]))
