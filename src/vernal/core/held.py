"""The arrays that a `Batched` value holds in ordinary fields, such as the weights of a network.

No declaration gives their ranks, so those are recorded when the value is made. Any axes that they
gain after that are batch axes.
"""

from collections.abc import Callable, Iterator
from typing import Any

import jax

from vernal.core.annotations import Size
from vernal.core.module import copy_with
from vernal.core.trees import has_shape

HeldRanks = tuple[tuple[str, tuple[int, ...]], ...]  # For each field, the rank of each array.


def _arrays(field: Any) -> list[Any]:
    return [leaf for leaf in jax.tree.leaves(field) if has_shape(leaf)]


def recorded_ranks(value: Any, fields: list[str]) -> HeldRanks:
    """The ranks of the arrays in these fields. A replacement keeps them if it only has a batch."""
    before, found = dict(value._held_ranks), []
    for name in fields:
        ranks = tuple(array.ndim for array in _arrays(getattr(value, name)))
        old = before.get(name, ())
        added = {new - own for new, own in zip(ranks, old, strict=False)}
        is_same_kind = len(old) == len(ranks) and len(added) == 1 and min(added) >= 0
        if ranks:
            found.append((name, old if is_same_kind else ranks))
    return tuple(found)


def holds_all_arrays(value: Any) -> bool:
    """False for one half of a partition."""
    return all(len(_arrays(getattr(value, name))) == len(own) for name, own in value._held_ranks)


def held_batch_shapes(value: Any) -> Iterator[tuple[str, tuple[Size, ...]]]:
    """The name and the batch axes of each held array."""
    for name, ranks in value._held_ranks:
        leaves = jax.tree.leaves_with_path(getattr(value, name))
        arrays = [(path, leaf) for path, leaf in leaves if has_shape(leaf)]
        if len(arrays) != len(ranks) or any(
            array.ndim < rank for (_, array), rank in zip(arrays, ranks, strict=True)
        ):
            raise TypeError(
                f"{type(value).__name__}.{name} no longer has the arrays that it was made with. "
                "Set fields with replace(), rejoin partitions before use, and map over batch axes "
                "only."
            )
        for (path, array), rank in zip(arrays, ranks, strict=True):
            yield name + jax.tree_util.keystr(path), array.shape[: array.ndim - rank]


def map_held(value: Any, function: Callable[[Any, tuple[Size, ...]], Any]) -> Any:
    """A copy with `function(array, own_shape)` in place of each held array."""

    def mapped(field: Any, ranks: Iterator[int]) -> Any:
        return jax.tree.map(
            lambda x: function(x, x.shape[x.ndim - next(ranks) :]) if has_shape(x) else x, field
        )

    fields = {name: mapped(getattr(value, name), iter(ranks)) for name, ranks in value._held_ranks}
    return copy_with(value, fields) if fields else value
