"""The arrays that a `Batched` value holds in ordinary fields, such as the weights of a network.

No declaration gives their ranks, so those are recorded when the value is made. Any axes that they
gain after that are batch axes.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax

from vernal.core.annotations import Size
from vernal.core.module import copy_with
from vernal.core.trees import has_shape

HeldRanks = tuple[tuple[str, tuple[int, ...]], ...]  # For each field, the rank of each array.


def _arrays(field: Any) -> list[Any]:
    return [leaf for leaf in jax.tree.leaves(field) if has_shape(leaf)]


def _ranks(field: Any) -> tuple[int, ...]:
    return tuple(array.ndim for array in _arrays(field))


def recorded_ranks(value: Any, fields: list[str]) -> HeldRanks:
    """The ranks of the arrays in these fields, as they were when each field was set."""
    before = dict(value._held_ranks)
    found = ((name, before.get(name) or _ranks(getattr(value, name))) for name in fields)
    return tuple((name, ranks) for name, ranks in found if ranks)


def forgetting_replaced(value: Any, fields: Mapping[str, Any]) -> Any:
    """A replacement has the batch axes of a field only if it has all the same ranks."""
    kept = tuple(
        (name, ranks)
        for name, ranks in value._held_ranks
        if name not in fields or _ranks(fields[name]) == _ranks(getattr(value, name))
    )
    return value if kept == value._held_ranks else copy_with(value, {"_held_ranks": kept})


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
