"""Gamma variables, and those that are made from them."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient
from jaxtyping import PRNGKeyArray

from vernal.core.batched import Shape
from vernal.core.kernels import standard_promotion
from vernal.random.bits import Source, Stream, streams
from vernal.random.noise import as_normal, as_uniform, normal_from, width
from vernal.random.rejection import first_accepted, rejected
from vernal.special.elementary import Floats, divide, is_double, polynomial
from vernal.special.gamma_transport import log_quantile_slope
from vernal.special.logs import Positive
from vernal.special.rows import row_max, row_sum

_SMALL_ROOT = 0.125  # Nearer to 0, the terms of the log acceptance cancel, and its series is short.


class Scaled(NamedTuple):
    """`base * exp(exponent)`. The draws of a small shape underflow, but neither part does."""

    base: Any
    exponent: Any

    def over(self, divisor: Any) -> Floats:
        root = jnp.exp(self.exponent / 2)  # The quotient may be in range where the draw is not.
        return self.base * root * divide(root, divisor)

    def positive(self) -> Positive:
        return Positive(self.base * jnp.exp(self.exponent), jnp.log(self.base) + self.exponent)


def _centre(a: Floats) -> Floats:
    """Of the proposal. Below a shape of 1, a draw for a + 1 is made and then shrunk."""
    return jnp.where(a < 1, a + 2 / 3, a - 1 / 3)


def _propose_gamma(source: Source, a: Floats) -> Floats:
    """By Marsaglia and Tsang (2000). It gives the `base`, or below a shape of 1 the `exponent`."""
    size, centre = width(a.dtype), _centre(a)
    words = source.words(2 * size)
    y = as_normal(words[:size], a.dtype) * (1 / 3 / jnp.sqrt(centre))
    is_near, log_root = abs(y) < _SMALL_ROOT, jnp.log(1 + y)
    orders = range(4, 20 if is_double(a) else 10)
    series = (y * y) ** 2 * polynomial([(-1) ** (n + 1) / n for n in orders], y)
    direct = log_root - y * polynomial([1, -1 / 2, 1 / 3], y)
    log_chance = centre * (3 * jnp.where(is_near, series, direct))
    margin = log_chance - jnp.log(as_uniform(words[size:], a.dtype))
    # 1 + y would round off the digits in which the draws of a large shape differ.
    x = jnp.where(is_near, centre + centre * (y * polynomial([3, 3, 1], y)), centre * (1 + y) ** 3)
    # Gamma(a) is Gamma(a + 1) exp(-E / a), and the margin of an accepted draw is such an E.
    shrinkage = jnp.minimum(margin / a, jnp.finfo(a.dtype).max / 4)
    draw = jnp.where(a < 1, 3 * log_root - shrinkage, x)
    # Written so that NaN is accepted, and ends the loop.
    return jnp.where((y <= -1) | (margin < 0), rejected(a.dtype), draw)


def _decoded(draw: Floats, a: Floats) -> Scaled:
    return Scaled(jnp.where(a < 1, _centre(a), draw), jnp.where(a < 1, draw, 0))


@jax.custom_jvp
def _encoded_gamma(stream: Any, a: Any) -> Any:
    return first_accepted(_propose_gamma, stream, a.shape, a)


@_encoded_gamma.defjvp
@standard_promotion()
def _encoded_gamma_jvp(primals: Any, tangents: Any) -> Any:
    """A draw moves with the shape as the quantile of its level does (Figurnov et al., 2018)."""
    a, draw = primals[1], _encoded_gamma(*primals)
    slope = log_quantile_slope(a, _decoded(draw, a).positive())
    return draw, jnp.where(a < 1, slope - 1 / _centre(a), draw * slope) * tangents[1]


def gamma_from(stream: Stream, a: Floats, shape: Shape) -> Scaled:
    return _decoded(_encoded_gamma(stream, jnp.broadcast_to(a, shape)), a)


def gamma(key: PRNGKeyArray, concentration: Floats, shape: Shape) -> Scaled:
    """Reparameterised Gamma(concentration, 1) draws."""
    return gamma_from(streams(key)[0], concentration, shape)


def normal_and_gamma(key: PRNGKeyArray, a: Floats, shape: Shape) -> tuple[Floats, Scaled]:
    first, second = streams(key, 2)
    return normal_from(first, shape, a.dtype), gamma_from(second, a, shape)


def beta_from(stream: Stream, a: Floats, b: Floats, shape: Shape) -> tuple[Positive, Positive]:
    draws = _encoded_gamma(stream, jnp.stack([jnp.broadcast_to(c, shape) for c in (a, b)]))
    first, second = _decoded(draws[0], a), _decoded(draws[1], b)
    peak = stop_gradient(jnp.maximum(first.exponent, second.exponent))
    x, y = (Scaled(base, exponent - peak).positive() for base, exponent in (first, second))
    return _share(x, x.value + y.value), _share(y, x.value + y.value)


def beta(key: PRNGKeyArray, a: Floats, b: Floats, shape: Shape) -> tuple[Positive, Positive]:
    """Reparameterised Beta(a, b) draws, and their complements."""
    return beta_from(streams(key)[0], a, b, shape)


def dirichlet(key: PRNGKeyArray, concentration: Floats, shape: Shape) -> Positive:
    """Reparameterised Dirichlet draws, of shape `shape + concentration.shape[-1:]`."""
    base, exponent = gamma(key, concentration, shape + concentration.shape[-1:])
    parts = Scaled(base, exponent - row_max(exponent)[..., None]).positive()
    return _share(parts, row_sum(parts.value)[..., None])


def _share(x: Positive, total: Floats) -> Positive:
    return Positive(divide(x.value, total), x.log - jnp.log(total))
