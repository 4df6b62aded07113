"""Following an array through a jaxpr, for as long as it is only handed on."""

import functools
from typing import Any

from jax.extend.core import Literal, jaxprs_in_params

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


class Sources:
    """Tells which input of a jaxpr one of its variables is a copy of."""

    def __init__(self) -> None:
        self._makers = functools.cache(_makers)

    def of(self, jaxpr: Any, variable: Any) -> int | None:
        """The place of that input, or None if the variable is computed."""
        if variable is None or isinstance(variable, Literal):
            return None
        if variable not in self._makers(jaxpr):
            return next((at for at, own in enumerate(jaxpr.invars) if own is variable), None)
        found = {self.of(jaxpr, own) for own in self._copied(*self._makers(jaxpr)[variable])}
        return found.pop() if len(found) == 1 else None

    def named(self, jaxpr: Any, name: str) -> set[int]:
        """The places of the inputs that are given this `checkpoint_name`, at any depth."""
        operands = []
        for eqn in jaxpr.eqns:
            if eqn.primitive.name == "name" and eqn.params["name"] == name:
                operands.append(eqn.invars[0])
            for body in jaxprs_in_params(eqn.params):
                operands += [_operand(eqn, body, place) for place in self.named(body, name)]
        return {place for own in operands if (place := self.of(jaxpr, own)) is not None}

    def _copied(self, eqn: Any, at: int) -> list[Any]:
        if eqn.primitive.name in _COPYING:
            return eqn.invars[:1]
        if eqn.primitive.name == "select_n":
            return eqn.invars[1:]
        return [
            _operand(eqn, body, self.of(body, body.outvars[at]))
            for body in jaxprs_in_params(eqn.params)
            if _dtypes(body.outvars) == _dtypes(eqn.outvars)
        ]


def _makers(jaxpr: Any) -> dict[Any, Any]:
    return {out: (eqn, at) for eqn in jaxpr.eqns for at, out in enumerate(eqn.outvars)}


def _operand(eqn: Any, body: Any, place: int | None) -> Any:
    """The operands of a call, a branch or a loop line up with its body's inputs from the right."""
    return None if place is None else eqn.invars[place - len(body.invars)]


def _dtypes(variables: Any) -> list[Any]:
    return [getattr(variable.aval, "dtype", None) for variable in variables]
