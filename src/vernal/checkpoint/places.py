"""The places in a pytree, and the name of each in a file of any revision.

This is the migration layer. An old file is not rewritten: the tree that it is loaded into is
spelled as it would have been then, from the declarations of `core/renames.py`.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
from jax.tree_util import GetAttrKey

from vernal.core import renames
from vernal.core.skeleton import Skeleton
from vernal.core.trees import Path, children


class Place(NamedTuple):
    """A node, a leaf or a static field. `stored` is its path in a file of some revision."""

    path: Path
    stored: Path
    value: Any
    is_node: bool = False
    is_static_field: bool = False


def name_of(path: Path) -> str:
    """`layers[0].weight`, or `.` for the root."""
    return jax.tree_util.keystr(path).removeprefix(".") or "."


def places(node: Any, revision: int, path: Path = (), stored: Path = ()) -> Iterator[Place]:
    """Parents come first. A `Skeleton` stands for the tree that it was made from."""

    def paths_to(key: Any) -> tuple[Path, Path]:
        if not isinstance(key, GetAttrKey):
            return (*path, key), (*stored, key)
        old = renames.field_name_at(revision, type(node), key.name)
        return (*path, key), (*stored, GetAttrKey(old))

    if isinstance(node, Skeleton):
        yield from places(node.join(itertools.repeat(None)), revision, path, stored)
    elif (below := children(node)) is None or node is None:
        yield Place(path, stored, node)
    else:
        yield Place(path, stored, node, is_node=True)
        for field in dataclasses.fields(node) if dataclasses.is_dataclass(node) else ():
            key = GetAttrKey(field.name)
            is_compared = not renames.NOT_COMPARED.items() <= field.metadata.items()
            if key not in dict(below) and hasattr(node, field.name) and is_compared:
                if isinstance(value := getattr(node, field.name), Skeleton):
                    yield from places(value, revision, *paths_to(key))
                else:
                    yield Place(*paths_to(key), value, is_static_field=True)
        for key, child in below:
            yield from places(child, revision, *paths_to(key))


def naming(tree: Any, revision: int) -> Callable[[Path], str]:
    """From a path in this tree to its name in a file of this revision."""
    if revision >= renames.REVISION:
        return name_of
    stored = {name_of(place.path): name_of(place.stored) for place in places(tree, revision)}
    return lambda path: stored.get(name_of(path), name_of(path))
