"""`filter_vmap`."""

import bisect
import inspect
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp
from jax import eval_shape, vmap
from jaxtyping import PyTree

from vernal import lax
from vernal.core.annotations import Count
from vernal.core.axes import MappedArrays, Site, sites
from vernal.core.calling import given_one_key
from vernal.core.compact import unmapped_held
from vernal.core.explicit_axes import split_alike
from vernal.core.scopes import find_override
from vernal.core.skeleton import Skeleton, split
from vernal.core.trees import is_none
from vernal.transforms.transformed_function import TransformedFunction, changed_options, wrap


def filter_vmap(
    fun: Callable[..., Any] | None = None,
    in_axes: PyTree = 0,
    out_axes: PyTree = 0,
    axis_name: Hashable = None,
    axis_size: Count | None = None,
    **vmap_options: object,
) -> Callable[..., PyTree]:
    """Vectorise a function over an axis, like `jax.vmap`, for any pytrees.

    Arrays are mapped, and all other leaves pass through unchanged. For a distribution, an axis
    counts batch axes only. Keyword arguments are mapped over axis 0. When a mapped module is a
    layer in one of Vernal's containers, each slice gets its own key.

    Args:
        fun: The function or module to vectorise. If it is omitted, a decorator is returned.
        in_axes: The axes to map over, as a pytree prefix of the positional arguments. Each entry is
            an integer, None, or a function that takes a leaf and returns one of those. It may also
            be a dict from argument names to such prefixes.
        out_axes: The position of the mapped axis in the result, as a pytree prefix with the same
            kinds of entries.
        axis_name: A name for the mapped axis, for collectives such as `jax.lax.pmean`.
        axis_size: The length of the mapped axis. It is needed only if no argument is mapped.
        **vmap_options: Further options for `jax.vmap`.

    >>> make = lambda loc: dist.Normal(loc, 1.0).to_event(1)
    >>> d = vn.filter_vmap(make, out_axes=-1)(jnp.zeros((7, 10, 3)))
    >>> d.batch_shape, d.event_shape
    ((10, 7), (3,))
    """
    options = changed_options(axis_name=(axis_name, None)) | vmap_options
    return wrap(_Vmap, fun, in_axes, out_axes, axis_size, options)


class MappedResultError(ValueError):
    """A result varies along the mapped axis, but its `out_axes` is None."""

    def __init__(self, function: Any, path: str) -> None:
        super().__init__(
            f"filter_vmap: out_axes is None for {path}, but it differs along the mapped axis. "
            "Give it an axis, or reduce it with a collective such as jax.lax.pmean."
        )
        self.function, self.path = function, path


class _Vmap(TransformedFunction):
    in_axes: Any
    out_axes: Any
    axis_size: Any
    options: dict[str, Any]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        by_position = MappedArrays(args, self._positional_axes(len(args)), "args")
        by_name = MappedArrays(kwargs, 0, "kwargs")
        by_position.sizes |= by_name.sizes
        size = by_position.size("filter_vmap", "axis_size", self.axis_size)
        arrays, axes = by_position.arrays + by_name.arrays, by_position.axes + by_name.axes
        arrays = split_alike(arrays, axes)
        options = self.options | changed_options(
            in_axes=(tuple(axes) if any(axes) else 0, 0), axis_size=(None if arrays else size, None)
        )
        layouts: list[tuple[Skeleton, list[Site]]] = []

        def on_arrays(*arrays: Any) -> tuple[list[Any], list[Any]]:
            supply = iter(arrays)
            result = self.function(*by_position.join(supply), **by_name.join(supply))
            outputs = sites(result, self.out_axes, "result", adding=True)
            if can_compact:
                flags = unmapped_held(result, outputs, arrays[0])
                outputs = [
                    _shared(s) if flag else s for s, flag in zip(outputs, flags, strict=True)
                ]
            layouts.append(
                (split(result)[1], [site._replace(array=None, owner=None) for site in outputs])
            )
            return (
                [site.array for site in outputs if site.axis is not None],
                [site.array for site in outputs if site.axis is None],
            )

        # A replacement may be a Python loop, in which nothing shows what is mapped.
        can_compact = bool(arrays) and not find_override("vmap")
        may_share = can_compact or any(
            x is None or callable(x) for x in jax.tree.leaves(self.out_axes, is_none)
        )
        out_axes = changed_options(out_axes=((0, None) if may_share else 0, 0))
        try:
            stacked, shared = lax.vmap(on_arrays, **options, **out_axes)(*arrays)
        except ValueError:
            if layouts and (path := _mapped_result(on_arrays, options, arrays, layouts[-1][1])):
                raise MappedResultError(self.function, path) from None
            raise
        skeleton, outputs = layouts[-1]
        stacked, shared = iter(stacked), iter(shared)
        return skeleton.join(
            next(shared) if site.axis is None else jnp.moveaxis(next(stacked), 0, site.axis)
            for site in outputs
        )

    def _call_with_one_key(self, /, *args: Any, key: Any, **kwargs: Any) -> Any:
        in_axes = self._positional_axes(len(args))
        size = MappedArrays(args, in_axes, "args").size("filter_vmap", "axis_size", self.axis_size)
        each = _Vmap(given_one_key(self.function), in_axes, self.out_axes, size, self.options)
        return each(*args, key=jax.random.split(key, size), **kwargs)

    def _positional_axes(self, count: int) -> Any:
        if isinstance(self.in_axes, list):
            return tuple(self.in_axes)
        if not isinstance(self.in_axes, dict):
            return self.in_axes
        names = list(inspect.signature(self.function).parameters)[:count]
        if unknown := [name for name in self.in_axes if name not in names]:
            raise ValueError(
                f"in_axes names {unknown}, but the arguments passed by position are {names}. "
                "Pass every argument that in_axes names by position."
            )
        return (*(self.in_axes.get(name, 0) for name in names), *[0] * (count - len(names)))


def _shared(site: Site) -> Site:
    return site._replace(array=jnp.expand_dims(site.array, site.axis or 0), axis=None)


def _mapped_result(
    on_arrays: Callable[..., Any], options: dict[str, Any], arrays: list[Any], outputs: list[Site]
) -> str | None:
    """The path of the first result that is mapped but has no axis; JAX's error does not say."""
    names = [site.name for site in outputs if site.axis is None]

    def is_any_mapped(count: int) -> bool:
        first = vmap(lambda *arrays: on_arrays(*arrays)[1][:count], out_axes=None, **options)
        try:
            eval_shape(first, *arrays)
        except ValueError:
            return True
        return False

    count = bisect.bisect_left(range(len(names) + 1), True, key=is_any_mapped)
    return names[count - 1] if 0 < count <= len(names) else None
