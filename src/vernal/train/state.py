"""`TrainState`: all that a training step reads and writes."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import eval_shape, vmap
from jaxtyping import Array, Int, PyTree

from vernal.core.annotations import KeyLike, Self
from vernal.core.batched import held_flags
from vernal.core.calling import checked_key
from vernal.core.comparison import first_difference, is_weak
from vernal.core.module import Module, field, numbers_to_arrays
from vernal.core.partition import Role, combine, leaves, partition, role, walk
from vernal.core.placement import from_host, is_key, to_host
from vernal.core.programs import run, shapes_of
from vernal.core.skeleton import Skeleton, split
from vernal.core.trees import Path, choose, has_shape, path_name
from vernal.ensemble.members import Ensemble
from vernal.parameters.parametrized import Parametrized
from vernal.train.average import Average, with_decay
from vernal.train.optimizers import (
    Optimizer,
    check_optimizer,
    evaluation_params,
    following,
    has_evaluation_params,
    with_copies,
)

_GOLDEN_RATIO = np.uint32(0x9E3779B9)


class TrainState(Module):
    """Everything that a training step reads and updates: the model, optimiser state and counters.

    All of its leaves are arrays, so it can be passed through any plain JAX transform. For an
    `Ensemble`, every leaf has a leading member axis.

    Attributes:
        params: The trainable arrays, as `partition` returns them.
        state: The model's other arrays.
        opt_state: The optimiser's state.
        key: The random key from which the next step's noise is drawn.
        step: The number of steps taken, including skipped steps.
        skipped: The number of steps skipped because the loss or gradient was not finite.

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
    _moving_average: Average | None = field(default=None, repr=False)

    @classmethod
    def create(
        cls, model: PyTree, optimizer: Optimizer, key: KeyLike, *, average: float | None = None
    ) -> Self:
        """Create the state for the first step of training.

        Args:
            model: A module, or any pytree with floating-point arrays to train.
            optimizer: Any Optax optimiser.
            key: The random key for the noise of all steps. Member i of an ensemble uses
                `split(key, size)[i]`.
            average: The decay of an exponential moving average of the parameters. If it is given,
                each step updates the average.
        """
        check_optimizer(optimizer)
        params, state, static = _parts(model)
        opt_state, keys, step, skipped = run(
            _start, optimizer, params, checked_key(key), remembers=True
        )
        return cls(params, state, opt_state, keys, step, skipped, static)._with_average(average)

    @property
    def model(self) -> PyTree:
        """The model with the current parameters and state."""
        return combine(self.params, self.state, self._static.join(()))

    @property
    def averaged_model(self) -> PyTree:
        """The model to use for validation and prediction.

        It differs from `model` if there is a moving average, or if the optimiser computes its
        gradients at other weights than those it learns, as schedule-free methods and SAM do.
        """
        if not self._evaluates_elsewhere:
            return self.model
        return for_each_member(lambda state: (state._evaluated(), None), self)[0].model

    def replace(self, **fields: object) -> Self:
        """Return a copy with the given fields replaced. Pass `model=` to replace the model.

        The new model's parameters must have the same structure and shapes as the old ones. The
        optimiser's moments, the key and the counters are kept. For each weight that has changed,
        the average in `averaged_model` restarts from the new value.

        >>> state = vn.TrainState.create({"w": jnp.ones(2)}, optax.adam(1e-3), key)
        >>> print(state.replace(model={"w": jnp.zeros(2)}).model["w"])
        [0. 0.]
        """
        if "model" in fields:
            params, state, static = _parts(fields.pop("model"))
            if difference := first_difference(self.params, params):
                raise ValueError(
                    "The optimiser's state does not match this model's parameters: "
                    f"{difference.explain('model', 'in the TrainState', 'here')}. Start anew with "
                    "TrainState.create."
                )
            swapped = super().replace(params=params, state=state, _static=static)
            return swapped._with_copies_following(self).replace(**fields)
        return super().replace(**fields)

    @property
    def _evaluates_elsewhere(self) -> bool:
        return self._moving_average is not None or has_evaluation_params(self.opt_state)

    def _evaluated(self) -> Self:
        """One member's state, with the parameters of `averaged_model`."""
        if self._moving_average is None:
            return self.replace(params=evaluation_params(self.opt_state, self.params))
        return self.replace(params=choose(True, self._moving_average.params, self.params))

    def _with_copies_following(self, before: "TrainState") -> Self:
        follow = functools.partial(following, as_members(before).params, as_members(self).params)
        average = self._moving_average
        if average is not None:
            average = average.replace(params=follow(average.params))
        return self.replace(opt_state=with_copies(self.opt_state, follow), _moving_average=average)

    def _with_average(self, decay: Any) -> Self:
        if decay is None:
            return self
        params = as_members(self).params
        return self.replace(
            _moving_average=with_decay(self._moving_average, decay, params, self.step.shape)
        )

    def _path_in_revision_0(self, path: Path, has_moved: bool) -> Path | None:
        return before_it_was_trained(path) if has_moved else path


def before_it_was_trained(path: Path) -> Path | None:
    """A weight that was frozen lay in `state`, and the optimiser kept nothing for it."""
    return None if path[0].name == "opt_state" else (jax.tree_util.GetAttrKey("state"), *path[1:])


def check_trainable(model: Any) -> None:
    if isinstance(model, type):
        raise TypeError(f"model is the class {model.__name__}. Pass an instance of it.")
    _reject_bare_distributions(model)
    if not jax.tree.leaves(partition(model)[0]):
        raise ValueError(
            f"This {type(model).__name__} has no trainable arrays. Python numbers, integer "
            "arrays and frozen fields are not trained: hold weights as float arrays."
        )


def _parts(model: Any) -> tuple[Any, Any, Skeleton]:
    check_trainable(model)
    params, state, static = partition(model)
    return *jax.tree.map(_strongly_typed, (params, state)), split(static)[1]


def check_opt_state(optimizer: Any, state: TrainState, caller: str) -> None:
    expected = eval_shape(optimizer.init, one_member(state).params)
    if jax.tree.structure(expected) != jax.tree.structure(state.opt_state):
        raise ValueError(
            f"This TrainState was made for another kind of optimiser. Pass {caller} the optimizer "
            "that it was created or trained with. To change the optimiser, start anew from "
            "state.model."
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


def member_keys(state: TrainState, key: Any) -> Array:
    """The keys that `create` would have given the members."""
    count = member_count(state)
    return checked_key(key) if count is None else jax.random.split(checked_key(key), count)


def moved_on(key: Array) -> Array:
    """The next key of a Weyl sequence.

    Only the step's own key is hashed, and the compiler drops that if the model draws nothing.
    A split would stay, and cost a tenth of a small network's step.
    """
    words = jax.random.key_data(key) + _GOLDEN_RATIO
    return jax.random.wrap_key_data(words, impl=jax.random.key_impl(key)) if is_key(key) else words


def first_keys(state: TrainState) -> Array:
    """The members' keys before their first step."""
    steps = to_host(state.step).astype(np.uint32)[..., None]
    return from_host(to_host(state.key) - steps * _GOLDEN_RATIO, state.key.dtype)


def _reject_bare_distributions(model: Any) -> None:
    for node in walk(model):
        if not isinstance(node.value, Parametrized) or node.marker is not None:
            continue
        if _has_free_parameters(node.value):
            raise ValueError(
                f"{path_name('model', node.path)} is a bare {type(node.value).__name__}, whose "
                "parameters an optimiser could move outside their domain. To keep it fixed, "
                "declare the field with vn.frozen_field(); to train it, wrap it in nn.Learnable."
            )


def _has_free_parameters(value: Parametrized) -> bool:
    """Declared ones, at any depth. The weights of a network in it have no domain to leave."""
    roles = (role(leaf) for leaf in leaves(value) if has_shape(leaf.value))
    pairs = zip(roles, held_flags(value), strict=True)
    return any(own is Role.PARAM and not is_held for own, is_held in pairs)


def member_count(state: TrainState) -> int | None:
    """The size of the ensemble in training, or None for a single model."""
    return len(state.params) if isinstance(state.params, Ensemble) else None


def first_member(model: Any) -> Any:
    """Of an ensemble, or the model itself, in inference mode."""
    return eqx.nn.inference_mode(model[0] if isinstance(model, Ensemble) else model)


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
