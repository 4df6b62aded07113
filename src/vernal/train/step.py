"""One step of training."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import value_and_grad
from jaxtyping import Array, Bool, Int, PyTree
from optax.contrib import ScheduleFreeState

from vernal import lax
from vernal.core.annotations import Count
from vernal.core.comparison import first_difference
from vernal.core.counts import positive_count
from vernal.core.partition import Role, combine, partition, updatable_state
from vernal.core.trees import choose, path_name
from vernal.train import changes, optimizers
from vernal.train.changes import Changes
from vernal.train.objective import Logs, Objective, at_step, check_objective, evaluate, with_rows
from vernal.train.optimizers import Optimizer, check_optimizer
from vernal.train.state import TrainState, check_opt_state, for_each_member, member_count, moved_on

AfterStep = Callable[[PyTree, Int[Array, ""]], PyTree]


class Rule(NamedTuple):
    """All that decides what a step does."""

    objective: Any
    optimizer: Any
    after_step: Any = None


def make_step(
    objective: Objective,
    optimizer: Optimizer,
    *,
    shared_batch: bool = False,
    after_step: AfterStep | None = None,
    rows: Count | None = None,
) -> Callable[[TrainState, PyTree], tuple[TrainState, Logs]]:
    """Make a pure, jitted training step for your own loop: `state, logs = step(state, batch)`.

    `logs` holds "loss", "skipped" and the objective's own logs. A step is skipped if its loss or
    gradient is not finite, or if the model's new state contains NaN. It then changes only the key
    and the counters. Each member of an ensemble takes its own step, and the objective sees one
    member at a time.

    Args:
        objective: A function `objective(model, batch, key)` that returns `(loss, model)` or
            `(loss, model, logs)`, where the returned model holds the new state. If it has arguments
            named `step` or `rows`, it is also given the step number or the number of training rows.
        optimizer: The Optax optimiser that the `TrainState` was created with.
        shared_batch: Whether all members of an ensemble get the same batch. Otherwise the batch
            must have a leading member axis.
        after_step: A function `after_step(model, step) -> model` that is applied after each update,
            and may change any array.
        rows: The number of rows in the training data, for an objective that has a `rows` argument.

    >>> optimizer = optax.adam(1e-2)
    >>> state = vn.TrainState.create(nn.Head(dist.Normal, 3, key=key), optimizer, key)
    >>> step = vn.make_step(vn.objectives.nll, optimizer)
    >>> state, logs = step(state, (jnp.ones((8, 3)), jnp.zeros(8)))
    >>> int(state.step), bool(logs["skipped"])
    (1, False)
    """
    check_objective(objective)
    check_optimizer(optimizer)
    check_after_step(after_step)
    count = None if rows is None else positive_count(rows, "rows")
    objective = with_rows(objective, count, "A step sees one batch: pass make_step(..., rows=).")
    rule = Rule(objective, optimizer, after_step)

    def member_step(state: TrainState, batch: Any) -> tuple[TrainState, Logs]:
        return advance(rule, state, batch, warns_of_idle_state=True, grad=lax.value_and_grad)

    def step(state: Any, batch: Any) -> tuple[TrainState, Logs]:
        if not isinstance(state, TrainState):
            raise TypeError(
                f"step takes a TrainState, not a {type(state).__name__}. "
                "Make one with vn.TrainState.create(model, optimizer, key)."
            )
        check_opt_state(optimizer, state, "make_step")
        if shared_batch:
            return for_each_member(lambda s: member_step(s, batch), state, vmap=lax.vmap)
        _check_member_axis(member_count(state), batch)
        return for_each_member(member_step, state, batch, vmap=lax.vmap)

    return lax.jit(step)


def check_after_step(after_step: Any) -> None:
    if after_step is not None and not callable(after_step):
        raise TypeError(
            f"after_step must be a function (model, step) -> model, not {after_step!r}."
        )


def advance(
    rule: Rule,
    state: TrainState,
    batch: Any,
    *,
    is_guarded: bool = True,
    warns_of_idle_state: bool = False,
    grad: Any = value_and_grad,
) -> tuple[TrainState, Logs]:
    """One member's step. Unless `is_guarded`, one that is not finite is reported but taken."""
    key, static = jax.random.fold_in(state.key, state.step), state._static.join(())
    objective = at_step(rule.objective, state.step)

    def loss_and_state(params: Any) -> tuple[Array, tuple[Any, Logs, Changes]]:
        model = combine(params, state.state, static)
        loss, updated, logs = evaluate(objective, model, batch, key)
        return loss, (updatable_state(updated), logs, Changes.between(model, updated))

    def as_returned(model: Any) -> Any:
        return objective(model, batch, key)[1]

    (loss, (own, logs, seen)), grads = grad(loss_and_state, has_aux=True)(state.params)
    changes.warn_of_dropped_changes(
        seen.computed({Role.PARAM, Role.FROZEN}, as_returned, state.model)
    )
    grads, idle = optimizers.as_descent(grads), list(seen.idle)
    updates, opt_state = optimizers.update(
        rule.optimizer, grads, state.opt_state, state.params, loss, lambda p: loss_and_state(p)[0]
    )
    is_finite = _all_finite((loss, grads)) & _has_no_nan(own)
    params, own = optax.apply_updates(state.params, updates), combine(own, state.state)
    if rule.after_step is not None:
        updated, seen = _after_step(rule.after_step, combine(params, own, static), state)
        params, own, _ = partition(updated)
        is_finite &= _has_no_nan((params, own))
        idle = [name for name in idle if name in seen.idle]
    if warns_of_idle_state:
        changes.warn_of_idle_state(idle)
    average = state._moving_average
    if average is not None:
        average = average.after(optimizers.evaluation_params(opt_state, params))
    old = state.params, state.state, state.opt_state, state._moving_average
    kept = choose(is_finite if is_guarded else True, (params, own, opt_state, average), old)
    return state.replace(
        **dict(zip(("params", "state", "opt_state", "_moving_average"), kept, strict=True)),
        key=moved_on(state.key),
        step=state.step + 1,
        skipped=state.skipped + (~is_finite).astype(state.skipped.dtype),
    ), {"loss": loss, "skipped": ~is_finite, **logs}


def _after_step(after_step: Any, model: Any, state: TrainState) -> tuple[Any, Changes]:
    updated = after_step(model, state.step)
    if type(updated) is not type(model):
        raise TypeError(
            f"after_step must return the model, a {type(model).__name__}, not a "
            f"{type(updated).__name__}. End it with `return model.replace(...)`."
        )
    if difference := first_difference(model, updated):
        raise ValueError(
            f"after_step changed the model: {difference.explain('model', 'before', 'after')}. "
            "It may change only the contents of arrays: map over the parameters from vn.partition."
        )
    seen = Changes.between(model, updated)
    if optimizers.states_of(ScheduleFreeState, state.opt_state):
        moved = seen.computed({Role.PARAM}, lambda model: after_step(model, state.step), model)
        changes.warn_of_unseen_changes(moved)
    return updated, seen


def _all_finite(tree: Any) -> Bool[Array, ""]:
    # x * 0 is NaN unless x is finite, and sums are faster than logical reductions.
    return jnp.equal(sum((leaf * 0).sum() for leaf in jax.tree.leaves(tree)), 0)


def _has_no_nan(state: Any) -> Any:
    """State may be infinite on purpose, as a running minimum is at first."""
    floats = (x for x in jax.tree.leaves(state) if jnp.issubdtype(x.dtype, jnp.inexact))
    return sum(jnp.isnan(x).sum() for x in floats) == 0


def _check_member_axis(size: int | None, batch: Any) -> None:
    for path, array in jax.tree.leaves_with_path(batch) if size else ():
        if array.shape[:1] != (size,):
            raise ValueError(
                f"{path_name('batch', path)} has shape {array.shape}, but an ensemble of {size} "
                f"takes one batch for each member, of shape ({size}, rows, ...). To give all "
                "members the same batch, use make_step(..., shared_batch=True)."
            )
