"""Between a list of pytrees and one pytree with an extra axis."""

from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp

from vernal.core.agreement import common_shapes, first_difference
from vernal.core.axes import Mapped, sites
from vernal.core.batched import broadcast_like
from vernal.core.module import numbers_to_arrays
from vernal.core.skeleton import split


def stack(trees: Iterable[Any], axis: int = 0) -> Any:
    """Stack the arrays of like pytrees along a new axis; on a distribution it is a batch axis.

    >>> vn.stack([dist.Normal(jnp.zeros(3), 1.0), dist.Normal(0.0, jnp.ones(3))]).batch_shape
    (2, 3)
    """
    trees = [numbers_to_arrays(tree) for tree in trees]
    if not trees:
        raise ValueError("stack got no trees. Give it at least one.")
    for index, tree in enumerate(trees[1:], start=1):
        if difference := first_difference(trees[0], tree):
            raise ValueError(
                f"Cannot stack: {difference.explain('tree', 'in item 0', f'in item {index}')}. "
                "Items may differ only in the contents of their arrays."
            )
    shapes = common_shapes(*trees)
    columns = zip(*(split(jax.tree.map(broadcast_like, t, shapes))[0] for t in trees), strict=True)
    axes = [site.axis or 0 for site in sites(trees[0], axis, "tree", adding=True)]
    return split(trees[0])[1].join(map(jnp.stack, columns, axes))


def unstack(tree: Any, axis: int = 0) -> list[Any]:
    """Undo `stack`: one pytree for each position along an axis."""
    mapped = Mapped(tree, axis, "tree")
    if not mapped.sizes:
        raise ValueError("unstack found no array in the tree. Give it the result of stack.")
    size = mapped.size("unstack", "length", None)
    leading = list(map(jnp.moveaxis, mapped.arrays, mapped.axes, [0] * len(mapped.axes)))
    return [mapped.join(array[index] for array in leading) for index in range(size)]
