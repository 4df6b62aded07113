"""Random words that are a pure function of a stream, an element and an attempt."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import jit
from jaxtyping import Array, PRNGKeyArray, UInt32

from vernal.core.annotations import Size
from vernal.core.batched import Shape
from vernal.core.trees import is_symbolic

Words = UInt32[Array, "..."]
Stream = UInt32[Array, "... 2"]  # The key of the cipher.

_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
_PARITY = np.uint32(0x1BD11BDA)
_BLOCKS_IN_AN_ATTEMPT = 4


@jit
def threefry(key: tuple[Any, Any], block: tuple[Any, Any]) -> tuple[Words, Words]:
    """Threefry-2x32 with 20 rounds, by Salmon, Moraes, Dror and Shaw (2011).

    JAX's own is a loop on a CPU. Written out, it fuses with the arithmetic that uses the words.
    """
    keys = (*key, key[0] ^ key[1] ^ _PARITY)
    first, second = block[0] + keys[0], block[1] + keys[1]
    for injection in range(1, 6):
        for turn in _ROTATIONS[:4] if injection % 2 else _ROTATIONS[4:]:
            first = first + second
            second = first ^ ((second << turn) | (second >> (32 - turn)))
        first = first + keys[injection % 3]
        second = second + (keys[(injection + 1) % 3] + injection)
    return first, second


def streams(key: PRNGKeyArray, count: int = 1) -> Stream:
    """Independent streams along a first axis, from a key of any implementation."""
    return jax.random.bits(key, (count, 2), jnp.uint32)


class Source(NamedTuple):
    """Where each element of an array gets its words."""

    key: tuple[Any, Any]
    element: Any
    attempt: Any = 0

    @staticmethod
    def of(stream: Stream, shape: Shape, attempt: Any = 0) -> "Source":
        elements = jnp.arange(size_of(shape), dtype=jnp.uint32).reshape(shape)
        return Source((stream[0], stream[1]), elements, attempt)

    def words(self, count: int) -> list[Words]:
        """Up to eight for each element. Asking again gives the same ones."""
        first = jnp.asarray(self.attempt, jnp.uint32) * _BLOCKS_IN_AN_ATTEMPT
        blocks = [threefry(self.key, (self.element, first + i)) for i in range(-(-count // 2))]
        return [word for block in blocks for word in block][:count]


def size_of(shape: Shape) -> Size:
    size = math.prod(shape)
    if not is_symbolic(size) and size >= 2**31:
        raise ValueError(f"{size} draws are too many for one call. Split the key, and the draws.")
    return size
