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
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from vernal.checkpoint.file import checksum
from vernal.core.comparison import has_shape
from vernal.core.placement import to_host
from vernal.core.skeleton import Skeleton
from vernal.core.trees import Path, children

_DEEPEST = 5  # Settings may refer to each other in a circle.
_NAMING = {"LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD", "COMPARE_OP"}
_UNARY = {"UNARY_NEGATIVE": "-", "UNARY_INVERT": "~"}


def name_of(path: Path) -> str:
    """`layers[0].weight`, or `.` for the root."""
    return jax.tree_util.keystr(path).removeprefix(".") or "."


def settings_of(node: Any, path: Path = ()) -> Iterator[tuple[str, str]]:
    """The name and description of each node and each static value, parents first."""
    if isinstance(node, Skeleton):
        yield from settings_of(node.join(itertools.repeat(None)), path)
    elif (below := children(node)) is None or node is None:
        yield name_of(path), "an array" if has_shape(node) else _describe(node)
    else:
        yield name_of(path), _describe_node(node)
        for field in dataclasses.fields(node) if dataclasses.is_dataclass(node) else ():
            key = jax.tree_util.GetAttrKey(field.name)
            if key not in dict(below) and hasattr(node, field.name):
                value = getattr(node, field.name)
                if isinstance(value, Skeleton):
                    yield from settings_of(value, (*path, key))
                else:
                    yield name_of((*path, key)), _describe(value)
        for key, child in below:
            yield from settings_of(child, (*path, key))


def _describe_node(node: Any) -> str:
    if isinstance(node, Mapping):
        return f"a dict with the keys {sorted(map(str, node))}"
    if type(node) in (tuple, list):
        return f"a sequence of {len(node)}"
    if dataclasses.is_dataclass(node) or isinstance(node, tuple):
        return f"a {type(node).__name__}"
    structure: Any = jax.tree.structure(node, is_leaf=lambda child: child is not node)
    return f"a {type(node).__name__} with {_describe(structure.node_data()[1])}"


def _describe(value: Any, depth: int = 0) -> str:
    def listed(*items: Any, **named: Any) -> str:
        labelled = [*(("", item) for item in items), *((f"{k}=", named[k]) for k in sorted(named))]
        return f"({', '.join(label + _describe(item, depth + 1) for label, item in labelled)})"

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
        return listed(*value)
    if isinstance(value, set | frozenset):
        return listed(*sorted(value, key=_describe))
    if isinstance(value, Mapping):
        return listed(**{str(key): item for key, item in value.items()})
    if isinstance(value, functools.partial):
        return _describe(value.func, depth + 1) + listed(*value.args, **value.keywords)
    if inspect.isfunction(value) and "<" in value.__qualname__:
        return value.__name__ + listed(*_ingredients(inspect.unwrap(value)))
    if isinstance(value, np.dtype):
        return value.name
    if isinstance(name := getattr(value, "__name__", None), str):
        return name
    if hasattr(value, "__dict__"):
        is_record = dataclasses.is_dataclass(value)
        own = {k: v for k, v in vars(value).items() if is_record or not k.startswith("_")}
        return type(value).__name__ + listed(**own)
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _ingredients(function: Any) -> Iterator[Any]:
    """What tells apart lambdas, and functions made by others: their names are all the same."""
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
    # A captured list or object may change as the program runs, and an array may be in the tree too.
    kinds = numbers.Number | str | functools.partial
    yield from (item for item in captured if isinstance(item, kinds) or hasattr(item, "__name__"))
