"""Splitting a model by what its leaves are for."""

import enum
from collections.abc import Iterator
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import PyTree

from vernal.core.module import Marker, field_markers
from vernal.core.trees import Path, children


class Role(enum.Enum):
    PARAM = enum.auto()
    STATE = enum.auto()  # In a state field, or an unmarked array that has no gradient.
    FROZEN = enum.auto()
    STATIC = enum.auto()


class Node(NamedTuple):
    path: Path
    value: Any
    marker: Marker | None  # Inherited from the fields above; frozen overrules state.
    is_leaf: bool


def walk(tree: Any, path: Path = (), marker: Marker | None = None) -> Iterator[Node]:
    """Visit every node, parents first and leaves in the order of `jax.tree.leaves`."""
    pairs = children(tree)
    yield Node(path, tree, marker, pairs is None)
    own = {} if marker is Marker.FROZEN else field_markers(tree)
    for key, child in pairs or ():
        yield from walk(child, (*path, key), own.get(getattr(key, "name", ""), marker))


def role(leaf: Node) -> Role:
    if not eqx.is_array(leaf.value):
        return Role.STATIC
    if leaf.marker is Marker.FROZEN:
        return Role.FROZEN
    is_trainable = leaf.marker is None and jnp.issubdtype(leaf.value.dtype, jnp.inexact)
    return Role.PARAM if is_trainable else Role.STATE


def leaves(tree: Any) -> list[Node]:
    return [node for node in walk(tree) if node.is_leaf]


def select(tree: Any, *groups: set[Role]) -> tuple[Any, ...]:
    """For each group of roles, a copy of `tree` with None in place of all other leaves."""
    treedef = jax.tree.structure(tree)
    tagged = [(leaf.value, role(leaf)) for leaf in leaves(tree)]
    return tuple(
        treedef.unflatten(value if tag in group else None for value, tag in tagged)
        for group in groups
    )


def partition(model: PyTree) -> tuple[PyTree, PyTree, PyTree]:
    """Split a model into `(params, state, static)`.

    `params` holds the trainable floating-point arrays. `state` holds all other arrays: those in
    state fields and frozen fields, integers and keys. `static` holds the leaves that are not
    arrays. Each part has the structure of the model, with None in place of the other parts' leaves.

    Args:
        model: A module, or any other pytree.

    >>> params, state, static = vn.partition(nn.BatchNorm(3))
    >>> params.weight.shape, params.running_mean, state.running_mean.shape
    ((3,), None, (3,))
    """
    params, state, static = select(model, {Role.PARAM}, {Role.STATE, Role.FROZEN}, {Role.STATIC})
    return params, state, static


def combine(*parts: PyTree) -> PyTree:
    """Merge the parts that `partition` returns into one model.

    Args:
        *parts: Pytrees with the same structure. Each leaf is taken from the first part in which it
            is not None.

    >>> vn.combine([1, None], [None, "a"])
    [1, 'a']
    """
    return eqx.combine(*parts)


def updatable_state(tree: Any) -> Any:
    """The arrays that a call may change, with None in place of all other leaves."""
    return select(tree, {Role.STATE})[0]


def is_stateful(tree: Any) -> bool:
    """Whether there is a state field at any depth, frozen ones included."""
    return any(Marker.STATE in field_markers(node.value).values() for node in walk(tree))


def state_fields(tree: Any) -> dict[Path, Any]:
    """The outermost state fields that hold arrays and are not frozen."""
    found: dict[Path, Any] = {}
    for node in walk(tree):
        is_inner = any(node.path[: len(path)] == path for path in found)
        if node.marker is Marker.STATE and not is_inner:
            found[node.path] = node.value
    return {
        path: value
        for path, value in found.items()
        if any(role(leaf) in (Role.PARAM, Role.STATE) for leaf in leaves(value))
    }
