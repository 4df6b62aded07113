"""Warning of changes that training would drop, and of state that never changes."""

import dataclasses
import operator
import warnings
from collections.abc import Callable
from typing import Any

import jax

from vernal.core.dataflow import Sources
from vernal.core.partition import Role, leaves, role, state_fields
from vernal.core.skeleton import split
from vernal.core.trees import first_few, path_name


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Changes:
    """What a traced function did to a model, as far as the identity of its arrays shows.

    Attributes:
        replaced: The place among the arrays, the role and the name of each that is another object.
        idle: The names of the state fields that are the same objects.
    """

    replaced: tuple[tuple[int, Role, str], ...]
    idle: tuple[str, ...]

    @classmethod
    def between(cls, before: Any, after: Any) -> "Changes":
        arrays = [leaf for leaf in leaves(before) if role(leaf) is not Role.STATIC]
        replaced = tuple(
            (place, role(old), path_name("model", old.path))
            for place, (old, new) in enumerate(zip(arrays, split(after)[0], strict=True))
            if old.value is not new
        )
        return cls(replaced, tuple(idle_state(before, after, operator.is_)))

    def computed(self, roles: set[Role], update: Callable[[Any], Any], model: Any) -> list[str]:
        """Those of these roles that `update` changes: `jit` or a cast makes new objects too."""
        suspects = {place: name for place, own, name in self.replaced if own in roles}
        if not suspects:
            return []
        arrays, skeleton = split(model)
        jaxpr = jax.make_jaxpr(lambda own: split(update(skeleton.join(own)))[0])(arrays).jaxpr
        sources = Sources()
        return [name for at, name in suspects.items() if sources.of(jaxpr, jaxpr.outvars[at]) != at]


def warn_of_dropped_changes(names: list[str]) -> None:
    if names:
        warnings.warn(
            f"The objective changes {first_few(names)}, but only changes to state fields are "
            "kept. To change a parameter or a frozen field, as for clipping or a target network, "
            "pass after_step=, a function (model, step) -> model.",
            stacklevel=2,
        )


def warn_of_unseen_changes(names: list[str]) -> None:
    if names:
        warnings.warn(
            f"after_step changes {first_few(names)}, but a schedule-free optimiser evaluates at "
            "other weights, so the returned model will not reflect that change. Choose another "
            "optimiser, and pass average= if you want averaged weights.",
            stacklevel=2,
        )


def idle_state(before: Any, after: Any, is_same: Callable[[Any, Any], Any]) -> list[str]:
    updated = state_fields(after)
    return [
        path_name("model", path)
        for path, value in state_fields(before).items()
        if all(jax.tree.leaves(jax.tree.map(is_same, value, updated[path])))
    ]


def warn_of_idle_state(idle: list[str]) -> None:
    if idle:
        warnings.warn(
            f"Training never updates the state in {', '.join(idle)}. Pass each layer's new self "
            "on, as in `return y, self.replace(norm=norm)`, and return that model from the "
            "objective. If the state should stay fixed, use vn.Frozen or vn.frozen_field().",
            stacklevel=4,
        )
