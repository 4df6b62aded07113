"""The edge of `fit`. Inside it every array has a member axis, even for a single model."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from vernal.core.placement import is_key, to_host
from vernal.core.programs import compiled
from vernal.train.history import CHECKS
from vernal.train.state import TrainState, as_members, member_count


class Arrays(NamedTuple):
    """The leaves of a `TrainState`, in its order."""

    params: Any
    state: Any
    opt_state: Any
    key: Any
    step: Any
    skipped: Any
    average: Any

    @classmethod
    def of(cls, state: TrainState) -> "Arrays":
        parts = state.params, state.state, state.opt_state, state._moving_average
        params, own, optimizer, average = map(jax.tree.leaves, parts)
        return cls(params, own, optimizer, state.key, state.step, state.skipped, average)


class Members:
    """Converts between what a user holds, which is like `state`, and what the loop does.

    Attributes:
        count: The size of an ensemble, or None for a single model.
    """

    def __init__(self, state: TrainState) -> None:
        self.count = member_count(state)
        self._form, self._static = jax.tree.structure(state), state._static
        self._model_form = jax.tree.structure((state.params, state.state))
        members = as_members(state)
        self._members_form = jax.tree.structure((members.params, members.state))

    def stacked(self, tree: Any) -> Any:
        return tree if self.count else _on_arrays(_with_axis, tree)

    def unstacked(self, tree: Any) -> Any:
        return tree if self.count else _on_arrays(_without_axis, tree)

    def stacked_history(self, history: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Only the steps of the checks are shared by all members."""
        is_single = self.count is None
        return {
            name: rows[:, None] if is_single and name != CHECKS else rows
            for name, rows in history.items()
        }

    def unstacked_history(self, history: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        is_single = self.count is None
        return {
            n: rows[:, 0] if is_single and rows.ndim > 1 else rows for n, rows in history.items()
        }

    def arrays(self, state: TrainState) -> Arrays:
        return self.stacked(Arrays.of(state))

    def train_state(self, arrays: Arrays) -> TrainState:
        return self._form.unflatten(jax.tree.leaves(self.unstacked(arrays)))

    def model(self, params: list[Any], state: list[Any]) -> Any:
        parts = self._model_form.unflatten(self.unstacked(params + state))
        return eqx.combine(*parts, self._static.join(()))

    def as_trees(self, params: list[Any], state: list[Any]) -> tuple[Any, Any]:
        """In the structure of one member."""
        return self._members_form.unflatten(params + state)

    def who(self, mask: Any) -> str:
        members = np.flatnonzero(mask).tolist()
        if self.count is None:
            return "the model"
        return f"member {members[0]}" if len(members) == 1 else f"members {members}"


def _on_arrays(function: Any, tree: Any) -> Any:
    leaves, structure = jax.tree.flatten(tree)
    if all(isinstance(leaf, np.ndarray | np.generic) for leaf in leaves):
        return structure.unflatten(map(np.asarray, function(leaves)))
    if jax.default_backend() != "cpu" or any(getattr(a, "committed", False) for a in leaves):
        return structure.unflatten(compiled(function)(leaves))
    # The arrays are in the host's memory already, and NumPy has nothing to compile.
    placed = jax.device_put(function([*map(to_host, leaves)]))
    return structure.unflatten(
        jax.random.wrap_key_data(new, dtype=old.dtype) if is_key(old) else new
        for old, new in zip(leaves, placed, strict=True)
    )


def _with_axis(arrays: list[Any]) -> list[Any]:
    return [array.reshape(1, *array.shape) for array in arrays]


def _without_axis(arrays: list[Any]) -> list[Any]:
    return [array.reshape(array.shape[1:]) for array in arrays]
