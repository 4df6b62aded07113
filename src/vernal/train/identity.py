"""Telling whether two calls of `fit` are the same run.

What is given as data is compared exactly. What is computed, and so rounds differently on another
device, is compared by a few numbers that sum up how it behaves.
"""

import math
import zlib
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import scan

from vernal.checkpoint.file import checksum
from vernal.core.kernels import standard_promotion
from vernal.core.placement import is_key, to_host
from vernal.core.programs import run
from vernal.core.skeleton import split
from vernal.core.trees import choose
from vernal.data.splits import Data
from vernal.objectives.beta import BetaNLL
from vernal.train import optimizers
from vernal.train.defaults import DefaultOptimizer
from vernal.train.driver import Job, Standing
from vernal.train.mesh import Layout
from vernal.train.objective import asks_for
from vernal.train.state import TrainState, as_members
from vernal.train.step import Rule

_TOLERANCE = 1e-3

# The first steps are taken in turn. Then the optimiser's counters jump, to sample its schedule.
_IN_TURN = 16
_COUNTS = np.array([*range(_IN_TURN), *np.geomspace(_IN_TURN, 1e7, 112)], np.int32)
# Gradients come in several sizes, so that clipping shows. The first is tiny, so that epsilon does.
_GRADIENT_SIZES = np.resize(np.array([1e-7, 1, 1e-3, 1e2, 1e-2, 1e-1], np.float32), _COUNTS.shape)


def digest(tree: Any) -> int:
    """A checksum of the arrays in a tree, with their shapes."""
    arrays = [to_host(array) for array in jax.tree.leaves(tree)]
    return checksum(np.array([n for a in arrays for n in (*a.shape, checksum(a))], np.int64))


class Call(NamedTuple):
    """The arguments of `fit` that decide its result. `order` has the keys of further batches."""

    rule: Rule
    validation_objective: Any
    batch_size: int
    patience: int | None
    order: Any


def facts_of(call: Call, data: Data, state: TrainState, job: Job) -> dict[str, Any]:
    """What must be equal, under the names that a user knows. A dict holds a checksum.

    An option that is not used is None, as it is in a folder from before the option.
    """
    objective, optimizer, after_step = call.rule
    for_validation = objective if call.validation_objective is None else call.validation_objective
    sees_step = job.validation is not None and asks_for(for_validation, "step")
    average = state._moving_average and 1 - float(to_host(state._moving_average.rate).max())
    is_table, is_default = data.batches is None, isinstance(optimizer, DefaultOptimizer)
    return {
        "number of members": job.members.count,
        "first step": job.first_step or None,
        "key": {"crc32": digest((state.key, call.order))},
        "data": {"crc32": digest(data.contents()[0]) if is_table else None},
        "batch_size": call.batch_size if is_table else None,
        "validation rows held out": data.held_out,
        "validation data": {"crc32": digest(data.contents()[1])},
        "patience": call.patience,
        "average": average,
        "use of after_step": after_step is not None or None,
        "use of validation_objective": call.validation_objective is not None or None,
        "final step, which validation is given": job.steps if sees_step else None,
        # It changes the gradient alone, so the first loss does not show it.
        "objective's beta": objective.beta if isinstance(objective, BetaNLL) else 0.0,
        "steps of the default optimizer's schedule": int(optimizer.steps) if is_default else None,
    }


def check_processes_agree(
    layout: Layout, facts: dict[str, Any], data: Data, steps: int, state: TrainState
) -> None:
    """Each process puts its own copy on its own devices, and nothing else would compare them."""
    if not layout.spans_processes:
        return
    facts = facts | {"steps": steps, "data": digest(data.contents()[0])}
    numbers = [zlib.crc32(repr(value).encode()) >> 1 for value in facts.values()]
    names = [
        n for n, spread in zip(facts, np.ptp(layout.compare(numbers), 0), strict=True) if spread
    ]
    if not names:
        bits = np.array(model_summary(state), np.float32).view(np.int32)
        summaries = layout.compare(bits).view(np.float32)
        names = [] if all(agree(summaries[0], own) for own in summaries) else ["initial model"]
    if names:
        raise ValueError(
            f"The processes differ in their {names[0]}. Call fit with the same arguments, and all "
            "of the data, in every process. fit selects each process's share itself."
        )


def summaries_of(call: Call, state: TrainState, job: Job, start: Standing) -> dict[str, Any]:
    """What must nearly agree. The facts say all there is about the default optimiser."""
    _, optimizer, after_step = call.rule
    summaries = {"initial model": model_summary(state)}
    if not isinstance(optimizer, DefaultOptimizer):
        summaries["optimizer"] = optimizer_summary(optimizer, state)
    if after_step is not None:
        changes = run(_probe_after_step, after_step, state)
        summaries["after_step"] = np.asarray(changes, float).tolist()
    if call.validation_objective is not None and job.validation is not None:
        losses = to_host(job.validation.scores(start.state))[:, 0]
        summaries["validation_objective"] = [[*losses.tolist(), 0.01]]
    return summaries


def model_summary(state: TrainState) -> list[list[float]]:
    def summary(array: np.ndarray) -> list[float]:
        values = np.nan_to_num(np.real(array).astype(float).ravel(), posinf=1, neginf=-1)
        return [float(values @ np.cos(np.arange(values.size))), math.sqrt(values @ values)]

    return [summary(to_host(array)) for array in jax.tree.leaves((state.params, state.state))]


def optimizer_summary(optimizer: Any, state: TrainState) -> list[list[float]]:
    """How it answers made-up gradients. The settings themselves are hidden in closures."""
    with jax.default_matmul_precision("highest"):
        return np.asarray(run(_probe, optimizer, state, remembers=True), float).tolist()


def _wave(array: Any, size: Any, phase: Any) -> Any:
    angles = jnp.arange(array.size).reshape(array.shape) % 1009 + phase
    return (size * jnp.cos(angles.astype(jnp.float32))).astype(array.dtype)


def _sizes(tree: Any) -> Any:
    squares = [jnp.sum(abs(array).astype(jnp.float32) ** 2) for array in jax.tree.leaves(tree)]
    return jnp.sqrt(jnp.stack(squares))


def _of_first_member(state: TrainState) -> TrainState:
    return jax.tree.map(lambda array: array[(0,) * state.step.ndim], as_members(state))


@standard_promotion()
def _probe_after_step(after_step: Any, state: TrainState) -> Any:
    """How far it moves made-up weights, at the same steps as for the optimiser."""
    arrays, skeleton = split(_of_first_member(state).model, eqx.is_inexact_array)
    arrays = [_wave(array, 100, phase) for phase, array in enumerate(arrays)]

    def changes(_: None, step: Any) -> tuple[None, Any]:
        after = split(after_step(skeleton.join(arrays), step), eqx.is_inexact_array)[0]
        return None, _sizes([new - old for new, old in zip(after, arrays, strict=True)])

    return scan(changes, None, _COUNTS)[1]


def _probe(optimizer: Any, state: TrainState) -> Any:
    member = _of_first_member(state)

    def waves(size: Any, phase: Any) -> Any:
        return jax.tree.map(lambda array: _wave(array, size, phase), member.params)

    def update(opt_state: Any, probe: Any) -> tuple[Any, Any]:
        count, size = probe
        opt_state = jax.tree.map(lambda array: _jumped(array, count), opt_state)
        grads, one = waves(size, count % 7), jnp.float32(1)
        # Large parameters, so that weight decay shows.
        updates, new = optimizers.update(
            optimizer, grads, opt_state, waves(100, 0), one, lambda _: one
        )
        return choose(True, new, opt_state), _sizes(updates)

    return scan(update, member.opt_state, (_COUNTS, _GRADIENT_SIZES))[1]


def _jumped(array: Any, count: Any) -> Any:
    is_counter = not is_key(array) and array.dtype == jnp.int32 and array.ndim == 0
    return jnp.where(count < _IN_TURN, array, count) if is_counter else array


def agree(first: Any, second: Any) -> bool:
    """Whether two summaries match, each row to within a small share of its length."""
    a, b = (np.nan_to_num(np.asarray(rows, float), posinf=1, neginf=-1) for rows in (first, second))
    return a.shape == b.shape and bool(
        (np.linalg.norm(a - b, axis=-1) <= _TOLERANCE * np.linalg.norm(a, axis=-1)).all()
    )
