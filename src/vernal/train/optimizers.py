"""What Optax's optimisers ask of a training loop, beyond gradients."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import optax
from jaxtyping import PyTree
from optax.contrib import SAMState, ScheduleFreeState

from vernal.core.kernels import standard_promotion
from vernal.core.trees import choose

# Optax has no way to ask what a chain takes, and line searches and SAM reject all but their own.
# So these are offered in turn.
_EXTRA_ARGUMENTS = (("value", "grad", "value_fn"), ("grad_fn",), ("obj_fn",), ("value",), ())


@runtime_checkable
class Optimizer(Protocol):
    """An `optax.GradientTransformation`, or anything else with its two functions."""

    def init(self, params: PyTree, /) -> PyTree: ...
    def update(self, updates: PyTree, state: PyTree, params: PyTree, /) -> PyTree: ...


def check_optimizer(optimizer: Any) -> None:
    if not (hasattr(optimizer, "init") and hasattr(optimizer, "update")):
        raise TypeError(
            f"optimizer must be an Optax optimiser such as optax.adam(1e-3), not {optimizer!r}."
        )


def as_descent(grads: Any) -> Any:
    """JAX's gradient for a complex parameter is the conjugate of the direction of ascent."""
    return jax.tree.map(lambda grad: grad.conj() if jnp.iscomplexobj(grad) else grad, grads)


def update(
    optimizer: Any, grads: Any, state: Any, params: Any, loss: Any, loss_at: Callable[[Any], Any]
) -> tuple[Any, Any]:
    """The optimiser's updates and new state, given the extra arguments that it takes."""
    extras = {
        "value": loss,
        "grad": grads,
        "value_fn": loss_at,
        "obj_fn": loss_at,
        "grad_fn": lambda params, _: as_descent(jax.grad(loss_at)(params)),
    }
    errors = []
    for names in _EXTRA_ARGUMENTS if type(optimizer) is not optax.GradientTransformation else [()]:
        try:
            with standard_promotion():  # Optax itself raises floats to the power of integer counts.
                return optimizer.update(grads, state, params, **{n: extras[n] for n in names})
        except (TypeError, ValueError) as error:
            errors.append(error)
    if len({str(error) for error in errors}) > 1:
        for names, error in zip(_EXTRA_ARGUMENTS[1:], errors[1:], strict=True):
            errors[0].add_note(f"With the extra arguments {list(names)} instead: {error}")
    raise errors[0]


def states_of(kinds: Any, opt_state: Any) -> list[Any]:
    """The outermost states of these kinds, wherever a chain or a wrapper holds them."""
    nodes = jax.tree.leaves(opt_state, is_leaf=lambda node: isinstance(node, kinds))
    return [node for node in nodes if isinstance(node, kinds)]


def has_evaluation_params(opt_state: Any) -> bool:
    return bool(states_of(ScheduleFreeState | SAMState, opt_state))


def evaluation_params(opt_state: Any, params: Any) -> Any:
    """Schedule-free methods and SAM take their gradients away from the weights that they learn."""
    for state in states_of(ScheduleFreeState | SAMState, opt_state):
        if isinstance(state, ScheduleFreeState):
            params = _changed(params, state.z, _schedule_free_average(state.b1))
            params = evaluation_params(state.base_optimizer_state, params)
        else:
            if state.cache is not None:
                params = _changed(params, state.cache, _before_ascent(state.steps_since_sync))
            params = evaluation_params(state.opt_state, params)
    return params


def _schedule_free_average(b1: Any) -> Callable[[Any, Any], Any]:
    """`schedule_free_eval_params`, rearranged so that a weight that never moves stays exact."""
    return standard_promotion()(lambda y, z: y + (y - z) * ((1 - b1) / b1))


def _before_ascent(steps_since_sync: Any) -> Callable[[Any, Any], Any]:
    return lambda now, before: jnp.where(steps_since_sync == 0, now, before)


def _is_masked(node: Any) -> bool:
    """An optimiser of a part of the model keeps a mask in place of the other parameters."""
    return node is None or isinstance(node, optax.MaskedNode)


def _changed(params: Any, kept: Any, change: Callable[[Any, Any], Any]) -> Any:
    def changed(own: Any, param: Any) -> Any:
        return param if _is_masked(own) else change(param, own).astype(param.dtype)

    return jax.tree.map(changed, kept, params, is_leaf=_is_masked)


def with_copies(opt_state: Any, change: Callable[[Any], Any]) -> Any:
    """With the second copy of the weights changed, in each optimiser that keeps one."""

    def changed(node: Any) -> Any:
        if isinstance(node, ScheduleFreeState):
            return node._replace(z=change(node.z))
        is_cached = isinstance(node, SAMState) and node.cache is not None
        return node._replace(cache=change(node.cache)) if is_cached else node

    return jax.tree.map(
        changed, opt_state, is_leaf=lambda x: isinstance(x, ScheduleFreeState | SAMState)
    )


def following(old: Any, new: Any, copy: Any) -> Any:
    """A copy or an average of the parameters, which starts afresh wherever they have changed."""

    def followed(own: Any, before: Any, after: Any) -> Any:
        return own if _is_masked(own) else jnp.where(after == before, own, after.astype(own.dtype))

    return jax.tree.map(followed, copy, old, new, is_leaf=_is_masked)


class OnValidationState(NamedTuple):
    """Each step replays the latest loss from the state `before` it, and so counts it once."""

    validation_loss: Any  # A loss that no step has seen yet, or else infinity.
    latest: Any
    before: Any  # As leaves, so that `optax.tree.get` finds each name once.
    after: Any


def on_validation(transformation: Optimizer) -> optax.GradientTransformationExtraArgs:
    """Drive an Optax transformation by the validation loss, instead of the loss of each batch.

    The transformation receives each validation loss as its `value`. Its state advances once for
    each validation check, so its `patience` counts checks and not steps. Before the first check,
    updates pass through unchanged.

    Args:
        transformation: A transformation that scales updates according to the progress of a value,
            such as `optax.contrib.reduce_on_plateau`.

    >>> plateau = vn.on_validation(optax.contrib.reduce_on_plateau(factor=0.5, patience=5))
    >>> state = optax.chain(optax.adam(1e-2), plateau).init(jnp.zeros(3))
    >>> float(optax.tree.get(state, "ReduceLROnPlateauState").scale)
    1.0
    """
    check_optimizer(transformation)
    inner = optax.with_extra_args_support(transformation)  # pyright: ignore[reportArgumentType]

    def init(params: Any) -> OnValidationState:
        state, never = inner.init(params), jnp.full((), jnp.inf, jnp.result_type(float))
        return OnValidationState(never, never, jax.tree.leaves(state), state)

    def update(updates: Any, state: Any, params: Any = None, **_: Any) -> tuple[Any, Any]:
        is_new = jnp.isfinite(state.validation_loss)
        latest = choose(is_new, state.validation_loss, state.latest)
        leaves = choose(is_new, jax.tree.leaves(state.after), state.before)
        before = jax.tree.unflatten(jax.tree.structure(state.after), leaves)
        has_begun = jnp.isfinite(latest)
        result = inner.update(updates, before, params, value=jnp.where(has_begun, latest, 0))
        updates, after = choose(has_begun, result, (updates, before))
        return updates, OnValidationState(jnp.full_like(latest, jnp.inf), latest, leaves, after)

    return optax.GradientTransformationExtraArgs(init, update)  # pyright: ignore[reportArgumentType]


def places_of_validation_loss(opt_state: Any) -> list[int]:
    """Where among the leaves of an optimiser's state a check leaves its loss."""
    leaves, structure = jax.tree.flatten(opt_state)
    numbered = structure.unflatten(range(len(leaves)))
    return [state.validation_loss for state in states_of(OnValidationState, numbered)]
