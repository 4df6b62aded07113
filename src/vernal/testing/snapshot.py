"""Recording all that can be reached from a Python object, to see later what has changed."""

import collections
import contextlib
import dataclasses
import functools
import hashlib
import itertools
import numbers
import operator
import random
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from vernal.core.placement import is_key
from vernal.core.trees import children, is_traced

Snapshot = dict[str, Any]
Named = Iterator[tuple[str, Any]]

TRACER = object()

# Their caches and counters change at every call, and are not the user's state.
_LIBRARIES = sys.stdlib_module_names.union(
    ("beartype", "equinox", "jax", "jaxlib", "jaxtyping", "numpy", "optax", "pandas", "vernal")
) - {"__main__", "test"}


def snapshot(roots: Mapping[str, Any]) -> Snapshot:
    """A comparable summary of each value that the roots lead to, by its shortest Python path.

    The way leads through containers, attributes, and what a function closes over or names.
    """
    found: Snapshot = {}
    visited: dict[int, Any] = {}  # Holding each value keeps its id from being used again.
    queue = collections.deque(roots.items())
    while queue:
        path, value = queue.popleft()
        while path in found:  # Two functions may each have a variable of one name.
            path += "'"
        found[path] = _summary(value)
        if id(value) not in visited:
            visited[id(value)] = value
            queue.extend((path + step, part) for step, part in _parts(value))
            if isinstance(value, types.FunctionType) and _is_users(value):
                queue.extend(_variables(value))
    return found


def changes(before: Snapshot, after: Snapshot) -> list[str]:
    """The outermost paths at which two snapshots differ."""
    changed = [path for path in after | before if before.get(path) != after.get(path)]
    outermost: list[str] = []
    for path in sorted(changed):
        if not (outermost and path.startswith((outermost[-1] + ".", outermost[-1] + "["))):
            outermost.append(path)
    return outermost


def _summary(value: Any) -> Any:
    if is_traced(value):
        return TRACER
    if isinstance(value, jax.Ref):
        return _summary(value[...])
    if isinstance(value, jax.Array) and value.is_deleted():
        return "deleted"
    if isinstance(value, jax.Array) and is_key(value):
        return _summary(jax.random.key_data(value))
    if hasattr(type(value), "__array__") and not isinstance(value, type):
        array = np.asarray(value)
        content = repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
        return array.shape, array.dtype, hashlib.sha256(content).digest()
    if isinstance(value, numbers.Number | str | bytes | bytearray | itertools.count | set):
        return repr(value)
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state)
    if isinstance(value, np.random.RandomState):
        return [_summary(part) for part in value.get_state()]
    if type(value) is random.Random:
        return value.getstate()
    if isinstance(value, Iterator):
        return type(value), operator.length_hint(value)
    if isinstance(value, dict | list | collections.deque):
        return type(value), len(value)
    return type(value)


def _parts(value: Any) -> Named:
    if isinstance(value, dict):
        yield from ((f"[{key!r}]", part) for key, part in value.items())
    elif isinstance(value, list | tuple | collections.deque):
        yield from ((f"[{index}]", part) for index, part in enumerate(value))
    elif isinstance(value, types.MethodType):
        yield from ((".__self__", value.__self__), (".__func__", value.__func__))
    elif isinstance(value, functools.partial):
        yield from ((f".{name}", getattr(value, name)) for name in ("func", "args", "keywords"))
    elif isinstance(value, type | types.FunctionType) and _is_users(value):
        yield from _attributes(value)
    elif _is_users(type(value)) or _is_record(value):
        yield from _attributes(value)
        yield ".__class__", type(value)
    elif callable(value) and hasattr(value, "__wrapped__"):
        yield ".__wrapped__", getattr(value, "__wrapped__")  # noqa: B009
    elif hasattr(value, "tree_flatten"):
        yield from ((str(key), child) for key, child in children(value) or ())


def _attributes(value: Any) -> Named:
    slots = getattr(value, "__slots__", ()) if not isinstance(value, type) else ()
    own = {name: getattr(value, name, None) for name in slots} | dict(
        getattr(value, "__dict__", {})
    )
    for name, part in own.items():
        if not name.startswith("__") or name in ("__call__", "__wrapped__"):
            yield f".{name}", part


def _variables(function: types.FunctionType) -> Named:
    """What a function can see besides its arguments: enclosing variables, globals and defaults."""
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The variable is not yet assigned.
            yield name, cell.cell_contents
    names = list(dict.fromkeys(_names(code)))
    for name in filter(function.__globals__.__contains__, names):
        yield name, (value := function.__globals__[name])
        if isinstance(value, types.ModuleType) and _is_outside_libraries(value.__name__):
            yield from ((f"{name}.{n}", vars(value)[n]) for n in names if n in vars(value))
    positional = reversed(code.co_varnames[: code.co_argcount])
    defaults = dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
    for name, default in (defaults | (function.__kwdefaults__ or {})).items():
        yield f"the default of {name}", default


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _is_users(definition: Any) -> bool:
    """Whether a class or function was written outside the standard library and `_LIBRARIES`."""
    is_function = isinstance(definition, types.FunctionType)
    # A wrapper copies `__module__` from what it wraps, but has globals of its own.
    module = definition.__globals__.get("__name__") if is_function else definition.__module__
    return _is_outside_libraries(module)


def _is_outside_libraries(module: Any) -> bool:
    return str(module).partition(".")[0] not in _LIBRARIES


def _is_record(value: Any) -> bool:
    is_dataclass = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return is_dataclass or isinstance(value, types.SimpleNamespace)
