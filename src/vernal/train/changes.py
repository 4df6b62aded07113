"""Warning of changes that training would drop, and of state that never changes."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import Literal, jaxprs_in_params

from vernal.core.partition import Role, leaves, role, state_fields
from vernal.core.skeleton import split
from vernal.core.trees import first_few, path_name

# The primitives with which transforms and casts hand on their first operand.
_COPYING = frozenset(
    {
        "broadcast_in_dim",
        "convert_element_type",
        "copy",
        "name",
        "reshape",
        "sharding_constraint",
        "squeeze",
        "stop_gradient",
        "transpose",
    }
)


def replaced_weights(before: Any, after: Any) -> dict[int, str]:
    """The parameters and frozen arrays that are other objects now, by their place among arrays."""
    arrays = [leaf for leaf in leaves(before) if role(leaf) is not Role.STATIC]
    return {
        place: path_name("model", old.path)
        for place, (old, new) in enumerate(zip(arrays, split(after)[0], strict=True))
        if role(old) is not Role.STATE and old.value is not new
    }


def warn_of_dropped_changes(
    update: Callable[[Any], Any], model: Any, replaced: dict[int, str]
) -> None:
    """One that has only been through `jit` or a cast is another object too: the jaxpr tells."""
    arrays, skeleton = split(model)
    jaxpr = jax.make_jaxpr(lambda arrays: split(update(skeleton.join(arrays)))[0])(arrays).jaxpr
    source = _tracker()
    changed = [name for at, name in replaced.items() if source(jaxpr, jaxpr.outvars[at]) != at]
    if changed:
        warnings.warn(
            f"The objective changes {first_few(changed)}, but only changes to state fields are "
            "kept. To change a parameter or a frozen field, as for clipping or a target network, "
            "pass after_step=, a function (model, step) -> model.",
            stacklevel=2,
        )


def _tracker() -> Callable[[Any, Any], int | None]:
    @functools.cache
    def makers(jaxpr: Any) -> dict[Any, Any]:
        return {out: (eqn, at) for eqn in jaxpr.eqns for at, out in enumerate(eqn.outvars)}

    def source(jaxpr: Any, variable: Any) -> int | None:
        """The place of the input that a variable is a copy of, if it is one."""
        if isinstance(variable, Literal):
            return None
        if variable not in makers(jaxpr):
            return next((at for at, own in enumerate(jaxpr.invars) if own is variable), None)
        found = {
            None if operand is None else source(jaxpr, operand)
            for operand in copied(*makers(jaxpr)[variable])
        }
        return found.pop() if len(found) == 1 else None

    def copied(eqn: Any, at: int) -> list[Any]:
        if eqn.primitive.name in _COPYING:
            return eqn.invars[:1]
        if eqn.primitive.name == "select_n":
            return eqn.invars[1:]
        bodies = [
            body
            for body in jaxprs_in_params(eqn.params)
            if _dtypes(body.outvars) == _dtypes(eqn.outvars)
        ]
        # The operands of a call, a branch or a loop line up with its body's from the right.
        places = [(source(body, body.outvars[at]), len(body.invars)) for body in bodies]
        return [None if own is None else eqn.invars[own - count] for own, count in places]

    return source


def _dtypes(variables: Any) -> list[Any]:
    return [getattr(variable.aval, "dtype", None) for variable in variables]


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
