"""Calling a distribution's costly kernels in chunks of fixed sizes, outside a trace."""

import functools
import os
from collections.abc import Callable
from typing import Any

import jax

from vernal.core.batched import broadcast_shapes
from vernal.core.chunks import Rows, in_chunks, padded_size
from vernal.core.placement import is_in_trace, is_on_one_device
from vernal.core.skeleton import kernel, split


def by_rows(function: Callable[..., Any], d: Any, x: Any, *settings: Any) -> Any:
    """`function(d, x, *settings)`, whose results begin with the batch axes of `d` and `x`.

    `x` holds events, or is None. The longest of those axes is the one that is cut.
    """
    arguments = (d, x, *settings)
    arrays, skeleton = split(arguments)
    if not all(map(is_on_one_device, arrays)) or is_in_trace():
        return function(*arguments)
    run = _quick_to_compile(function)
    batch_shape, x_shape = d.batch_shape, getattr(x, "shape", ())
    x_shape = x_shape and x_shape[: len(x_shape) - len(d.event_shape)]
    shape = broadcast_shapes(batch_shape, x_shape)
    if max(shape, default=1) == 1 or 0 in shape or not d._is_movable():
        return run(*arguments)
    axis = shape.index(max(shape))

    def place(array: Any, rank: int) -> int | None:
        own = axis - (len(shape) - rank)
        return own if own >= 0 and array.shape[own] > 1 else None

    axes = [place(array, len(batch_shape)) for array in split(d)[0]]
    axes += [place(array, len(x_shape)) for array in split(x)[0]]
    rows = Rows(arrays, skeleton, axes + [None] * (len(arrays) - len(axes)), shape[axis])
    size = padded_size(function, rows)
    return run(*arguments) if size is None else in_chunks(run, rows, size, axis)


@functools.cache
def _quick_to_compile(function: Callable[..., Any]) -> Callable[..., Any]:
    """On a CPU, LLVM's first level of optimisation compiles faster, and runs as fast."""
    option = "xla_backend_optimization_level"
    is_ours = jax.default_backend() == "cpu" and option not in os.environ.get("XLA_FLAGS", "")
    jit = functools.partial(jax.jit, compiler_options={option: 1} if is_ours else None)
    return kernel(function, jit)
