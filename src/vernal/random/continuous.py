"""Gamma variables, and those that are made from them."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient
from jaxtyping import PRNGKeyArray

from vernal.core.batched import Shape
from vernal.core.kernels import standard_promotion
from vernal.random.bits import Source, Stream, streams
from vernal.random.noise import as_normal, as_uniform, finite_log, words_per_float
from vernal.random.rejection import first_accepted, rejected
from vernal.random.stages import staged, staged_words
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
        # The quotient may be in range where the draw is not.
        root = staged(jnp.exp(self.exponent / 2))
        return self.base * root * divide(root, divisor)

    def positive(self) -> Positive:
        return Positive(self.base * jnp.exp(self.exponent), jnp.log(self.base) + self.exponent)


def _centre(a: Floats) -> Floats:
    """The centre of the proposal. Below a shape of 1, a draw for a + 1 is made and then shrunk."""
    return jnp.where(a < 1, a + 2 / 3, a - 1 / 3)


def _propose_gamma(source: Source, a: Floats) -> Floats:
    """By Marsaglia and Tsang (2000). It gives the `base`, or below a shape of 1 the `exponent`."""
    size, centre = words_per_float(a.dtype), _centre(a)
    words = source.staged_words(2 * size)
    z = as_normal(words[:size], a.dtype, source.stage)
    y = source.stage(z * jnp.sqrt(1 / 9 / centre))
    log_root = source.stage(finite_log(1 + y))  # Where it means nothing, the draw is rejected.
    is_near = abs(y) < _SMALL_ROOT
    orders = range(4, 20 if is_double(a) else 10)
    series = (y * y) ** 2 * polynomial([(-1) ** (n + 1) / n for n in orders], y)
    direct = log_root - y * polynomial([1, -1 / 2, 1 / 3], y)
    log_probability = centre * (3 * jnp.where(is_near, series, direct))
    margin = log_probability - source.stage(finite_log(as_uniform(words[size:], a.dtype)))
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
    """Implicit reparameterisation (Figurnov et al., 2018): the draw's CDF value stays fixed."""
    a, draw = primals[1], _encoded_gamma(*primals)
    derivative = log_quantile_slope(a, _decoded(draw, a).positive())
    return draw, jnp.where(a < 1, derivative - 1 / _centre(a), draw * derivative) * tangents[1]


def gamma_from(stream: Stream, a: Floats, shape: Shape) -> Scaled:
    return _decoded(_encoded_gamma(stream, jnp.broadcast_to(a, shape)), a)


def gamma(key: PRNGKeyArray, concentration: Floats, shape: Shape) -> Scaled:
    """Reparameterised Gamma(concentration, 1) draws."""
    return gamma_from(streams(key)[0], concentration, shape)


def normal_and_gamma(key: PRNGKeyArray, a: Floats, shape: Shape) -> tuple[Floats, Scaled]:
    first, second = streams(key, 2)
    words = staged_words(*Source.of(first, shape).words(2))
    return staged(as_normal(words, a.dtype, staged)), gamma_from(second, a, shape)


def beta_from(stream: Stream, a: Floats, b: Floats, shape: Shape) -> tuple[Positive, Positive]:
    draws = _encoded_gamma(stream, jnp.stack([jnp.broadcast_to(c, shape) for c in (a, b)]))
    first, second = _decoded(draws[0], a), _decoded(draws[1], b)
    shift = stop_gradient(jnp.maximum(first.exponent, second.exponent))
    x, y = (Scaled(base, exponent - shift).positive() for base, exponent in (first, second))
    return _share(x, x.value + y.value), _share(y, x.value + y.value)


def beta(key: PRNGKeyArray, a: Floats, b: Floats, shape: Shape) -> tuple[Positive, Positive]:
    """Reparameterised Beta(a, b) draws, and their complements."""
    return beta_from(streams(key)[0], a, b, shape)


def dirichlet(key: PRNGKeyArray, concentration: Floats, shape: Shape) -> Positive:
    """Reparameterised Dirichlet draws, of shape `shape + concentration.shape[-1:]`."""
    shape += concentration.shape[-1:]
    # A CPU vectorises no long formula over short rows, so those see the draws as one flat array.
    a = staged(jnp.broadcast_to(concentration, shape).ravel())
    base, exponent = gamma(key, a, a.shape)
    rows = staged(exponent).reshape(shape)
    value, log = Scaled(base, staged((rows - staged(row_max(rows))[..., None]).ravel())).positive()
    parts = Positive(staged(value).reshape(shape), log.reshape(shape))
    return _share(parts, staged(row_sum(parts.value))[..., None])


def _share(x: Positive, total: Floats) -> Positive:
    return Positive(divide(x.value, total), x.log - jnp.log(total))
