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
from vernal.core.programs import is_observable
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


class Plan(NamedTuple):
    size: int  # The most rows that keep every array within its limit.
    jaxpr: Any
    is_observable: bool


def fixed_size(count: int, most: float = math.inf) -> int:
    return int(min(next(size for size, served in _SIZES if count <= served), most))


def plan(function: Callable[..., Any], rows: Rows, size: int) -> Plan | None:
    """From a trial trace for chunks of this size. None if it fails or an override applies."""
    if jax.config.values["jax_disable_jit"] or find_override("jit") or find_override("vmap"):
        return None
    return _plan(function, rows.skeleton, rows.stand_ins(size), size)


@functools.lru_cache(_REMEMBERED_PLANS)
def _plan(function: Callable[..., Any], skeleton: Skeleton, arrays: Any, size: int) -> Plan | None:
    try:  # A jitted function keeps this trace for the call itself.
        jaxpr = make_jaxpr(lambda *own: Packed(function(*skeleton.join(own))))(*arrays).jaxpr
    except Exception:
        return None
    # An array as large as a weight may not shrink with the chunk.
    excess = max(_sizes_in(jaxpr), default=0) / max(_LARGEST_BYTES, *map(_bytes, arrays))
    if excess > 1:
        size = min(size, 2 ** max(1, math.floor(math.log2(size / excess))))
    return Plan(size, jaxpr, is_observable(jaxpr))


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
        pieces = like_on_device(pieces, rows.arrays, lazily=True)
        with jax.transfer_guard_host_to_device("allow"):  # NumPy has cut the caller's arrays.
            return split(function(*rows.skeleton.join(pieces)))

    # The last chunk overlaps the one before, so that only a lone chunk needs padding.
    starts = [*range(0, rows.count_ - size, size), max(rows.count_ - size, 0)]
    (first, skeleton), *others = map(call, starts)

    def joined(is_shared: bool, *pieces: Any) -> Any:
        if is_shared:
            return pieces[0]
        *whole, last = map(_to_cut, pieces)
        last = _part(last, axis, len(whole) * size - starts[-1], rows.count_ - starts[-1])
        join = np.concatenate if isinstance(last, np.ndarray) else jnp.concatenate
        return join([*whole, last], axis) if whole else last

    are_shared = _shared_results(function, rows, size, first, axis)
    results = list(map(joined, are_shared, first, *(arrays for arrays, _ in others)))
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
    are_shared = _shared_results(function, rows, size, last, 0)

    def step(_: None, start: Any) -> tuple[None, list[Any]]:
        arrays = call(start + jnp.arange(size))[0]
        return None, [None if shared else a for a, shared in zip(arrays, are_shared, strict=True)]

    def joined(whole: Any, last: Any) -> Any:
        if whole is None:
            return last
        return jnp.concatenate([jax.lax.collapse(whole, 0, 2), last[-rows.count_ % size :]])

    return skeleton.join(map(joined, scan(step, None, starts)[1], last))


def _shared_results(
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
