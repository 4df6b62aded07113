"""Poisson and binomial counts, and those made from them. One that int32 cannot hold is -1.

A small mean is inverted, and a large one goes by the transformed rejection of Hörmann (1993). One
envelope serves both families, since a Poisson count is a binomial with a probability of 0.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import jit
from jax.lax import bitcast_convert_type, scan, stop_gradient
from jaxtyping import Array, Int, PRNGKeyArray

from vernal.core.batched import Shape
from vernal.random.bits import Source, Stream, streams
from vernal.random.continuous import Scaled, beta_from, gamma_from
from vernal.random.noise import as_normal, as_tail, as_uniform, words_per_float
from vernal.random.rejection import first_accepted, rejected
from vernal.special.elementary import Floats, is_double
from vernal.special.saddle import log_binomial_mass, log_poisson_mass
from vernal.special.varying import varying_like

Counts = Int[Array, "..."]

LARGEST_RATE = 2.0**31 - 2.0**19  # Eleven standard deviations short of the largest int32.
SMALL_MEAN = 5  # The envelope holds from here on.
_PAST_THE_MEDIAN = 7  # Of any count with a small mean.


class Envelope(NamedTuple):
    """At the distance u from an end of (0, 1), a proposal lies `offset(u)` from the mean + 1/2.

    `bend` and `spread` are Hörmann's. `height` is from the search that the tests repeat.
    """

    bend: Any
    spread: Any

    @staticmethod
    def of(stddev: Any, probability: Any) -> "Envelope":
        spread = 1.15 + 2.53 * stddev
        return Envelope(0.0248 * spread + 0.01 * probability - 0.0873, spread)

    def offset(self, u: Any) -> Any:
        return (2 * self.bend * (1 / u) + self.spread) * (0.5 - u)

    def height(self, u: Any) -> Any:
        """An upper bound on the mass of every count that is proposed at u."""
        stretch = self.spread * (self.bend * (1 / u) ** 2 + self.spread)
        return (1.13 * self.spread + 2.7) / stretch


def stride_of(stddev: Floats) -> Floats:
    """float32 cannot resolve large counts evenly, so they are proposed in runs of this length."""
    exponent = bitcast_convert_type(stddev.astype(jnp.float32) / 1024, jnp.int32) >> 23 << 23
    return jnp.maximum(bitcast_convert_type(exponent, jnp.float32), 1).astype(stddev.dtype)


def _propose(
    source: Source, mean: Floats, probability: Any, log_mass: Callable[[Counts, Floats], Floats]
) -> Counts:
    """`log_mass` takes a count, and its distance from the mean, which is exact."""
    size, stddev = words_per_float(mean.dtype), jnp.sqrt(mean * (1 - probability))
    words, envelope, stride = (
        source.words(2 * size),
        Envelope.of(stddev, probability),
        stride_of(stddev),
    )
    u, is_upper = as_tail(words[:size], mean.dtype)
    base = jnp.floor(mean)
    place = jnp.where(is_upper, 1, -1) * envelope.offset(u) + (mean - base + 0.5)
    # The last bits of the word are too fine to move the place.
    within = words[size - 1].astype(jnp.int32) & (stride.astype(jnp.int32) - 1)
    offset = jnp.floor(place / stride) * stride + within.astype(mean.dtype)
    count = base.astype(jnp.int32) + offset.astype(jnp.int32)
    mass = jnp.exp(log_mass(count, offset - (mean - base)))
    is_accepted = as_uniform(words[size:], mean.dtype) * envelope.height(u) <= mass
    is_large = (mean >= SMALL_MEAN) & (mean < LARGEST_RATE)
    return jnp.where(
        is_large, jnp.where(is_accepted & (count >= 0), count, rejected(count.dtype)), 0
    )


def _rounding_error(count: Floats, mean: Floats, gap: Floats) -> Floats:
    """What a log mass gains from a count past 2^24 having been rounded, to first order."""
    return (gap - (count - mean)) * gap


def _propose_poisson(source: Source, rate: Floats) -> Counts:
    def log_mass(count: Counts, gap: Floats) -> Floats:
        k = count.astype(rate.dtype)
        return log_poisson_mass(k, rate) - _rounding_error(k, rate, gap) / rate

    return _propose(source, rate, 0.0, log_mass)


def _propose_binomial(source: Source, total: Counts, p: Floats) -> Counts:
    n = total.astype(p.dtype)

    def log_mass(count: Counts, gap: Floats) -> Floats:
        k, m = count.astype(p.dtype), (total - count).astype(p.dtype)
        errors = (
            _rounding_error(k, n * p, gap) * (1 - p) + _rounding_error(m, n * (1 - p), -gap) * p
        )
        log_mass = log_binomial_mass(k, m, n, p, 1 - p) - errors / (n * p * (1 - p))
        return jnp.where(count <= total, log_mass, -jnp.inf)

    return _propose(source, n * p, p, log_mass)


def _invert(source: Source, growth: Callable[[int], Floats]) -> Counts:
    """Sample by inversion the count whose mass at k + 1 is `growth(k) / (k + 1)` times that at k.

    Each tail is summed from its own end, so that rare counts on both sides stay accurate.
    """
    first = growth(0)
    count = 36 if is_double(first) else 27  # More has a probability below 1e-19, or 1e-12.
    factors: list[Any] = [1.0, *map(growth, range(count))]
    products = itertools.accumulate(factors, operator.mul)
    masses = [product * (1 / math.factorial(k)) for k, product in enumerate(products)]
    *above, total = itertools.accumulate(reversed(masses))
    tail, is_upper = as_tail(source.words(2), first.dtype)
    level = tail * total
    from_top = sum((mass > level).astype(jnp.int32) for mass in above)
    below = itertools.accumulate(masses[:_PAST_THE_MEDIAN])
    return jnp.where(is_upper, from_top, sum((mass < level).astype(jnp.int32) for mass in below))


@functools.partial(jit, static_argnums=2)
def _poisson(pair: Stream, rate: Floats, shape: Shape) -> Counts:
    rate = stop_gradient(rate)
    small = _invert(Source.of(pair[0], shape), lambda k: rate)
    large = first_accepted(_propose_poisson, pair[1], shape, rate)
    fits = (rate >= 0) & (rate < LARGEST_RATE)
    return jnp.where(fits, jnp.where(rate < SMALL_MEAN, small, large), -1)


def _as_counts(total: Array) -> Counts:
    fits = total < 2.0**31 if jnp.issubdtype(total.dtype, jnp.floating) else total >> 15 >> 15 < 2
    return jnp.where(fits & (total >= 0), stop_gradient(total).astype(jnp.int32), -1)


@functools.partial(jit, static_argnums=4)
def _binomial(pair: Stream, total: Array, p: Floats, q: Floats, shape: Shape) -> Counts:
    total, rarer = _as_counts(total), stop_gradient(jnp.minimum(p, q))
    n, odds = total.astype(rarer.dtype), rarer / (1 - rarer)
    small = _invert(Source.of(pair[0], shape), lambda k: (n - k) * odds)
    large = first_accepted(_propose_binomial, pair[1], shape, total, rarer)
    rare = jnp.where(n * rarer < SMALL_MEAN, small, large)
    return jnp.where((total >= 0) & (rarer >= 0), jnp.where(p > q, total - rare, rare), -1)


def poisson(key: PRNGKeyArray, rate: Floats, shape: Shape) -> Counts:
    return _poisson(streams(key, 2), rate, shape)


def binomial(key: PRNGKeyArray, total: Array, p: Floats, q: Floats, shape: Shape) -> Counts:
    """The successes in `total` trials, where `q` = 1 - p."""
    return _binomial(streams(key, 2), total, p, q, shape)


def negative_binomial(key: PRNGKeyArray, total: Floats, log_odds: Floats, shape: Shape) -> Counts:
    """The successes before `total` failures: a Poisson count at a gamma-distributed rate."""
    own = streams(key, 3)
    base, exponent = gamma_from(own[0], stop_gradient(total), shape)
    return _poisson(own[1:], base * jnp.exp(exponent + log_odds), shape)


def poisson_sum_of_gammas(
    key: PRNGKeyArray, rate: Floats, each: Floats, shape: Shape
) -> tuple[Floats, Scaled]:
    """A Poisson count, and unless it is 0, the sum of so many gamma variables of shape `each`."""
    own, (rate, each) = streams(key, 4), stop_gradient((rate, each))
    count = _poisson(own[:2], rate, shape)
    # Past int32, a count is normal to within the rounding of a float32.
    z = as_normal(Source.of(own[2], shape).words(2), rate.dtype)
    count = jnp.where(count < 0, rate + jnp.sqrt(rate) * z, count.astype(rate.dtype))
    return count, gamma_from(own[3], jnp.maximum(count, 1) * each, shape)


def beta_binomial(key: PRNGKeyArray, total: Array, a: Floats, b: Floats, shape: Shape) -> Counts:
    own = streams(key, 3)
    p, q = beta_from(own[0], stop_gradient(a), stop_gradient(b), shape)
    return _binomial(own[1:], total, p.value, q.value, shape)


def multinomial(key: PRNGKeyArray, total: Array, probs: Floats, shape: Shape) -> Counts:
    """Share out `total` over the last axis of `probs`: each class is a binomial of what is left."""
    probs, total = jnp.moveaxis(stop_gradient(probs), -1, 0), _as_counts(total)
    none = jnp.zeros_like(probs[0])
    _, later = scan(lambda after, own: (after + own, after + own), none, probs[1:], reverse=True)

    def share(left: Counts, step: Any) -> tuple[Counts, Counts]:
        pair, own, others = step
        own = jnp.where(others == 0, 1, own)  # The last possible class takes all that is left.
        count = _binomial(pair, left, own / (own + others), others / (own + others), shape)
        return left - count, count

    pairs = streams(key, 2 * len(later)).reshape(len(later), 2, 2)
    start = varying_like(jnp.broadcast_to(total, shape), lambda: (pairs, probs))
    left, counts = scan(share, start, (pairs, probs[:-1], later))
    counts = jnp.where(total < 0, -1, jnp.concatenate([counts, left[None]]))
    return jnp.moveaxis(counts, 0, -1)
