"""Noise that regularises a network, cheap enough for a CPU."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal.core.calling import checked_key

# Of Wellons's integer hash "lowbias32". JAX's own generator would cost as much as the layers.
_MULTIPLIERS = np.uint32(0x7FEB352D), np.uint32(0x846CA68B)
_STREAM_STRIDE = 2**24


def uniforms(key: Any, stream: int, like: Any) -> Float[Array, "..."]:
    """From 0 to 1, in the shape and dtype of an array. Streams of one key are independent."""
    words = jax.random.key_data(checked_key(key))
    places = np.arange(like.size, dtype=np.uint32) + np.uint32(stream * _STREAM_STRIDE % 2**32)
    bits: Any = (places + words[0]) ^ words[-1]
    for shift, multiplier in zip((16, 15), _MULTIPLIERS, strict=True):
        bits = (bits ^ (bits >> shift)) * multiplier
    return ((bits >> 8).astype(jnp.float32) / 2**24).astype(like.dtype).reshape(like.shape)


def jittered(x: Any, variance: Any, key: Any, stream: int) -> Float[Array, "..."]:
    """Each number times a uniform factor with a mean of 1 and this variance."""
    return x * (1 + jnp.sqrt(12 * variance).astype(x.dtype) * (uniforms(key, stream, x) - 0.5))
