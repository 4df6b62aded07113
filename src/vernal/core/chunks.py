"""Running a function of rows in chunks of a few fixed sizes.

Outside a trace a new number of rows then compiles nothing, and memory is bounded. A short chunk is
filled up with copies of a real row, so it raises no error of its own, and they are cut off again.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import eval_shape, make_jaxpr
from jax.extend.core import jaxprs_in_params
from jax.lax import scan

from vernal.core.comparison import is_weak
from vernal.core.placement import is_on_host, like_on_device
from vernal.core.scopes import find_override
from vernal.core.skeleton import Packed, Skeleton, split

# Each size of chunk, and the most rows that it serves. A call costs about as much as 16 rows do.
_SIZES = ((1, 1), (16, 16), (256, 8192), (4096, 131_072), (65_536, math.inf))
_LARGEST_BYTES = 2**25  # For any one array that a chunk computes.
_REMEMBERED_PLANS = 256


class Rows(NamedTuple):
    """The arguments of a call, and each array's axis of rows, or None if all rows share it."""

    arrays: list[Any]
    skeleton: Skeleton
    axes: Sequence[int | None]
    count_: int

    def with_arrays(self, change: Callable[[Any, int], Any]) -> list[Any]:
        pairs = zip(self.arrays, self.axes, strict=True)
        return [array if axis is None else change(array, axis) for array, axis in pairs]

    def stand_ins(self, size: int) -> tuple[jax.ShapeDtypeStruct, ...]:
        return tuple(
            jax.ShapeDtypeStruct(
                tuple(size if place == axis else n for place, n in enumerate(array.shape)),
                array.dtype,
                weak_type=is_weak(array),
            )
            for array, axis in zip(self.arrays, self.axes, strict=True)
        )


def padded_size(function: Callable[..., Any], rows: Rows, most: float = math.inf) -> int | None:
    """One of the fixed sizes. None if padding could be seen, or the function fails at that size."""
    size = int(min(next(size for size, served in _SIZES if rows.count_ <= served), most))
    cost = _cost_unless_watched(function, rows, size)
    return None if cost is None or cost.has_effects else _shrunk(size, cost)


def exact_size(function: Callable[..., Any], rows: Rows, most: int) -> int:
    """A size that needs no padding."""
    size = min(rows.count_, most)
    cost = _cost_unless_watched(function, rows, size)
    return size if cost is None else _shrunk(size, cost)


class _Cost(NamedTuple):
    excess: float  # The size of the largest array, over what is allowed.
    has_effects: bool


def _shrunk(size: int, cost: _Cost) -> int:
    return size if cost.excess <= 1 else 2 ** max(1, math.floor(math.log2(size / cost.excess)))


def _cost_unless_watched(function: Callable[..., Any], rows: Rows, size: int) -> _Cost | None:
    """Someone who debugs with `jit` replaced or off must see no trial run and no padding."""
    if jax.config.values["jax_disable_jit"] or find_override("jit") or find_override("vmap"):
        return None
    return _cost(function, rows.skeleton, rows.stand_ins(size))


@functools.lru_cache(_REMEMBERED_PLANS)
def _cost(function: Callable[..., Any], skeleton: Skeleton, arrays: Any) -> _Cost | None:
    try:  # A jitted function keeps this trace for the call itself.
        program = make_jaxpr(lambda *own: Packed(function(*skeleton.join(own))))(*arrays)
    except Exception:
        return None
    # An array as large as a weight may not shrink with the chunk.
    allowed = max(_LARGEST_BYTES, *map(_bytes, arrays))
    return _Cost(max(_sizes_in(program.jaxpr), default=0) / allowed, bool(program.effects))


def _sizes_in(jaxpr: Any) -> Iterator[int]:
    for equation in jaxpr.eqns:
        yield from (_bytes(result.aval) for result in equation.outvars)
        for inner in jaxprs_in_params(equation.params):
            yield from _sizes_in(inner)


def _bytes(array: Any) -> int:
    return array.size * array.dtype.itemsize if hasattr(array, "dtype") else 0


def in_chunks(function: Callable[..., Any], rows: Rows, size: int, axis: int = 0) -> Any:
    """Call a function on concrete rows, and join the results along their `axis`."""
    if size == rows.count_:
        return function(*rows.skeleton.join(rows.arrays))
    sources = rows._replace(arrays=rows.with_arrays(lambda array, _: _to_cut(array)))

    def call(start: int) -> tuple[list[Any], Skeleton]:
        pieces = sources.with_arrays(lambda array, axis: _piece(array, axis, start, size))
        return split(
            function(*rows.skeleton.join(like_on_device(pieces, rows.arrays, lazily=True)))
        )

    # The last chunk overlaps the one before, so that only a lone chunk needs padding.
    starts = [*range(0, rows.count_ - size, size), max(rows.count_ - size, 0)]
    (first, skeleton), *others = map(call, starts)

    def joined(is_shared: bool, *pieces: Any) -> Any:
        if is_shared:
            return pieces[0]
        *whole, last = map(_to_cut, pieces)
        last = _part(last, axis, len(whole) * size - starts[-1], rows.count_ - starts[-1])
        return last.__array_namespace__().concat([*whole, last], axis=axis) if whole else last

    flags = _shared_flags(function, rows, size, first, axis)
    results = list(map(joined, flags, first, *(arrays for arrays, _ in others)))
    return skeleton.join(like_on_device(results, first))


def in_scanned_chunks(function: Callable[..., Any], rows: Rows, size: int) -> Any:
    """`in_chunks` inside a trace, for rows along first axes and a size that needs no padding."""
    if size == rows.count_:
        return function(*rows.skeleton.join(rows.arrays))

    def call(places: Any) -> tuple[list[Any], Skeleton]:
        return split(function(*rows.skeleton.join(rows.with_arrays(lambda a, _: a[places]))))

    rows = rows._replace(arrays=rows.with_arrays(lambda array, _: jnp.asarray(array)))
    starts = jnp.arange(0, rows.count_ - size, size)
    last, skeleton = call(slice(rows.count_ - size, None))
    flags = _shared_flags(function, rows, size, last, 0)

    def step(_: None, start: Any) -> tuple[None, list[Any]]:
        arrays = call(start + jnp.arange(size))[0]
        return None, [None if shared else a for a, shared in zip(arrays, flags, strict=True)]

    def joined(whole: Any, last: Any) -> Any:
        if whole is None:
            return last
        return jnp.concatenate([jax.lax.collapse(whole, 0, 2), last[-rows.count_ % size :]])

    return skeleton.join(map(joined, scan(step, None, starts)[1], last))


def _shared_flags(
    function: Callable[..., Any], rows: Rows, size: int, results: list[Any], axis: int
) -> list[bool]:
    """Which results all rows share, as they do the weights of a network in a prediction."""
    if size == 1:  # Then no shape shows it.
        call = lambda *own: split(function(*rows.skeleton.join(own)))[0]  # noqa: E731
        results = eval_shape(call, *rows.stand_ins(2))
    return [result.shape[axis] == 1 for result in results]


def _to_cut(array: Any) -> Any:
    """NumPy cuts and joins without compiling, but it has no weak types."""
    return np.asarray(array) if is_on_host(array) and not is_weak(array) else array


def _piece(array: Any, axis: int, start: int, size: int) -> Any:
    if array.shape[axis] >= size:
        return _part(array, axis, start, start + size)
    return array[(*[slice(None)] * axis, np.arange(size).clip(max=array.shape[axis] - 1))]


def _part(array: Any, axis: int, start: int, stop: int) -> Any:
    return array[(*[slice(None)] * axis, slice(start, stop))]
