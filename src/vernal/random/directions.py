"""The angle between a von Mises-Fisher draw and its mode, by the rejection of Wood (1994).

An angle is carried as the tangent of its half, which keeps its digits near 0 and near pi.
"""

import functools
import math
from typing import Any

import jax.numpy as jnp
from jax import custom_jvp
from jaxtyping import PRNGKeyArray

from vernal.core.batched import Shape
from vernal.core.kernels import standard_promotion
from vernal.random.bits import Source, streams
from vernal.random.noise import as_tail, as_uniform, width
from vernal.random.rejection import first_accepted, rejected
from vernal.special import bessel
from vernal.special.elementary import Floats, log1p
from vernal.special.quadrature import points_until

_REACH = 8.0  # In widths of the density, in float32.


def _propose(source: Source, squeeze: Floats, size: Floats) -> Floats:
    """A uniform direction, from a point in a disc, is drawn towards the mode."""
    count, dtype = width(squeeze.dtype), squeeze.dtype
    words = source.words(3 * count)
    (u, is_behind), (v, is_left) = (
        as_tail(words[i * count : (i + 1) * count], dtype) for i in (0, 1)
    )
    square = 4 * (u * u + v * v)
    along = 4 * u * u / square
    # The share of a unit vector that lies outside a plane. It is 0 for a circle.
    outside = jnp.exp(2 / (size - 2) * jnp.log(jnp.minimum(square, 1)))
    sine_squared = 4 * v * v / square + jnp.where(size == 2, 0, along * outside)
    tangent = jnp.sqrt(sine_squared) / (1 + jnp.sqrt(jnp.maximum(1 - sine_squared, 0)))
    tangent = jnp.where(is_behind, 1 / tangent, tangent)
    squared = tangent * tangent
    # The proposal's density over the target's is least where this is 0.
    excess = (1 - squeeze) * (squared - 1) / (2 * (1 + squeeze * squared))
    log_chance = (size - 1) * (log1p(excess) - excess)
    # Written so that NaN is accepted, and ends the loop.
    is_rejected = (square > 1) | (jnp.log(as_uniform(words[2 * count :], dtype)) > log_chance)
    draw = jnp.where(is_left, -1, 1) * jnp.sqrt(squeeze) * tangent
    return jnp.where(is_rejected, rejected(dtype), draw)


@functools.partial(custom_jvp, nondiff_argnums=(0,))
def _half_tangent(size: int, stream: Any, concentration: Any) -> Any:
    squeeze = (size - 1) / (2 * concentration + jnp.hypot(2 * concentration, size - 1))
    sizes = jnp.asarray(size, squeeze.dtype)
    return first_accepted(_propose, stream, concentration.shape, squeeze, sizes)


@_half_tangent.defjvp
@standard_promotion()
def _half_tangent_jvp(size: int, primals: Any, tangents: Any) -> Any:
    """A draw moves with the concentration as the quantile of its level does."""
    tangent = _half_tangent(size, *primals)
    slope = _angle_slope(size, primals[1], 2 * jnp.arctan(abs(tangent)))
    return tangent, jnp.sign(tangent) * (1 + tangent**2) / 2 * slope * tangents[1]


def _angle_slope(size: int, concentration: Floats, angle: Floats) -> Floats:
    """The integral of the score over the tail, on the side where the score keeps its sign."""
    shortfall = bessel.mean_cosine(size, concentration)[1]
    is_near = 2 * jnp.sin(angle / 2) ** 2 < shortfall
    reach = _REACH * width(angle.dtype) ** 0.5 / jnp.sqrt(jnp.hypot(concentration, size))
    steps, weights = points_until(jnp.minimum(jnp.where(is_near, angle, math.pi - angle), reach))
    steps, start = jnp.where(is_near[..., None], -steps, steps), angle[..., None]
    log_ratios = -2 * concentration[..., None] * jnp.sin(start + steps / 2) * jnp.sin(steps / 2)
    if size > 2:
        log_ratios += (size - 2) * jnp.log(abs(jnp.sin(start + steps) / jnp.sin(start)))
    scores = shortfall[..., None] - 2 * jnp.sin((start + steps) / 2) ** 2
    return jnp.where(is_near, -1, 1) * (weights * scores * jnp.exp(log_ratios)).sum(-1)


def half_tangent(key: PRNGKeyArray, size: int, concentration: Floats, shape: Shape) -> Floats:
    """Reparameterised draws for vectors of `size` coordinates. Their signs are fair coins."""
    return _half_tangent(size, streams(key)[0], jnp.broadcast_to(concentration, shape))
