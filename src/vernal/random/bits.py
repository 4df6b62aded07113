"""Random words that are a pure function of a stream, an element and an attempt."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import jit, lax
from jaxtyping import Array, PRNGKeyArray, UInt32

from vernal.core.annotations import Size
from vernal.core.batched import Shape
from vernal.core.calling import splits_alike
from vernal.core.trees import is_symbolic
from vernal.random.stages import has_stages, staged, staged_words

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
            first = lax.add(first, second)
            second = lax.bitwise_xor(first, _rotated(second, turn))
        first = first + keys[injection % 3]
        second = second + (keys[(injection + 1) % 3] + injection)
    return first, second


def _rotated(word: Words, turn: int) -> Words:
    # The functions of `lax` are traced several times as fast as operators.
    left, right = np.uint32(turn), np.uint32(32 - turn)
    return lax.bitwise_or(lax.shift_left(word, left), lax.shift_right_logical(word, right))


def streams(key: PRNGKeyArray, count: int = 1) -> Stream:
    """Independent streams along a first axis, from a key of any implementation."""
    words = jax.random.bits(key, (count, 2), jnp.uint32)  # It also marks the key as used.
    if not (splits_alike(key) and has_stages()):
        return words
    # The same words, without the loop that JAX takes over them.
    positions = jnp.arange(2 * count, dtype=jnp.uint32).reshape(count, 2)
    first, second = threefry(tuple(jax.random.key_data(key)), (np.uint32(0), positions))
    return lax.optimization_barrier(first ^ second)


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

    def stage(self, value: Array) -> Array:
        """Marks where a formula may be cut. Retries are too few to repay compiling more loops."""
        return value

    def staged_words(self, count: int) -> list[Words]:
        """An even number of `words`, with a cut after them."""
        return self.words(count)


class FirstSource(Source):
    """For the attempt that every element makes, and that takes most of the time."""

    def stage(self, value: Array) -> Array:
        return staged(value)

    def staged_words(self, count: int) -> list[Words]:
        words = self.words(count)
        return [
            w for pair in zip(words[::2], words[1::2], strict=True) for w in staged_words(*pair)
        ]


def size_of(shape: Shape) -> Size:
    size = math.prod(shape)
    if not is_symbolic(size) and size >= 2**31:
        raise ValueError(
            f"{size} draws are too many for one call, which makes fewer than 2**31. Split the key, "
            "and draw in several calls."
        )
    return size
