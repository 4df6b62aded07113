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
from vernal.random.noise import as_tail, words_per_float
from vernal.random.rejection import first_accepted, rejected
from vernal.special import bessel
from vernal.special.elementary import Floats, is_double, polynomial, select
from vernal.special.near_zero import log1p_over_x
from vernal.special.quadrature import points_until

_REACH = 8.0  # In units of the density's scale, in float32.


def _propose_on_circle(source: Source, squeeze: Floats, size: Floats) -> Floats:
    count = words_per_float(squeeze.dtype)
    words = source.words(2 * count)
    tail, is_behind = as_tail(words[:count], squeeze.dtype)
    half = tail * (math.pi / 2)
    # Series, since a CPU calls its library for each sine.
    orders = range(9 if is_double(half) else 5)
    sine, cosine = (
        polynomial([1 / math.factorial(2 * k + odd) for k in orders], -half * half)
        for odd in (1, 0)
    )
    tangent = jnp.divide(*select(is_behind, (cosine, half * sine), (half * sine, cosine)))
    return _squeezed(tangent, squeeze, size, words[count:])


def _propose_on_sphere(source: Source, squeeze: Floats, size: Floats) -> Floats:
    """A uniform direction comes from a point in a disc, as in Ulrich (1984)."""
    count, dtype = words_per_float(squeeze.dtype), squeeze.dtype
    words = source.words(3 * count)
    (u, is_behind), (v, _) = (as_tail(words[i * count : (i + 1) * count], dtype) for i in (0, 1))
    square = 4 * (u * u + v * v)
    outside = jnp.exp(2 / (size - 2) * jnp.log(square))  # The share that lies outside a plane.
    sine_squared = 4 * (v * v + u * u * outside) / square
    tangent = jnp.sqrt(sine_squared) / (1 + jnp.sqrt(jnp.maximum(1 - sine_squared, 0)))
    draw = _squeezed(jnp.where(is_behind, 1 / tangent, tangent), squeeze, size, words[2 * count :])
    return jnp.where(square > 1, rejected(dtype), draw)


def _squeezed(tangent: Floats, squeeze: Floats, size: Floats, words: Any) -> Floats:
    """A uniform direction, drawn towards the mode, and then accepted or not."""
    squared, (tail, is_left) = tangent * tangent, as_tail(words, squeeze.dtype)
    # The proposal's density over the target's is least where this is 0.
    excess = (1 - squeeze) * (squared - 1) / (2 * (1 + squeeze * squared))
    probability = jnp.exp((size - 1) * excess * (log1p_over_x(excess) - 1))
    draw = jnp.where(is_left, -1, 1) * jnp.sqrt(squeeze) * tangent
    # Written so that NaN is accepted, and ends the loop.
    return jnp.where(2 * tail > probability, rejected(squeeze.dtype), draw)


@functools.partial(custom_jvp, nondiff_argnums=(0,))
def _half_tangent(size: int, stream: Any, concentration: Any) -> Any:
    squeeze = (size - 1) / (2 * concentration + jnp.hypot(2 * concentration, size - 1))
    sizes = jnp.asarray(size, squeeze.dtype)
    propose = _propose_on_circle if size == 2 else _propose_on_sphere
    return first_accepted(propose, stream, concentration.shape, squeeze, sizes)


@_half_tangent.defjvp
@standard_promotion()
def _half_tangent_jvp(size: int, primals: Any, tangents: Any) -> Any:
    """Implicit reparameterisation: the draw's CDF value stays fixed."""
    tangent = _half_tangent(size, *primals)
    derivative = _angle_derivative(size, primals[1], 2 * jnp.arctan(abs(tangent)))
    return tangent, jnp.sign(tangent) * (1 + tangent**2) / 2 * derivative * tangents[1]


def _angle_derivative(size: int, concentration: Floats, angle: Floats) -> Floats:
    """The integral of the score over the tail, on the side where the score keeps its sign."""
    shortfall = bessel.mean_cosine(size, concentration)[1]
    is_near = 2 * jnp.sin(angle / 2) ** 2 < shortfall
    reach = _REACH * words_per_float(angle.dtype) ** 0.5 / jnp.sqrt(jnp.hypot(concentration, size))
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
