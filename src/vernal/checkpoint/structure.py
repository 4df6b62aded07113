"""A tree's structure as JSON, from which `load` builds it again with no `like`.

None, booleans, integers and text stand for themselves. All else is a list that starts with a tag.
Building runs no constructor, and does not call or import anything that the file names.
"""

import collections
import dataclasses
import enum
import functools
import itertools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from vernal.checkpoint.catalog import Catalog, name_in_file
from vernal.checkpoint.file import DEEPEST, dtype_named
from vernal.core.comparison import is_weak
from vernal.core.renames import field_name_at
from vernal.core.skeleton import Skeleton, split

_SEQUENCES = {"tuple": tuple, "list": list, "frozenset": frozenset}
_MAPPINGS = {"dict": dict, "ordered_dict": collections.OrderedDict}
_TAGS = {kind: tag for tag, kind in (_SEQUENCES | _MAPPINGS).items()}
_SLOT = object()  # Where a `Skeleton` had an array.


class UnknownError(ValueError):
    """An undamaged file that holds something outside the catalogue."""


def structure_of(tree: Any, arrays: dict[str, Any]) -> Any:
    """`arrays` are the tree's, by name. What cannot be described is marked, and `load` says so."""
    names = collections.defaultdict(list)
    for name, array in reversed(arrays.items()):
        names[id(array)].append(name)

    def describe(value: Any, depth: int) -> Any:
        def each(items: Any) -> list[Any]:
            return [describe(item, depth + 1) for item in items]

        def named(fields: dict[str, Any]) -> dict[str, Any]:
            return dict(zip(fields, each(fields.values()), strict=True))

        if depth >= DEEPEST:
            return ["unknown", f"more than {DEEPEST} levels of nesting"]
        if eqx.is_array(value) and names[id(value)]:
            return ["array", names[id(value)].pop(), _holder(value)]
        if (literal := _literal(value)) is not NotImplemented:
            return literal
        kind = name_in_file(type(value))
        if (tag := _TAGS.get(type(value))) is not None:
            parts = itertools.chain(*value.items()) if tag in _MAPPINGS else value
            return [tag, *each(parts)]
        if isinstance(value, Skeleton):
            return ["skeleton", *each([value.join(itertools.repeat(_SLOT))])]
        if type(value) is functools.partial:
            return ["partial", *each([value.func, value.args, value.keywords])]
        if isinstance(value, enum.Enum):
            return ["enum", kind, value.name]
        if callable(value) and (name := name_in_file(value)) and "." in name:
            return ["entry", name]
        if isinstance(value, tuple) and (members := getattr(value, "_fields", None)) is not None:
            return ["record", kind, named(dict(zip(members, value, strict=True)))]
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = (f.name for f in dataclasses.fields(value) if hasattr(value, f.name))
            return ["record", kind, named({name: getattr(value, name) for name in fields})]
        if callable(value) and (name := name_in_file(value)):
            return ["entry", name]
        return ["unknown", "a lambda" if callable(value) else f"a {type(value).__name__}"]

    return describe(tree, 0)


def _holder(array: Any) -> str:
    if isinstance(array, jax.Array):
        return "weak" if is_weak(array) else "jax"
    return "numpy" if isinstance(array, np.ndarray) else "scalar"


def _literal(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) in (float, complex):
        return [type(value).__name__, repr(value)]
    is_numpy_type = isinstance(value, type) and issubclass(value, np.number | np.bool_)
    if is_numpy_type or isinstance(value, np.dtype | type(jnp.float32)):
        return ["dtype", jnp.dtype(value).name]
    return ["slot"] if value is _SLOT else NotImplemented


@dataclasses.dataclass
class Builder:
    """`array(name, holder)` gives each array. A malformed description raises a built-in error."""

    catalog: Catalog
    array: Callable[[str, str], Any]

    def build(self, node: Any, depth: int = 0) -> Any:
        if depth > DEEPEST:
            raise ValueError(f"it nests more than {DEEPEST} levels deep")
        if node is None or type(node) in (bool, int, str):
            return node

        def each(items: Any) -> list[Any]:
            return [self.build(item, depth + 1) for item in items]

        match node:
            case ["array", str(name), str(holder)]:
                return self.array(name, holder)
            case ["float", str(text)]:
                return float(text)
            case ["complex", str(text)]:
                return complex(text)
            case ["dtype", str(name)]:
                return dtype_named(name)
            case ["slot"]:
                return _SLOT
            case ["entry", str(name)]:
                return self._entry(name)
            case ["enum", str(kind), str(name)]:
                return self._entry(kind).__members__[name]
            case ["record", str(kind), dict(fields)]:
                cls = self._entry(kind)
                return self._record(cls, dict(zip(fields, each(fields.values()), strict=True)))
            case ["skeleton", tree]:
                return split(each([tree])[0], lambda leaf: leaf is _SLOT)[1]
            case ["partial", *parts]:
                function, args, keywords = each(parts)
                return functools.partial(function, *args, **keywords)
            case [str(tag), *items] if tag in _SEQUENCES:
                return _SEQUENCES[tag](each(items))
            case [str(tag), *items] if tag in _MAPPINGS:
                return _MAPPINGS[tag](zip(each(items[::2]), each(items[1::2]), strict=True))
            case ["unknown", str(what)]:
                raise UnknownError(
                    f"holds {what}, which a file cannot describe. Pass a tree with the same "
                    "structure, as in load(path, like)."
                )
        raise ValueError(f"it has the entry {str(node)[:60]}")

    def _entry(self, name: str) -> Any:
        if (found := self.catalog.get(name)) is not None:
            return found
        fix = f"If it is your own, pass classes=[{name}]." if name.isidentifier() else ""
        raise UnknownError(
            f"names {name[:80]!r}, which is not among Vernal's and Equinox's classes and JAX's "
            f"activations. {fix or 'If a newer Vernal saved it, upgrade.'}"
        )

    def _record(self, cls: Any, stored: dict[str, Any]) -> Any:
        if isinstance(cls, type) and issubclass(cls, tuple):
            return cls(**stored)
        if not (isinstance(cls, type) and dataclasses.is_dataclass(cls)):
            raise TypeError(f"{cls.__name__} is not a module")
        record = object.__new__(cls)
        for field in dataclasses.fields(cls):
            name = field_name_at(self.catalog.revision, cls, field.name)
            value = stored.pop(name, field.default)
            if value is dataclasses.MISSING:
                raise _other_fields(cls, f"without its field {name}")
            object.__setattr__(record, field.name, value)
        if stored:
            raise _other_fields(cls, f"with a field {next(iter(stored))[:80]} that it now lacks")
        return record


def _other_fields(cls: type, fault: str) -> UnknownError:
    return UnknownError(
        f"holds a {cls.__name__} {fault}. Use the version of that class which saved it, or pass "
        "a tree with the same structure, as in load(path, like)."
    )
