"""The rejection loop that all samplers share.

Every element gets one proposal, and only the rejected get more. For that the array is seen as 32
rows: each column has a 32-bit mask, and a pass retries the first rejected element of each. A
draw depends on its stream, position and parameters alone, never on how its neighbours fare.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import jit
from jax.custom_batching import custom_vmap
from jax.lax import bitcast_convert_type, div, optimization_barrier, stop_gradient, while_loop
from jaxtyping import Array

from vernal.core.annotations import Size
from vernal.core.batched import Shape
from vernal.core.kernels import standard_promotion
from vernal.random.bits import FirstSource, Source, Stream, Words, size_of

_ROWS = 32

Proposal = Callable[..., Array]


def rejected(dtype: Any) -> Any:
    """What a rejected proposal returns. For a separate mask, XLA would compute it twice."""
    return -jnp.inf if jnp.issubdtype(dtype, jnp.floating) else -1


def first_accepted(propose: Proposal, stream: Stream, shape: Shape, *parameters: Array) -> Array:
    """For each element, the first `propose(source, *parameters)` that is not `rejected`."""
    flat = [jnp.broadcast_to(p, shape).reshape(1, size_of(shape)) for p in parameters]
    return _sampler(propose)(stream[None], stop_gradient(flat)).reshape(shape)


@functools.cache
def _sampler(propose: Proposal) -> Callable[..., Array]:
    """A function of G streams, and of parameters of shape (G, size)."""
    sample = custom_vmap(jit(functools.partial(_sample, propose)))

    @sample.def_vmap
    @standard_promotion()
    def fold_into_groups(count: Size, is_mapped: Any, streams: Stream, parameters: Any) -> Any:
        # Mapped as it stands, each member would have 32 rows of its own, however few its draws.
        def folded(array: Array, is_mapped: bool) -> Array:
            full = array if is_mapped else jnp.broadcast_to(array, (count, *array.shape))
            return full.reshape(count * full.shape[1], full.shape[2])

        draws = sample(folded(streams, is_mapped[0]), list(map(folded, parameters, is_mapped[1])))
        return draws.reshape(count, *parameters[0].shape[-2:]), True

    return sample


class _Progress(NamedTuple):
    draws: Any
    pending: Any  # For each column, a bit for each row.
    attempt: Any  # For each column, that of its first pending element.


def _sample(propose: Proposal, streams: Stream, parameters: Sequence[Array]) -> Array:
    groups, size = parameters[0].shape
    total, flat = size_of((groups, size)), [p.ravel() for p in parameters]
    columns = -(-total // _ROWS)

    def retry(progress: _Progress) -> _Progress:
        first = progress.pending & -progress.pending
        # A finished column points past the end, where writing does nothing.
        row = jnp.where(first == 0, _ROWS, _bit_position(first))
        index = row * columns + jnp.arange(columns, dtype=jnp.int32)
        source = _source(streams, size, index, progress.attempt)
        draws = optimization_barrier(propose(*optimization_barrier((source, *_at(flat, index)))))
        is_rejected = draws == rejected(draws.dtype)
        return _Progress(
            progress.draws.at[index].set(
                draws, mode="drop", unique_indices=True, wrap_negative_indices=False
            ),
            jnp.where(is_rejected, progress.pending, progress.pending ^ first),
            jnp.where(is_rejected, progress.attempt + 1, 1),
        )

    source = FirstSource(*_source(streams, size, jnp.arange(total, dtype=jnp.int32), 0))
    draws = propose(source, *flat)
    if total:
        pending = _rejection_bits(optimization_barrier(draws), columns)
        start = _Progress(draws, pending, jnp.ones_like(pending))
        draws = while_loop(lambda progress: progress.pending.max() != 0, retry, start).draws
    return draws.reshape(groups, size)


def _source(streams: Stream, size: Size, index: Array, attempt: Any) -> Source:
    if streams.shape[0] == 1 or not index.size:
        first, second = streams[0] if streams.size else jnp.zeros(2, jnp.uint32)
        return Source((first, second), index.astype(jnp.uint32), attempt)
    group = div(index, jnp.asarray(size, jnp.int32))
    first, second = _at([streams[:, 0], streams[:, 1]], group)
    # Gathers and divisions would keep the cipher from being vectorised.
    key, element = optimization_barrier(
        ((first, second), (index - group * size).astype(jnp.uint32))
    )
    return Source(key, element, attempt)


def _at(arrays: Sequence[Array], index: Array) -> list[Array]:
    return [array.at[index].get(mode="clip", wrap_negative_indices=False) for array in arrays]


def _rejection_bits(draws: Array, columns: Size) -> Words:
    rows = jnp.pad(draws, (0, _ROWS * columns - draws.size)).reshape(_ROWS, columns)
    bits = jnp.uint32(1) << jnp.arange(_ROWS, dtype=jnp.uint32)
    return jnp.where(rows == rejected(rows.dtype), bits[:, None], 0).sum(0, dtype=jnp.uint32)


def _bit_position(power_of_two: Words) -> Array:
    """Read from the exponent of the float, which vectorises where counting zeros does not."""
    return (bitcast_convert_type(power_of_two.astype(jnp.float32), jnp.int32) >> 23) - 127
