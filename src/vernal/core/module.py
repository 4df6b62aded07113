"""`Module`, and the markers that say what a field's arrays are for."""

import dataclasses
import enum
import functools
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, dataclass_transform

import equinox as eqx
import jax
import jax.numpy as jnp

from vernal.core.annotations import Self

field = eqx.field
_attribute, _Method = object.__getattribute__, types.MethodType

_MARKER = "vernal_marker"
_REMEMBERED_METHODS = 4096


class Marker(enum.Enum):
    STATE = enum.auto()
    FROZEN = enum.auto()


def state_field(*, converter: Callable[[Any], Any] | None = None, **kwargs: object) -> Any:
    """Declare a field whose arrays are updated by calling the module, such as running statistics.

    The optimiser does not train these arrays.

    Args:
        converter: A function that is applied to the field's value. By default, Python numbers are
            converted to arrays.
        **kwargs: Other arguments of `field`, such as `default`.

    >>> class Total(vn.Module):
    ...     seen: jax.Array = vn.state_field(default=0.0)
    >>> params, state, _ = vn.partition(Total())
    >>> params.seen, float(state.seen)
    (None, 0.0)
    """
    return _marked_field(Marker.STATE, converter=converter or numbers_to_arrays, **kwargs)


def frozen_field(**kwargs: object) -> Any:
    """Declare a field whose arrays stay fixed in training, including those of nested modules.

    Args:
        **kwargs: The arguments of `field`, such as `default`.

    >>> class Centred(vn.Module):
    ...     mean: jax.Array = vn.frozen_field()
    >>> jax.tree.leaves(vn.partition(Centred(jnp.ones(3)))[0])
    []
    """
    return _marked_field(Marker.FROZEN, **kwargs)


if TYPE_CHECKING:

    @dataclass_transform(field_specifiers=(dataclasses.field, field, state_field, frozen_field))
    class _KnowsMarkers(type(eqx.Module)):
        """Tells a type checker that a marker is not a default value."""

else:
    _KnowsMarkers = type(eqx.Module)


def methods_as_pytrees(unless: str) -> Callable[[Any, str], Any]:
    """A quicker `__getattribute__` than Equinox's. Methods with the prefix `unless` stay plain."""

    def attribute(self: Any, name: str) -> Any:
        found = _attribute(self, name)
        if type(found) is _Method and not name.startswith(unless) and found.__self__ is self:
            return copy_with(_as_pytree(found.__func__), {"__self__": self})
        return found

    return attribute


class Module(eqx.Module, metaclass=_KnowsMarkers):
    """The base class of models and layers: an `equinox.Module` with a `replace` method.

    Like every Equinox module, it is an immutable dataclass and a pytree. A module is called on one
    example, as `y = m(x)`, and also takes `key=` if it is random. It returns `(y, new_self)` if and
    only if it or a nested module has a `state_field`.

    >>> class Counter(vn.Module):
    ...     calls: jax.Array = vn.state_field(default=0)
    ...
    ...     def __call__(self, x):
    ...         return x, self.replace(calls=self.calls + 1)
    >>> y, counter = Counter()(1.0)
    >>> int(counter.calls)
    1
    """

    def replace(self, **fields: object) -> Self:
        """Return a copy with the given fields replaced.

        The converters of those fields are applied, but `__init__` is not called.
        """
        declared = {f.name: f for f in dataclasses.fields(self)}
        refuse_unknown_names(type(self).__name__, "field", fields, declared)
        for name, value in fields.items():
            if converter := declared[name].metadata.get("converter"):
                fields[name] = converter(value)
        return copy_with(self, fields)

    if not TYPE_CHECKING:
        __getattribute__ = methods_as_pytrees(unless="__")


@functools.lru_cache(_REMEMBERED_METHODS)
def _as_pytree(function: Callable[..., Any]) -> Any:
    """The module that Equinox builds at each access to a method. A copy costs far less."""
    owner: Any = object.__new__(eqx.Module)
    vars(owner)["method"] = types.MethodType(function, owner)
    return owner.method


def _marked_field(marker: Marker, *, metadata: Any = None, **kwargs: Any) -> Any:
    if kwargs.get("static"):
        raise ValueError(
            f"{marker.name.lower()}_field() marks arrays, and a static field holds none. "
            "Drop static=True, or use field(static=True)."
        )
    return field(metadata={**(metadata or {}), _MARKER: marker}, **kwargs)


def field_markers(node: Any) -> dict[str, Marker]:
    """The marked fields of one pytree node."""
    if not dataclasses.is_dataclass(node) or isinstance(node, type):
        return {}
    return _markers(type(node))


@functools.cache
def _markers(kind: type) -> dict[str, Marker]:
    return {f.name: f.metadata[_MARKER] for f in dataclasses.fields(kind) if _MARKER in f.metadata}


def copy_with(module: Any, fields: dict[str, Any]) -> Any:
    """Copy a module with some fields changed, running no logic at all."""
    copy = object.__new__(type(module))
    _attribute(copy, "__dict__").update(_attribute(module, "__dict__"), **fields)
    return copy


def is_module(node: Any) -> bool:
    return isinstance(node, eqx.Module)


def numbers_to_arrays(tree: Any) -> Any:
    """Turn Python numbers into arrays, except inside modules, where they are settings."""

    def convert(leaf: Any) -> Any:
        is_number = isinstance(leaf, bool | int | float | complex)
        return jnp.asarray(leaf) if is_number and not isinstance(leaf, enum.Enum) else leaf

    return jax.tree.map(convert, tree, is_leaf=is_module)


def refuse_unknown_names(owner: str, kind: str, given: Any, known: Any) -> None:
    for name in given:
        if name not in known:
            raise TypeError(
                f"{owner} has no {kind} {name!r}. Its {kind}s are: {', '.join(known) or 'none'}."
            )
