"""Between a list of pytrees and one pytree with an extra axis."""

from collections.abc import Iterable

import jax.numpy as jnp
from jaxtyping import PyTree

from vernal.core.axes import MappedArrays, sites
from vernal.core.comparison import common_shapes, conform, first_difference
from vernal.core.module import numbers_to_arrays
from vernal.core.skeleton import split


def stack(trees: Iterable[PyTree], axis: int = 0) -> PyTree:
    """Combine several pytrees into one, by stacking their arrays along a new axis.

    Args:
        trees: Pytrees that differ only in the values in their arrays.
        axis: The position of the new axis. For a distribution it counts batch axes only.

    >>> vn.stack([dist.Normal(jnp.zeros(3), 1.0), dist.Normal(0.0, jnp.ones(3))]).batch_shape
    (2, 3)
    """
    trees = [numbers_to_arrays(tree) for tree in trees]
    if not trees:
        raise ValueError("stack got no trees. Give it at least one.")
    shapes = trees[0]
    for index, tree in enumerate(trees):
        if difference := first_difference(shapes, tree):
            raise ValueError(
                f"Cannot stack: {difference.explain('tree', 'in item 0', f'in item {index}')}. "
                "Items may differ only in the contents of their arrays."
            )
        shapes = common_shapes(shapes, tree)
    columns = zip(*(conform(tree, shapes) for tree in trees), strict=True)
    axes = [site.axis or 0 for site in sites(trees[0], axis, "tree", adding=True)]
    return split(trees[0])[1].join(map(jnp.stack, columns, axes))


def unstack(tree: PyTree, axis: int = 0) -> list[PyTree]:
    """Split a pytree into a list with one pytree for each index of an axis. It inverts `stack`.

    Args:
        tree: A pytree whose arrays all have the same length along `axis`.
        axis: The axis to split along. For a distribution it counts batch axes only.

    >>> [float(d.loc) for d in vn.unstack(dist.Normal([1, 2], 1))]
    [1.0, 2.0]
    """
    mapped = MappedArrays(tree, axis, "tree")
    size = mapped.size("unstack")
    leading = list(map(jnp.moveaxis, mapped.arrays, mapped.axes, [0] * len(mapped.axes)))
    return [mapped.join(array[index] for array in leading) for index in range(size)]
