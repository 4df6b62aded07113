"""Telling whether two traced programs compute the same values."""

import hashlib
import weakref
from collections.abc import Hashable
from typing import Any

import equinox as eqx
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal
from jax.extend.linear_util import WrappedFun

from vernal.core.placement import to_host

# Every trace makes these parameters anew, and only differentiation reads them.
_DERIVATIVE_RULES = {
    "custom_jvp_call": {"jvp_jaxpr_fun"},
    "custom_vjp_call": {"fwd_jaxpr_thunk", "bwd", "out_trees"},
    "remat2": {"policy"},
}


class Fingerprint:
    """One object for all programs that give equal values, though perhaps not equal derivatives.

    What cannot be compared by value is compared by identity, so in doubt two programs differ.
    """


_by_parts: weakref.WeakValueDictionary[Hashable, Fingerprint] = weakref.WeakValueDictionary()
# Most inner programs come from JAX's caches, and so are the same objects in every trace.
_by_program: weakref.WeakKeyDictionary[Any, Fingerprint] = weakref.WeakKeyDictionary()


class _Identity:
    def __init__(self, value: Any) -> None:
        self._value = value

    def __hash__(self) -> int:
        return id(self._value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self._value is other._value


def fingerprint(jaxpr: Any) -> Fingerprint:
    """The program's own constants count as inputs. Those of inner programs count by value."""
    if (known := _by_program.get(jaxpr)) is not None:
        return known
    numbers: dict[Any, int] = {}

    def define(variables: Any) -> Hashable:
        for variable in variables:
            numbers[variable] = len(numbers)
        return tuple(variable.aval for variable in variables)

    def read(atoms: Any) -> Hashable:
        return tuple(
            (atom.aval, contents(atom.val)) if isinstance(atom, Literal) else numbers[atom]
            for atom in atoms
        )

    inputs = define([*jaxpr.constvars, *jaxpr.invars])
    equations = [(_operation(eqn), read(eqn.invars), define(eqn.outvars)) for eqn in jaxpr.eqns]
    parts = inputs, *equations, read(jaxpr.outvars)
    _by_program[jaxpr] = found = _by_parts.setdefault(parts, Fingerprint())
    return found


def _operation(eqn: JaxprEqn) -> Hashable:
    ignored = _DERIVATIVE_RULES.get(eqn.primitive.name, ())
    params = [(name, _setting(value)) for name, value in eqn.params.items() if name not in ignored]
    return eqn.primitive, eqn.ctx, *params


def _setting(value: Any) -> Hashable:
    if value is None or type(value) in (int, str):
        return value
    if isinstance(value, tuple | list):
        return type(value), *map(_setting, value)
    if isinstance(value, ClosedJaxpr):
        return fingerprint(value.jaxpr), *map(_setting, value.consts)
    if isinstance(value, Jaxpr):
        return fingerprint(value)
    if isinstance(value, float | complex):
        return type(value), repr(value)  # As numbers 0.0 equals -0.0, and NaN does not equal NaN.
    if eqx.is_array(value):
        return value.dtype, value.shape, contents(value)
    # A rule that is traced later may read other values then, so its own equality is too weak.
    if isinstance(value, WrappedFun) or not _is_hashable(value):
        return _Identity(value)
    return type(value), value


def contents(value: Any) -> Hashable:
    if not hasattr(value, "shape"):
        return repr(value)
    return hashlib.blake2b(to_host(value).tobytes()).digest()


def _is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True
