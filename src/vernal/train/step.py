"""One step of training."""

import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import eval_shape, value_and_grad, vmap
from jaxtyping import Array, Bool, Float, PRNGKeyArray, PyTree

from vernal import lax
from vernal.core.annotations import Scalar
from vernal.core.comparison import first_difference
from vernal.core.kernels import standard_promotion
from vernal.core.partition import combine, state_fields, updatable_state
from vernal.core.placement import is_key
from vernal.core.trees import path_name
from vernal.train.state import (
    Optimizer,
    TrainState,
    as_members,
    check_optimizer,
    for_each_member,
    member_count,
)

Objective = Callable[[PyTree, PyTree, PRNGKeyArray], tuple[Scalar, PyTree]]
Logs = dict[str, Array]

_GOLDEN_RATIO = np.uint32(0x9E3779B9)


def make_step(
    objective: Objective, optimizer: Optimizer, *, shared_batch: bool = False
) -> Callable[[TrainState, PyTree], tuple[TrainState, Logs]]:
    """Make the pure, jitted function `state, logs = step(state, batch)`.

    `logs` holds "loss" and "skipped": a step whose loss, gradient or new state is not finite
    changes nothing but the key and the counters. Each member of an ensemble takes its own step, and
    the objective sees one member at a time.

    Args:
        objective: `objective(model, batch, key)` returns `(loss, model)`, the model with its new
            state.
        optimizer: The Optax optimiser that the `TrainState` was created with.
        shared_batch: Give all members of an ensemble one batch. Otherwise the batch has a leading
            member axis.

    >>> optimizer = optax.adam(1e-2)
    >>> state = vn.TrainState.create(nn.Head(dist.Normal, 3, key=key), optimizer, key)
    >>> step = vn.make_step(vn.objectives.nll, optimizer)
    >>> state, logs = step(state, (jnp.ones((8, 3)), jnp.zeros(8)))
    >>> int(state.step), bool(logs["skipped"])
    (1, False)
    """
    check_objective(objective)
    check_optimizer(optimizer)

    def watched(model: Any, batch: Any, key: Array) -> tuple[Any, Any]:
        loss, updated = evaluate(objective, model, batch, key)
        warn_of_idle_state(model, updated, lambda old, new: old is new)
        return loss, updated

    def member_step(state: TrainState, batch: Any) -> tuple[TrainState, Logs]:
        return advance(watched, optimizer, state, batch, value_and_grad=lax.value_and_grad)

    def step(state: Any, batch: Any) -> tuple[TrainState, Logs]:
        if not isinstance(state, TrainState):
            raise TypeError(
                f"step takes a TrainState, not a {type(state).__name__}. "
                "Make one with vn.TrainState.create(model, optimizer, key)."
            )
        _check_opt_state(optimizer, state)
        if shared_batch:
            return for_each_member(lambda s: member_step(s, batch), state, vmap=lax.vmap)
        _check_member_axis(member_count(state), batch)
        return for_each_member(member_step, state, batch, vmap=lax.vmap)

    return lax.jit(step)


def advance(
    objective: Objective,
    optimizer: Any,
    state: TrainState,
    batch: Any,
    *,
    is_guarded: bool = True,
    value_and_grad: Any = value_and_grad,
) -> tuple[TrainState, Logs]:
    """One member's step. Unless `is_guarded`, one that is not finite is reported but taken."""
    key = jax.random.fold_in(state.key, state.step)
    static = state._static.join(())

    def loss_and_state(params: Any) -> tuple[Array, Any]:
        loss, updated = evaluate(objective, combine(params, state.state, static), batch, key)
        return loss, updatable_state(updated)

    (loss, new_state), grads = value_and_grad(loss_and_state, has_aux=True)(state.params)
    # JAX's gradient for a complex parameter is the conjugate of the direction of ascent.
    grads = jax.tree.map(lambda grad: grad.conj() if jnp.iscomplexobj(grad) else grad, grads)
    # Optax itself raises floats to the power of integer counts.
    update = standard_promotion()(optax.with_extra_args_support(optimizer).update)
    updates, opt_state = update(
        grads,
        state.opt_state,
        state.params,
        value=loss,
        grad=grads,
        value_fn=lambda params: loss_and_state(params)[0],
    )
    is_finite = _all_finite((loss, grads)) & _has_no_nan(new_state)
    old = (state.params, state.state, state.opt_state)
    new = (optax.apply_updates(state.params, updates), combine(new_state, state.state), opt_state)
    params, model_state, opt_state = choose(is_finite if is_guarded else True, new, old)
    return state.replace(
        params=params,
        state=model_state,
        opt_state=opt_state,
        key=_moved_on(state.key),
        step=state.step + 1,
        skipped=state.skipped + (~is_finite).astype(state.skipped.dtype),
    ), {"loss": loss, "skipped": ~is_finite}


def _moved_on(key: Array) -> Array:
    """The next key of a Weyl sequence.

    Only the step's own key is hashed, and the compiler drops that if the model draws nothing.
    A split would stay, and cost a tenth of a small network's step.
    """
    words = jax.random.key_data(key) + _GOLDEN_RATIO
    is_typed = is_key(key)
    return jax.random.wrap_key_data(words, impl=jax.random.key_impl(key)) if is_typed else words


def choose(condition: Any, new: Any, old: Any) -> Any:
    """`new` where the condition holds and else `old`, in the dtypes of `old`."""

    def pick(new: Any, old: Any) -> Any:
        if new is old:
            return old
        is_same_type = getattr(new, "dtype", None) == old.dtype
        return jnp.where(condition, new if is_same_type else jnp.asarray(new, old.dtype), old)

    return jax.tree.map(pick, new, old)


def _all_finite(tree: Any) -> Bool[Array, ""]:
    # x * 0 is NaN unless x is finite, and sums are faster than logical reductions.
    return jnp.equal(sum((leaf * 0).sum() for leaf in jax.tree.leaves(tree)), 0)


def _has_no_nan(state: Any) -> Any:
    """State may be infinite on purpose, as a running minimum is at first."""
    floats = (x for x in jax.tree.leaves(state) if jnp.issubdtype(x.dtype, jnp.inexact))
    return sum(jnp.isnan(x).sum() for x in floats) == 0


def evaluate(
    objective: Objective, model: Any, batch: Any, key: Any
) -> tuple[Float[Array, ""], Any]:
    """Call an objective, and check what it returns."""
    result = objective(model, batch, key)
    if not (isinstance(result, tuple) and len(result) == 2 and type(result[1]) is type(model)):
        raise TypeError(
            "An objective must return (loss, model), so that new state is not lost. "
            "Get the model from `ys, model = vn.apply(model, xs, key)`."
        )
    loss, updated = result
    if jnp.shape(loss) != ():
        raise ValueError(f"The objective's loss has shape {jnp.shape(loss)}. Return its mean.")
    if difference := first_difference(model, updated):
        raise ValueError(
            f"The objective changed the model: {difference.explain('model', 'before', 'after')}. "
            "Return the model with only the contents of its state changed."
        )
    return jnp.asarray(loss), updated


def check_objective(objective: Any) -> None:
    if not callable(objective):
        raise TypeError(
            f"objective must be a function (model, batch, key) -> (loss, model), such as "
            f"vn.objectives.nll, not {objective!r}."
        )


def warn_of_idle_state(before: Any, after: Any, is_same: Callable[[Any, Any], Any]) -> None:
    updated = state_fields(after)
    idle = [
        path_name("model", path)
        for path, value in state_fields(before).items()
        if all(jax.tree.leaves(jax.tree.map(is_same, value, updated[path])))
    ]
    if idle:
        warnings.warn(
            f"Training never updates the state in {', '.join(idle)}. Pass each layer's new self "
            "on, as in `return y, self.replace(norm=norm)`, and return that model from the "
            "objective. If the state should stay fixed, use vn.Frozen or vn.frozen_field().",
            stacklevel=3,
        )


def _check_opt_state(optimizer: Any, state: TrainState) -> None:
    init = optimizer.init if member_count(state) is None else vmap(optimizer.init)
    expected = eval_shape(init, as_members(state).params)
    if jax.tree.structure(expected) != jax.tree.structure(state.opt_state):
        raise ValueError(
            "This TrainState was made for another kind of optimiser. Give the same one to "
            "make_step and to TrainState.create, or to fit if the state is from a run."
        )


def _check_member_axis(size: int | None, batch: Any) -> None:
    for path, array in jax.tree.leaves_with_path(batch) if size else ():
        if array.shape[:1] != (size,):
            raise ValueError(
                f"{path_name('batch', path)} has shape {array.shape}, but an ensemble of {size} "
                f"takes one batch for each member, of shape ({size}, rows, ...). To give all "
                "members the same batch, use make_step(..., shared_batch=True)."
            )
