"""`TrainState`: all that a training step reads and writes."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
from jax import vmap
from jaxtyping import Array, Int, PyTree

from vernal.core.annotations import KeyLike, Self
from vernal.core.batched import held_flags
from vernal.core.calling import checked_key
from vernal.core.comparison import is_weak
from vernal.core.module import Module, field, numbers_to_arrays
from vernal.core.partition import Role, combine, leaves, partition, role, walk
from vernal.core.programs import run, shapes_of
from vernal.core.skeleton import Skeleton, split
from vernal.core.trees import Path, has_shape, path_name
from vernal.ensemble.members import Ensemble
from vernal.parameters.parametrized import Parametrized


@runtime_checkable
class Optimizer(Protocol):
    """An `optax.GradientTransformation`, or anything else with its two functions."""

    def init(self, params: PyTree, /) -> PyTree: ...
    def update(self, updates: PyTree, state: PyTree, params: PyTree, /) -> PyTree: ...


class TrainState(Module):
    """A model in training. Its leaves are all arrays, so any plain JAX transform takes it.

    For an `Ensemble` every leaf has a leading member axis.

    Attributes:
        params: The trainable arrays, as from `partition`.
        state: The model's other arrays.
        opt_state: The optimiser's state.
        key: The source of the next step's noise.
        step: The number of steps taken, skipped ones included.
        skipped: The number of steps skipped for a non-finite loss or gradient.

    >>> state = vn.TrainState.create(eqx.nn.Linear(2, 3, key=key), optax.adam(1e-3), key)
    >>> int(state.step), state.model.weight.shape
    (0, (3, 2))
    """

    params: PyTree
    state: PyTree
    opt_state: PyTree
    key: Array
    step: Int[Array, "..."]
    skipped: Int[Array, "..."]
    _static: Skeleton = field(static=True, repr=False)

    @classmethod
    def create(cls, model: PyTree, optimizer: Optimizer, key: KeyLike) -> Self:
        """Start training.

        Args:
            model: A module, or any pytree with float arrays to train.
            optimizer: Any Optax optimiser.
            key: The source of the steps' noise. Member i of an ensemble takes `split(key,
                size)[i]`.
        """
        check_optimizer(optimizer)
        if isinstance(model, type):
            raise TypeError(f"model is the class {model.__name__}. Pass an instance of it.")
        _refuse_bare_distributions(model)
        params, state, static = partition(model)
        if not jax.tree.leaves(params):
            raise ValueError(
                f"This {type(model).__name__} has no trainable arrays. Python numbers, integer "
                "arrays and frozen fields are not trained: hold weights as float arrays."
            )
        params, state = jax.tree.map(_strongly_typed, (params, state))
        opt_state, keys, step, skipped = run(
            _start, optimizer, params, checked_key(key), remembers=True
        )
        return cls(params, state, opt_state, keys, step, skipped, split(static)[1])

    @property
    def model(self) -> PyTree:
        """The model with the current parameters and state."""
        return combine(self.params, self.state, self._static.join(()))

    def _path_in_revision_0(self, path: Path, has_moved: bool) -> Path | None:
        return before_it_was_trained(path) if has_moved else path


def before_it_was_trained(path: Path) -> Path | None:
    """A weight that was frozen lay in `state`, and the optimiser kept nothing for it."""
    return None if path[0].name == "opt_state" else (jax.tree_util.GetAttrKey("state"), *path[1:])


def check_optimizer(optimizer: Any) -> None:
    if not (hasattr(optimizer, "init") and hasattr(optimizer, "update")):
        raise TypeError(
            f"optimizer must be an Optax optimiser such as optax.adam(1e-3), not {optimizer!r}."
        )


def _strongly_typed(array: Any) -> Array:
    """A weak dtype would turn strong in the first step, and so compile the second one anew."""
    is_ready = isinstance(array, jax.Array) and not is_weak(array)
    return array if is_ready else jnp.asarray(array, jax.dtypes.canonicalize_dtype(array.dtype))


def _start(optimizer: Any, params: Any, key: Array) -> tuple[Any, Array, Array, Array]:
    def start_member(params: Any, key: Array) -> tuple[Any, Array, Array, Array]:
        opt_state = jax.tree.map(_strongly_typed, numbers_to_arrays(optimizer.init(params)))
        return opt_state, key, jnp.zeros((), jnp.int32), jnp.zeros((), jnp.int32)

    if isinstance(params, Ensemble):
        return vmap(start_member)(params.members, jax.random.split(key, len(params)))
    return start_member(params, key)


def _refuse_bare_distributions(model: Any) -> None:
    for node in walk(model):
        if not isinstance(node.value, Parametrized) or node.marker is not None:
            continue
        if _has_free_parameters(node.value):
            raise ValueError(
                f"{path_name('model', node.path)} is a bare {type(node.value).__name__}, whose "
                "parameters an optimiser would walk out of their domain. To keep it fixed, declare "
                "the field with vn.frozen_field(); to train it, wrap it in nn.Learnable."
            )


def _has_free_parameters(value: Parametrized) -> bool:
    """Declared ones, at any depth. The weights of a network in it have no domain to leave."""
    roles = (role(leaf) for leaf in leaves(value) if has_shape(leaf.value))
    pairs = zip(roles, held_flags(value), strict=True)
    return any(own is Role.PARAM and not is_held for own, is_held in pairs)


def member_count(state: TrainState) -> int | None:
    """The size of the ensemble in training, or None for a single model."""
    return len(state.params) if isinstance(state.params, Ensemble) else None


def as_members(state: TrainState) -> TrainState:
    """An ensemble's state as the stacked states of its members; a single model's as it is."""
    if member_count(state) is None:
        return state
    static = split(state._static.join(()).members)[1]
    return state.replace(params=state.params.members, state=state.state.members, _static=static)


def one_member(state: TrainState) -> TrainState:
    """The shapes of the state of one member, or of a single model."""
    return shapes_of(as_members(state), lambda shape: shape[state.step.ndim :])


def from_members(members: TrainState, like: TrainState) -> TrainState:
    """Undo `as_members(like)`."""
    if member_count(like) is None:
        return members
    return members.replace(
        params=like.params.replace(members=members.params),
        state=like.state.replace(members=members.state),
        _static=like._static,
    )


def for_each_member(
    function: Callable[..., tuple[TrainState, Any]], state: TrainState, *args: Any, vmap: Any = vmap
) -> tuple[TrainState, Any]:
    """`function(state, *args) -> (state, extra)`, mapped over the members if there are any."""
    if member_count(state) is None:
        return function(state, *args)
    members, extra = vmap(function)(as_members(state), *args)
    return from_members(members, state), extra
