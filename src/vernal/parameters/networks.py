"""Calling the hooks of a distribution or bijector that holds a network, or other arrays."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import vmap

from vernal.constraints import Constraint
from vernal.core.batched import Batched, Shape, broadcast_shapes, padded_to
from vernal.core.held import held_batch_shapes, map_held
from vernal.core.module import copy_with
from vernal.core.partition import Node, walk
from vernal.core.skeleton import Packed, split
from vernal.core.trees import has_shape


def network_arrays(value: Any) -> list[Node]:
    """The arrays in a value's ordinary fields that belong to a module, such as a layer."""
    held = dict(value._held_ranks)
    return [node for node in _in_networks(value) if node.path[0].name in held] if held else []


def has_network(field: Any) -> bool:
    """Whether there is a module with arrays in it, or a value that holds some, at any depth."""
    holders = (node for node in walk(field) if isinstance(node.value, Batched))
    return any(_in_networks(field)) or any(node.value._held_ranks for node in holders)


def _in_networks(tree: Any) -> Iterator[Node]:
    modules: dict[Any, Any] = {}
    for node in walk(tree):
        module = modules.get(node.path[:-1])
        modules[node.path] = node.value if isinstance(node.value, eqx.Module) else module
        if has_shape(node.value) and not isinstance(module, Batched | Constraint | None):
            yield node


def mapped_axes(value: Any, shape: Shape) -> list[int]:
    """The axes of `shape`, which ends with the batch axes, that a hook of `value` does not see.

    A network takes one event. Plain arrays are seen as they were given, and hooks broadcast.
    """
    if network_arrays(value) and not value._takes_batches:
        return list(range(len(shape)))
    held = broadcast_shapes(*(own for _, own in held_batch_shapes(value)))
    return [len(shape) - len(held) + axis for axis, size in enumerate(held) if size != 1]


def over_batch(
    value: Any,
    hook: str | Callable[..., Any],
    arguments: Sequence[tuple[Any, int]],
    result_ranks: int | tuple[int, ...],
) -> Any:
    """Call a method, or `hook(element, *arguments)`, for each element along the `mapped_axes`.

    Each argument comes with the rank of one of its values, and so does each result. An array of
    size 1 along an axis is not copied.
    """
    function = getattr(type(value), hook) if isinstance(hook, str) else hook
    given = [(jnp.asarray(x), rank) for x, rank in arguments]
    batch_shape = value.batch_shape
    shape = broadcast_shapes(batch_shape, *(x.shape[: x.ndim - rank] for x, rank in given))
    axes = mapped_axes(value, shape)
    own, skeleton = split(padded_to(value, len(shape)))
    padding = sum(axis not in axes for axis in range(len(shape) - len(batch_shape)))

    def call(arrays: list[Any]) -> Packed:
        element = skeleton.join(a.reshape(a.shape[padding:]) for a in arrays[: len(own)])
        element = copy_with(map_held(element, jnp.reshape), {"_held_ranks": ()})
        result, unmapped = function(element, *arrays[len(own) :]), len(shape) - len(axes)
        if not axes and not network_arrays(value):
            return Packed(result)  # Plain arrays may broadcast against x in any way.
        if isinstance(result_ranks, int):
            return Packed(_padded(result, unmapped + result_ranks))
        pairs = zip(result, result_ranks, strict=True)
        return Packed(tuple(_padded(part, unmapped + rank) for part, rank in pairs))

    padded = [_padded(x, len(shape) + rank) for x, rank in given]
    return _mapped(call, own + padded, axes).unpack()


def _padded(result: Any, rank: int) -> Any:
    if isinstance(result, Batched):
        return padded_to(result, rank)
    if result is None:
        return None
    result = jnp.asarray(result)
    if result.ndim > rank:
        raise ValueError(
            f"A hook returned shape {result.shape} where {rank} axes were expected. If its class "
            "holds a module, a hook sees one event at a time. Return the result for that one "
            "event, with a scalar log-determinant."
        )
    return jnp.expand_dims(result, range(rank - result.ndim))


def _mapped(call: Callable[[list[Any]], Packed], arrays: list[Any], axes: list[int]) -> Packed:
    if not axes:
        return call(arrays)
    *others, axis = axes
    places = [None if array.shape[axis] == 1 else axis for array in arrays]
    arrays = [a.squeeze(axis) if p is None else a for a, p in zip(arrays, places, strict=True)]
    if axis not in places:
        return jax.tree.map(lambda a: jnp.expand_dims(a, axis), _mapped(call, arrays, others))
    return vmap(lambda arrays: _mapped(call, arrays, others), (places,), axis)(arrays)
