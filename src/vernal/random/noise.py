"""Uniform, exponential and normal noise, made from random words without rejection.

Floats are coarse near 1. So a uniform variable is drawn as its distance from the nearer end of
(0, 1), which keeps all the digits of the words in both tails.
"""

import functools
import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import jit
from jax.lax import bitcast_convert_type
from jax.scipy.special import ndtri
from jaxtyping import Array, Bool, PRNGKeyArray

from vernal.core.batched import Shape
from vernal.random.bits import Source, Words, streams
from vernal.random.stages import has_stages
from vernal.special.elementary import Floats, is_double, log1p, polynomial
from vernal.special.linalg import unpack_below_diagonal

Tail = tuple[Floats, Bool[Array, "..."]]  # A distance in (0, 1/2], and whether it is from the top.
Stage = Callable[[Array], Array]
_POLE = 10.0  # The one that needs the lowest degree.
_BITS_OF_ROOT_HALF = int(np.float32(0.5**0.5).view(np.int32))


def words_per_float(dtype: Any) -> int:
    """The number of 32-bit words in a float of this dtype."""
    return np.dtype(dtype).itemsize // 4


def _signed(word: Words) -> Array:
    return bitcast_convert_type(word, jnp.int32)  # A CPU converts these to floats faster.


@jit
def finite_log(x: Floats) -> Floats:
    """`log(x)` for a positive, normal and finite x. With no other cases, it is half the work."""
    if is_double(x) or not has_stages():
        return jnp.log(x)
    bits = bitcast_convert_type(x, jnp.int32)
    exponent = (bits - _BITS_OF_ROOT_HALF) >> 23
    excess = bitcast_convert_type(bits - (exponent << 23), x.dtype) - 1
    # log(1 + excess) is 2 atanh(s), and |s| < 0.172.
    s = excess / (2 + excess)
    square = s * s
    shortfall = s * (excess - square * polynomial([2 / 3, 2 / 5, 2 / 7, 2 / 9], square))
    return (exponent.astype(x.dtype) * math.log(2) + excess) - shortfall


def as_tail(words: Sequence[Words], dtype: Any) -> Tail:
    """From one word or two. The first bit is the side."""
    fraction = 0.5
    if len(words) > 1:
        fraction = (_signed(words[1] >> 1).astype(dtype) + 0.5) * 2.0**-31
    whole = _signed(words[0])
    return ((whole & 0x7FFFFFFF).astype(dtype) + fraction) * 2.0**-32, whole < 0


def as_uniform(words: Sequence[Words], dtype: Any) -> Floats:
    """A uniform variable in (0, 1], with fine resolution near 0 only."""
    return 2 * as_tail(words, dtype)[0]


def as_normal(words: Sequence[Words], dtype: Any, stage: Stage = lambda value: value) -> Floats:
    """By inversion. One word reaches 6.3 standard deviations, and two reach 9.1."""
    tail, is_upper = as_tail(words, dtype)
    size = -ndtri(tail) if is_double(tail) else _normal_quantile(tail, stage)
    return jnp.where(is_upper, size, -size)


def _normal_quantile(tail: Floats, stage: Stage) -> Floats:
    """The z >= 0 with this tail, in float32: sqrt(w) times a polynomial, w = -log(4 p (1 - p))."""
    product, middle = 4 * tail * (1 - tail), 1 - 2 * tail
    # Near the middle, the product has rounded off most of w.
    w = stage(abs(middle * middle - (1 - product) - finite_log(product)))
    coefficients, offset, stretch = _quantile_polynomial()
    x = offset + stretch / (w + _POLE)
    # A CPU works on two short chains of products at once, but waits on a long one.
    even, odd = (polynomial(coefficients[first::2], x * x) for first in (0, 1))
    return jnp.sqrt(w) * (even + x * odd)


@functools.cache
def _quantile_polynomial() -> tuple[list[float], float, float]:
    """Interpolate z / sqrt(w) at Chebyshev points in 1 / (w + pole), to within 1e-7."""

    def ratio(inverse: float) -> float:
        w = 1 / inverse - _POLE
        tail = math.exp(-w) / 2 / (1 + math.sqrt(-math.expm1(-w)))
        return -statistics.NormalDist().inv_cdf(tail) / math.sqrt(w)

    domain = 1 / (64 * math.log(2) + _POLE), 1 / _POLE
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(ratio), 11, domain)
    offset, stretch = map(float, series.mapparms())
    return np.polynomial.chebyshev.cheb2poly(series.coef).tolist(), offset, stretch


def uniform_tail(key: PRNGKeyArray, shape: Shape, dtype: Any) -> Tail:
    """Uniform variables with 64 random bits, as distances from the nearer end of (0, 1)."""
    return as_tail(Source.of(streams(key)[0], shape).words(2), dtype)


def exponential(key: PRNGKeyArray, shape: Shape, dtype: Any) -> Floats:
    tail, is_upper = uniform_tail(key, shape, dtype)
    return jnp.where(is_upper, -jnp.log(tail), -log1p(-tail))


def normal(key: PRNGKeyArray, shape: Shape, dtype: Any) -> Floats:
    return as_normal(Source.of(streams(key)[0], shape).words(2), dtype)


def logistic(key: PRNGKeyArray, shape: Shape, dtype: Any) -> Floats:
    tail, is_upper = uniform_tail(key, shape, dtype)
    return jnp.where(is_upper, -1, 1) * (jnp.log(tail) - log1p(-tail))


def below_diagonal(key: PRNGKeyArray, shape: Shape, size: int, dtype: Any) -> Floats:
    """Matrices with normal draws below the diagonal, and zeros elsewhere."""
    if size == 1:
        return jnp.zeros((*shape, 1, 1), dtype)
    return unpack_below_diagonal(normal(key, (*shape, size * (size - 1) // 2), dtype))
