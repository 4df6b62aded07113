"""Telling whether two calls of `fit` are the same run.

What is given as data is compared exactly. What is computed, and so rounds otherwise on another
device, is compared by a few numbers that sum up how it behaves.
"""

import math
import zlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.lax import scan

from vernal.checkpoint.file import checksum
from vernal.core.placement import is_key, to_host
from vernal.core.programs import run
from vernal.data.splits import Data
from vernal.objectives.beta import BetaNLL
from vernal.train.defaults import DefaultOptimizer
from vernal.train.driver import Job
from vernal.train.mesh import Layout
from vernal.train.state import TrainState, as_members, member_count
from vernal.train.step import choose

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


def facts_of(
    data: Data, batch_size: int, state: TrainState, job: Job, patience: Any
) -> dict[str, Any]:
    """What must be equal, under the names that a user knows. A dict holds a checksum."""
    optimizer, objective = job.optimizer, job.objective
    is_table, is_default = data.batches is None, isinstance(optimizer, DefaultOptimizer)
    return {
        "number of members": member_count(state),
        "key": {"crc32": digest(state.key)},
        "data": {"crc32": digest(data.dataset) if is_table else None},
        "batch_size": batch_size if is_table else None,
        "validation rows held out": data.held_out,
        "validation data": {"crc32": digest(data.explicit)},
        "patience": patience,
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
    facts = facts | {"steps": steps, "data": digest(data.dataset)}
    numbers = [zlib.crc32(repr(value).encode()) >> 1 for value in facts.values()]
    names = [n for n, gap in zip(facts, np.ptp(layout.compare(numbers), 0), strict=True) if gap]
    if not names:
        bits = np.array(model_summary(state), np.float32).view(np.int32)
        summaries = layout.compare(bits).view(np.float32)
        names = [] if all(agree(summaries[0], own) for own in summaries) else ["initial model"]
    if names:
        raise ValueError(
            f"The processes differ in their {names[0]}. Call fit with the same arguments, and all "
            "of the data, in each: it takes each process's share itself."
        )


def model_summary(state: TrainState) -> list[list[float]]:
    def summary(array: np.ndarray) -> list[float]:
        values = np.nan_to_num(np.real(array).astype(float).ravel(), posinf=1, neginf=-1)
        return [float(values @ np.cos(np.arange(values.size))), math.sqrt(values @ values)]

    return [summary(to_host(array)) for array in jax.tree.leaves((state.params, state.state))]


def optimizer_summary(optimizer: Any, state: TrainState) -> list[list[float]]:
    """How it answers made-up gradients. The settings themselves are hidden in closures."""
    with jax.default_matmul_precision("highest"):
        return np.asarray(run(_probe, optimizer, state, remembers=True), float).tolist()


def _probe(optimizer: Any, state: TrainState) -> Any:
    params, opt_state = as_members(state).params, state.opt_state
    if member_count(state) is not None:
        params, opt_state = jax.tree.map(lambda array: array[0], (params, opt_state))

    def waves(size: Any, phase: Any) -> Any:
        def wave(array: Any) -> Any:
            angles = jnp.arange(array.size).reshape(array.shape) % 1009 + phase
            return (size * jnp.cos(angles.astype(jnp.float32))).astype(array.dtype)

        return jax.tree.map(wave, params)

    def update(opt_state: Any, probe: Any) -> tuple[Any, Any]:
        count, size = probe
        opt_state = jax.tree.map(lambda array: _jumped(array, count), opt_state)
        grads, one = waves(size, count % 7), jnp.float32(1)
        # Large parameters, so that weight decay shows.
        updates, new = optax.with_extra_args_support(optimizer).update(
            grads, opt_state, waves(100, 0), value=one, grad=grads, value_fn=lambda _: one
        )
        sizes = [jnp.sum(abs(array).astype(jnp.float32) ** 2) for array in jax.tree.leaves(updates)]
        return choose(True, new, opt_state), jnp.sqrt(jnp.stack(sizes))

    return scan(update, opt_state, (_COUNTS, _GRADIENT_SIZES))[1]


def _jumped(array: Any, count: Any) -> Any:
    is_counter = not is_key(array) and array.dtype == jnp.int32 and array.ndim == 0
    return jnp.where(count < _IN_TURN, array, count) if is_counter else array


def agree(first: Any, second: Any) -> bool:
    """Whether two summaries match, each row to within a small share of its length."""
    a, b = (np.nan_to_num(np.asarray(rows, float), posinf=1, neginf=-1) for rows in (first, second))
    return a.shape == b.shape and bool(
        (np.linalg.norm(a - b, axis=-1) <= _TOLERANCE * np.linalg.norm(a, axis=-1)).all()
    )
