"""Truncated normal draws, however narrow or far out the interval is."""

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from vernal.core.batched import Shape
from vernal.random.bits import Source, streams
from vernal.random.noise import as_tail, as_uniform
from vernal.random.rejection import first_accepted, rejected
from vernal.special.elementary import Floats, log1p, select


def _propose(source: Source, slope: Floats, down: Floats, up: Floats) -> Floats:
    """From a two-sided exponential between the bounds, at the rate of Robert (1995)."""
    words = source.words(4)
    touch = 1 / (slope / 2 + jnp.hypot(slope / 2, 1))  # Where envelope and density meet.
    rate = slope + touch
    tail, is_upper = as_tail(words[:2], slope.dtype)
    near, far = select(is_upper, (up, down), (down, up))
    near_mass, far_mass = (-jnp.expm1(-rate * length) for length in (near, far))
    outside = tail * (near_mass + far_mass)
    inside = near_mass - outside  # From the mode, and negative on its far side.
    is_deep = inside > 0.5
    fall = jnp.where(is_deep, jnp.log(jnp.exp(-rate * near) + outside), log1p(-abs(inside)))
    distance = -fall / rate
    # Written so that NaN is accepted, and ends the loop.
    is_rejected = (distance - touch) ** 2 > -2 * jnp.log(as_uniform(words[2:], slope.dtype))
    offset = jnp.where(is_upper == (inside > 0), distance, -distance)
    return jnp.where(is_rejected, rejected(slope.dtype), offset)


def truncated_normal_offset(
    key: PRNGKeyArray, slope: Floats, down: Floats, up: Floats, shape: Shape
) -> Floats:
    """Draws of t between -`down` and `up`, in proportion to exp(-slope |t| - t^2 / 2)."""
    slope = jnp.minimum(slope, 1 / jnp.finfo(slope.dtype).tiny)
    return first_accepted(_propose, streams(key)[0], shape, slope, down, up)
