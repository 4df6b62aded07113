"""Scoring a block of rows at a time inside one compiled program, which bounds its memory."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.lax import scan

from vernal.core.batched import padded_to
from vernal.core.indexing import is_shared
from vernal.core.skeleton import split
from vernal.distributions import Distribution
from vernal.special.elementary import Floats


def in_blocks(
    score: Callable[[Distribution, Floats], Any], pred: Distribution, y: Floats, most: int
) -> Any:
    """`score` of at most so many elements at a time, along one axis. `pred` broadcasts to `y`."""
    blocks = -(-y.size // most)
    size = -(-y.size // blocks)
    arrays, skeleton = split(padded_to(pred, y.ndim))

    def cut(array: Any) -> Any:
        core = array.shape[y.ndim :]
        rows = jnp.broadcast_to(array, y.shape + core).reshape(y.size, *core)
        filler = jnp.broadcast_to(rows[-1:], (blocks * size - y.size, *core))
        return jnp.concatenate([rows, filler]).reshape(blocks, size, *core)

    def score_block(_: None, block: tuple[list[Any], Floats]) -> tuple[None, Any]:
        own = (
            whole.reshape(1, *whole.shape[y.ndim :]) if part is None else part
            for whole, part in zip(arrays, block[0], strict=True)
        )
        return None, score(skeleton.join(own), block[1])

    def joined(array: Any) -> Any:
        core = array.shape[2:]
        return array.reshape(blocks * size, *core)[: y.size].reshape(y.shape + core)

    parts = [None if is_shared(array, y.shape) else cut(array) for array in arrays]
    return jax.tree.map(joined, scan(score_block, None, (parts, cut(y)))[1])
