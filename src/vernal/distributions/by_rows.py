"""Calling a distribution's costly kernels in chunks of fixed sizes, outside a trace."""

import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from jax import jit

from vernal.core.batched import Shape, broadcast_shapes
from vernal.core.chunks import Rows, fixed_size, in_chunks, plan
from vernal.core.placement import is_in_trace, is_on_one_device
from vernal.core.skeleton import Packed, Skeleton, packed_kernel, split
from vernal.core.trees import is_traced

_REMEMBERED_SHAPES = 256


def by_rows(function: Callable[..., Any], d: Any, x: Any, *settings: Any) -> Any:
    """`function(d, x, *settings)`, whose results begin with the batch axes of `d` and `x`.

    `x` holds events, or is None. The longest of those axes is the one that is cut.
    """
    packed = Packed((d, x, *settings))
    arrays, skeleton = packed.arrays, packed.skeleton
    if is_in_trace() or any(map(is_traced, arrays)):
        return function(d, x, *settings)
    compiled, notes = _quick_to_compile(function), _notes(skeleton, *[a.shape for a in arrays])
    if not notes:
        notes.append(_longest_axis(d, x, len(arrays)))
    if (cut := notes[0]) and all(map(is_on_one_device, arrays)):
        rows = Rows(arrays, skeleton, cut.axes, cut.length)
        trial = plan(function, rows, fixed_size(cut.length))
        if trial and not trial.is_observable:
            run = lambda *own: compiled(Packed(own)).unpack()  # noqa: E731
            return in_chunks(run, rows, trial.size, cut.axis)
    return compiled(packed).unpack()


class _Cut(NamedTuple):
    axis: int  # Of the results.
    length: int
    axes: list[int | None]  # Its place in each array of the arguments.


@functools.lru_cache(_REMEMBERED_SHAPES)
def _notes(skeleton: Skeleton, *shapes: Shape) -> list[_Cut | None]:
    """Where to keep the cut for these shapes. A cache of the arguments would keep their arrays."""
    return []


def _longest_axis(d: Any, x: Any, array_count: int) -> _Cut | None:
    """None if the arguments must go whole: then an error also shows their true shapes."""
    batch_shape, x_shape = d.batch_shape, getattr(x, "shape", ())
    x_shape = x_shape and x_shape[: len(x_shape) - len(d.event_shape)]
    try:
        shape = broadcast_shapes(batch_shape, x_shape)
    except ValueError:
        return None
    if max(shape, default=1) == 1 or 0 in shape or not d._is_movable():
        return None
    axis = shape.index(max(shape))

    def place(array: Any, rank: int) -> int | None:
        own = axis - (len(shape) - rank)
        return own if own >= 0 and array.shape[own] > 1 else None

    axes = [place(array, len(batch_shape)) for array in split(d)[0]]
    axes += [place(array, len(x_shape)) for array in split(x)[0]]
    return _Cut(axis, shape[axis], axes + [None] * (array_count - len(axes)))


@functools.cache
def _quick_to_compile(function: Callable[..., Any]) -> Callable[[Packed], Packed]:
    """On a CPU, LLVM's first level of optimisation compiles faster, and runs as fast."""
    option = "xla_backend_optimization_level"
    is_ours = jax.default_backend() == "cpu" and option not in os.environ.get("XLA_FLAGS", "")
    options = {option: 1} if is_ours else None
    return packed_kernel(function, functools.partial(jit, compiler_options=options))
