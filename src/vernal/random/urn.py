"""Draws without replacement, by the ratio of uniforms of Stadlober (1989)."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from vernal.core.batched import Shape
from vernal.random.bits import Source, streams
from vernal.random.noise import as_tail, as_uniform
from vernal.random.rejection import first_accepted, rejected
from vernal.special.elementary import Floats
from vernal.special.urn import Urn

# The hat's width in standard deviations, and what it adds to that.
_SLOPE, _MARGIN = 2 * math.sqrt(2 / math.e), 3 - 2 * math.sqrt(3 / math.e)


def _propose(source: Source, log_peak: Floats, *counts: Array) -> Array:
    urn, words = Urn(*counts), source.words(4)
    dtype, (low, high) = log_peak.dtype, urn.bounds()
    u = as_uniform(words[:2], dtype)
    tail, is_upper = as_tail(words[2:], dtype)
    reach = _SLOPE * jnp.sqrt(urn.variance() + 0.5) + _MARGIN
    offset = jnp.floor(urn.rest + 0.5 + reach * jnp.where(is_upper, tail, -tail) / u)
    is_inside = (offset >= (low - urn.whole).astype(dtype)) & (
        offset <= (high - urn.whole).astype(dtype)
    )
    count = jnp.clip(urn.whole + jnp.where(is_inside, offset, 0).astype(jnp.int32), low, high)
    # Written so that NaN is accepted, and ends the loop.
    is_rejected = ~is_inside | (2 * jnp.log(u) > urn.log_weight(count) - log_peak)
    return jnp.where(is_rejected, rejected(count.dtype), count)


def hypergeometric(key: PRNGKeyArray, urn: Urn, shape: Shape) -> Int[Array, "..."]:
    return first_accepted(_propose, streams(key)[0], shape, urn.log_weight(urn.mode()), *urn)
