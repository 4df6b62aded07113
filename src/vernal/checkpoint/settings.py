"""All of a pytree but its arrays, as text that another process can compare.

The text is part of the file format. It must not depend on where a class or function is defined,
or on the version of Python, JAX or Equinox.
"""

import dataclasses
import dis
import enum
import functools
import inspect
import itertools
import numbers
import re
from collections.abc import Iterable, Iterator, Mapping
from types import FunctionType
from typing import Any

import jax
import numpy as np

from vernal.checkpoint.file import checksum
from vernal.checkpoint.lambdas import Describe, lambda_text
from vernal.checkpoint.places import Place, name_of, places
from vernal.core.placement import to_host
from vernal.core.renames import field_name_at, name_at
from vernal.core.trees import has_shape

_DEEPEST = 5  # Settings may refer to each other in a cycle.
_NAMING = {"LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD", "COMPARE_OP"}
_UNARY = {"UNARY_NEGATIVE": "-", "UNARY_INVERT": "~"}


def settings_of(tree: Any, revision: int) -> dict[str, str]:
    """The description of each node and static value, by name, as this revision spells both."""
    describer = _Describer(revision)
    return {name_of(place.stored): describer.place(place) for place in places(tree, revision)}


@dataclasses.dataclass(frozen=True)
class _Describer:
    revision: int

    def place(self, place: Place) -> str:
        if place.is_node:
            return self._node(place.value)
        is_array = has_shape(place.value) and not place.is_static_field
        return "an array" if is_array else self._value(place.value)

    def _class_name(self, instance: Any) -> str:
        return name_at(self.revision, type(instance), type(instance).__name__)

    def _node(self, node: Any) -> str:
        if isinstance(node, Mapping):
            return f"a dict with the keys {sorted(map(str, node))}"
        if type(node) in (tuple, list):
            return f"a sequence of {len(node)}"
        if dataclasses.is_dataclass(node) or isinstance(node, tuple):
            return f"a {self._class_name(node)}"
        structure: Any = jax.tree.structure(node, is_leaf=lambda child: child is not node)
        return f"a {self._class_name(node)} with {self._value(structure.node_data()[1])}"

    def _value(self, value: Any, depth: int = 0) -> str:
        def listed(items: Iterable[Any], named: Mapping[str, Any] | None = None) -> str:
            labelled = [("", item) for item in items]
            labelled += [(f"{name}=", named[name]) for name in sorted(named)] if named else []
            return f"({', '.join(label + self._value(x, depth + 1) for label, x in labelled)})"

        if depth > _DEEPEST:
            return "..."
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, enum.Enum):
            return value.name
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            return repr(int(value))
        if value is None or isinstance(value, numbers.Number | str | bytes):
            return repr(value)
        if isinstance(value, np.ndarray | jax.Array):
            return f"an array of shape {value.shape} and checksum {checksum(to_host(value))}"
        if isinstance(value, tuple | list):
            return listed(value)
        if isinstance(value, set | frozenset):
            return listed(sorted(value, key=self._value))
        if isinstance(value, Mapping):
            return listed((), {str(key): item for key, item in value.items()})
        if isinstance(value, functools.partial):
            return self._value(value.func, depth + 1) + listed(value.args, value.keywords)
        if inspect.isfunction(value) and "<" in value.__qualname__:
            name = name_at(self.revision, value, value.__name__)
            inner = inspect.unwrap(value)
            if self.revision >= 1 and inspect.isfunction(inner) and inner.__name__ == "<lambda>":
                return f"{name}({_lambda(inner, lambda item: self._value(item, depth + 1))})"
            return name + listed(_ingredients(inner))
        if isinstance(value, np.dtype):
            return value.name
        if isinstance(name := getattr(value, "__name__", None), str):
            return name_at(self.revision, value, name)
        if hasattr(value, "__dict__"):
            is_record = dataclasses.is_dataclass(value)
            own = {field_name_at(self.revision, type(value), k): v for k, v in vars(value).items()}
            shown = {k: v for k, v in own.items() if is_record or not k.startswith("_")}
            return self._class_name(value) + listed((), shown)
        return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _lambda(function: FunctionType, describe: Describe) -> str:
    """Its expression and defaults. A captured value that is no constant goes by its variable."""
    cells = inspect.getclosurevars(function).nonlocals
    captured = {name: describe(x) if _is_constant(x) else name for name, x in cells.items()}
    defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    shown = (f"default {describe(x) if _is_constant(x) else '...'}" for x in defaults)
    return ", ".join([lambda_text(function.__code__, captured, describe), *shown])


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return value is None or isinstance(value, bytes | enum.Enum) or _is_fixed(value)


def _is_fixed(value: Any) -> bool:
    """A captured list or object may change as the program runs, and an array may be in the tree."""
    return isinstance(value, numbers.Number | str | functools.partial) or hasattr(value, "__name__")


def _ingredients(function: Any) -> Iterator[Any]:
    """What distinguishes functions that share a name: closures, and in revision 0 lambdas."""
    if not inspect.isfunction(function):
        return
    steps = dis.get_instructions(function) if function.__name__ == "<lambda>" else ()
    for step, following in itertools.pairwise(steps):
        is_constant = step.opname in ("LOAD_CONST", "LOAD_SMALL_INT")
        # Versions of Python agree on a string that is an index, but not on a dict's keys.
        is_index = following.opname == "BINARY_SUBSCR" or following.argrepr == "[]"
        kinds = numbers.Number | str if is_index else numbers.Number
        if step.opname in _NAMING or (is_constant and isinstance(step.argval, kinds)):
            yield step.argval
        elif step.opname == "BINARY_OP" and step.argrepr != "[]":
            yield step.argrepr
        elif step.opname in _UNARY:
            yield _UNARY[step.opname]
    captured = [
        *(function.__defaults__ or ()),
        *inspect.getclosurevars(function).nonlocals.values(),
    ]
    yield from filter(_is_fixed, captured)
