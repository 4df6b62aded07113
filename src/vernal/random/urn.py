"""Draws without replacement, by the ratio of uniforms of Stadlober (1989)."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from vernal.core.batched import Shape
from vernal.random.bits import Source, streams
from vernal.random.noise import as_tail, as_uniform, words_per_float
from vernal.random.rejection import first_accepted, rejected
from vernal.special.elementary import Floats
from vernal.special.urn import Urn

# The hat's width in standard deviations, and what it adds to that.
_SLOPE, _MARGIN = 2 * math.sqrt(2 / math.e), 3 - 2 * math.sqrt(3 / math.e)


def _propose(source: Source, log_at_mode: Floats, reach: Floats, *counts: Array) -> Array:
    urn, dtype = Urn(*counts), log_at_mode.dtype
    words, (low, high) = source.words(2 * words_per_float(dtype)), urn.bounds()
    u, (tail, is_upper) = as_uniform(words[::2], dtype), as_tail(words[1::2], dtype)
    offset = jnp.floor(urn.rest + 0.5 + reach * jnp.where(is_upper, tail, -tail) / u)
    is_inside = (offset >= (low - urn.whole).astype(dtype)) & (
        offset <= (high - urn.whole).astype(dtype)
    )
    count = jnp.clip(urn.whole + jnp.where(is_inside, offset, 0).astype(jnp.int32), low, high)
    # Written so that NaN is accepted, and ends the loop.
    is_rejected = ~is_inside | (u * u > jnp.exp(urn.whole_log_weight(count) - log_at_mode))
    return jnp.where(is_rejected, rejected(count.dtype), count)


def hypergeometric(key: PRNGKeyArray, urn: Urn, shape: Shape) -> Int[Array, "..."]:
    reach = _SLOPE * jnp.sqrt(urn.variance() + 0.5) + _MARGIN
    log_at_mode = urn.whole_log_weight(urn.mode())
    return first_accepted(_propose, streams(key)[0], shape, log_at_mode, reach, *urn)
