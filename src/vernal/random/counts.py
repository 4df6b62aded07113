"""Samplers of counts. A count that int32 cannot hold comes out as -1."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.lax import scan, stop_gradient, while_loop
from jaxtyping import Array, Int, PRNGKeyArray

from vernal.core.batched import Shape
from vernal.random.continuous import gamma, open_uniform
from vernal.special.elementary import Floats, select
from vernal.special.logs import Positive
from vernal.special.saddle import log_beta_density, log_gamma_density

Counts = Int[Array, "..."]

_LARGEST_MEAN = 2.0**31 - 2.0**20  # Twenty standard deviations short of the largest int32.


def bernoulli(key: PRNGKeyArray, p: Floats, q: Floats, shape: Shape) -> Counts:
    """1 with probability `p`, and 0 with `q` = 1 - p. A rare outcome of either kind is exact."""
    is_rare = jax.random.bernoulli(key, jnp.minimum(p, q), shape, mode="high")
    return (is_rare != (p > q)).astype(jnp.int32)


def categorical(key: PRNGKeyArray, log_weights: Floats, shape: Shape) -> Counts:
    # The default mode never draws a label less likely than about 1e-7.
    return jax.random.categorical(key, log_weights, shape=shape, mode="high").astype(jnp.int32)


def poisson(key: PRNGKeyArray, rate: Floats, shape: Shape) -> Counts:
    rate = stop_gradient(rate)
    fits = rate < _LARGEST_MEAN
    rate = jnp.where(fits, rate, 0)

    def log_mass(k: Floats) -> Floats:
        return log_gamma_density(k + 1, Positive.of(rate))

    return jnp.where(
        fits, _ratio_of_uniforms(key, log_mass, rate, rate, jnp.floor(rate), shape), -1
    )


def negative_binomial(key: PRNGKeyArray, total: Floats, log_odds: Floats, shape: Shape) -> Counts:
    """The successes before `total` failures: a Poisson count at a gamma-distributed rate."""
    gamma_key, poisson_key = jax.random.split(key)
    return poisson(poisson_key, jnp.exp(gamma(gamma_key, total, shape).log + log_odds), shape)


def binomial(key: PRNGKeyArray, total: Array, p: Positive, q: Positive, shape: Shape) -> Counts:
    """The successes in `total` trials, where `q` = 1 - p."""
    is_mirrored, fits = p.value > q.value, total.astype(p.value.dtype) <= _LARGEST_MEAN
    p, q = stop_gradient(select(is_mirrored, (q, p), (p, q)))
    total = jnp.where(fits, stop_gradient(total), 0).astype(jnp.int32)
    n = total.astype(p.value.dtype)

    def log_mass(k: Floats) -> Floats:
        return jnp.where(k <= n, log_beta_density(k + 1, abs(n - k) + 1, p, q), -jnp.inf)

    mean, mode = n * p.value, jnp.floor((n + 1) * p.value)
    rare = _ratio_of_uniforms(key, log_mass, mean, mean * q.value, mode, shape)
    return jnp.where(fits, jnp.where(is_mirrored, total - rare, rare), -1)


def multinomial(key: PRNGKeyArray, total: Array, probs: Floats, shape: Shape) -> Counts:
    """Share out `total` over the last axis of `probs`: each class is a binomial of what is left."""
    probs = jnp.moveaxis(probs, -1, 0)
    later = jnp.concatenate([jnp.cumsum(probs[:0:-1], 0)[::-1], jnp.zeros_like(probs[:1])])

    def share(left: Counts, step: Any) -> tuple[Counts, Counts]:
        key, own, others = step
        own = jnp.where(others == 0, 1, own)  # The last possible class takes all that is left.
        p, q = (Positive.of(part / (own + others)) for part in (own, others))
        count = binomial(key, left, p, q, shape)
        return left - count, count

    fits = total.astype(probs.dtype) <= _LARGEST_MEAN
    start = jnp.broadcast_to(jnp.where(fits, total, 0), shape).astype(jnp.int32)
    _, counts = scan(share, start, (jax.random.split(key, len(probs)), probs, later))
    return jnp.moveaxis(jnp.where(fits, counts, -1), 0, -1)


def hat_width(variance: Any) -> Any:
    """Half the flat top of a hat that covers every Poisson and binomial of this variance."""
    return math.sqrt(2 / math.e) * (variance + 0.5) ** 0.5 + (1.5 - math.sqrt(3 / math.e))


def _ratio_of_uniforms(
    key: PRNGKeyArray,
    log_mass: Callable[[Floats], Floats],
    mean: Floats,
    variance: Floats,
    mode: Floats,
    shape: Shape,
) -> Counts:
    """Rejection under the table-mountain hat of Stadlober (1990), given the mass up to a factor."""
    width = hat_width(variance)
    # Draws are an offset from a whole number, to keep their last digits past 2^24.
    base, peak = jnp.floor(mean), log_mass(mode)

    def attempt(carry: tuple[Any, Counts]) -> tuple[Any, Counts]:
        key, draws = carry
        key, own = jax.random.split(key)
        u, v = open_uniform(own, (2, *shape), mean.dtype)
        offset = jnp.floor(mean - base + 0.5 + width * (2 * v - 1) / u)
        k = base + offset
        is_accepted = (k >= 0) & ~(2 * jnp.log(u) > log_mass(jnp.maximum(k, 0)) - peak)
        proposal = base.astype(jnp.int32) + offset.astype(jnp.int32)
        return key, jnp.where((draws < 0) & is_accepted, proposal, draws)

    pending = jnp.full(shape, -1, jnp.int32)
    return while_loop(lambda carry: (carry[1] < 0).any(), attempt, (key, pending))[1]
