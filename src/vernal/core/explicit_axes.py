"""Arrays that are split over the explicit axes of a mesh, which `jax.make_mesh` gives by default.

There JAX rejects an operation whose result has no obvious layout, such as a sort or a gather.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax import eval_shape
from jax.sharding import NamedSharding, PartitionSpec, auto_axes, reshard

from vernal.core.skeleton import Packed
from vernal.core.trees import is_traced


def explicit_mesh(arrays: Sequence[Any]) -> Any:
    """The mesh of the first array that lies on one with explicit axes, or None."""
    meshes = (_layout(array).mesh for array in arrays if isinstance(array, jax.Array))
    return next((mesh for mesh in meshes if mesh.explicit_axes), None)


def _layout(array: Any) -> Any:
    has_mesh = not is_traced(array) and isinstance(array.sharding, NamedSharding)
    return array.sharding if has_mesh else jax.typeof(array).sharding


def _names(array: Any) -> tuple[Any, ...]:
    """For each axis of an array, the explicit axes that it is split over, or None."""
    return tuple(jax.typeof(array).sharding.spec)


def with_automatic_layout(function: Callable[..., Any], *args: Any, new_axes: int = 0) -> Any:
    """Call a function with the layout of its steps left to the compiler.

    A result is split as the arguments are, along its first axis of the same size that is not
    among the `new_axes` in front.
    """
    given = Packed(args)
    if (mesh := explicit_mesh(given.arrays)) is None:
        return function(*args)
    split_axes = {
        name: size
        for array in given.arrays
        for size, name in zip(array.shape, _names(array), strict=False)
        if name
    }

    def layout(result: Any) -> NamedSharding:
        spec: list[Any] = [None] * result.ndim
        for name, size in split_axes.items():
            places = (i for i, n in enumerate(result.shape) if n == size and not spec[i])
            if (place := next((i for i in places if i >= new_axes), None)) is not None:
                spec[place] = name
        return NamedSharding(mesh, PartitionSpec(*spec))

    @jax.jit  # So that it is traced once for both calls.
    def on_packed(packed: Packed) -> Packed:
        return Packed(function(*packed.unpack()))

    def call(layouts: Any) -> Any:
        return auto_axes(on_packed, axes=mesh.explicit_axes, out_sharding=layouts)(given)

    shapes = eval_shape(lambda: call(NamedSharding(mesh, PartitionSpec())))
    return call(jax.tree.map(layout, shapes)).unpack()


def split_alike(arrays: list[Any], axes: list[int]) -> list[Any]:
    """If one array is split along its mapped axis, split those too that are not, as `vmap` asks."""
    if (mesh := explicit_mesh(arrays)) is None:
        return arrays
    specs = [list(_names(array)) for array in arrays]
    name = next((spec[axis] for spec, axis in zip(specs, axes, strict=True) if spec[axis]), None)

    def follow(array: Any, spec: list[Any], axis: int) -> Any:
        if name is None or spec[axis]:
            return array
        spec[axis] = name
        return reshard(array, NamedSharding(mesh, PartitionSpec(*spec)))

    return list(map(follow, arrays, specs, axes))
