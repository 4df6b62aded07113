"""`filter_vmap`."""

import inspect
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp

from vernal.core.axes import Mapped, sites
from vernal.core.skeleton import Skeleton, split
from vernal.transforms.wrapper import Wrapper, wrap


def filter_vmap(
    fun: Callable[..., Any] | None = None,
    in_axes: Any = 0,
    out_axes: Any = 0,
    axis_name: Hashable = None,
    axis_size: int | None = None,
    **vmap_options: Any,
) -> Any:
    """`jax.vmap` for any pytrees: arrays are mapped, all other leaves pass through.

    `in_axes` and `out_axes` are prefix trees of integers, None, and functions from a leaf to one
    of those; `in_axes` may also be a dict by argument name. On a distribution an axis counts batch
    axes only. Keyword arguments are mapped over axis 0.

    >>> make = lambda loc: dist.Normal(loc, 1.0).to_event(1)
    >>> d = vn.filter_vmap(make, out_axes=-1)(jnp.zeros((7, 10, 3)))
    >>> d.batch_shape, d.event_shape
    ((10, 7), (3,))
    """
    options = dict(vmap_options, axis_name=axis_name)
    return wrap(_Vmap, fun, in_axes, out_axes, axis_size, options)


class _Vmap(Wrapper):
    in_axes: Any
    out_axes: Any
    axis_size: int | None
    options: dict[str, Any]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        by_position = Mapped(args, self._positional_axes(len(args)), "args")
        by_name = Mapped(kwargs, 0, "kwargs")
        by_position.sizes |= by_name.sizes
        size = by_position.size("filter_vmap", "axis_size", self.axis_size)
        layouts: list[tuple[Skeleton, list[int | None]]] = []

        def on_arrays(positional: list[Any], named: list[Any]) -> tuple[list[Any], list[Any]]:
            result = self.function(*by_position.join(positional), **by_name.join(named))
            outputs = sites(result, self.out_axes, "result", adding=True)
            layouts.append((split(result)[1], [site.axis for site in outputs]))
            return (
                [site.array for site in outputs if site.axis is not None],
                [site.array for site in outputs if site.axis is None],
            )

        stacked, shared = jax.vmap(
            on_arrays,
            in_axes=(by_position.axes, 0),
            out_axes=(0, None),
            axis_size=size,
            **self.options,
        )(by_position.arrays, by_name.arrays)
        skeleton, axes = layouts[-1]
        stacked, shared = iter(stacked), iter(shared)
        return skeleton.join(
            next(shared) if axis is None else jnp.moveaxis(next(stacked), 0, axis) for axis in axes
        )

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
