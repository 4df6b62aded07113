"""Sums that the obvious way would get wrong, or could not bound."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax.lax import stop_gradient

from vernal.special.elementary import Floats

# With a stride of at most a quarter of the standard deviation, these span at least 16 each way.
_POINTS_EACH_WAY = 128


def sum_of_others(x: Floats) -> Floats:
    """`x.sum(-1, keepdims=True) - x`, without the cancellation where one entry dominates."""
    zero = jnp.zeros_like(x[..., :1])
    before = jnp.concatenate([zero, x[..., :-1].cumsum(-1)], -1)
    return before + jnp.concatenate([x[..., :0:-1].cumsum(-1)[..., ::-1], zero], -1)


def expectation(
    function: Callable[[Floats, Floats], Floats],
    log_mass: Callable[[Floats], Floats],
    mean: Floats,
    variance: Floats,
    largest: Any,
) -> Floats:
    """The mean of a smooth `function(k, log_mass(k))` for a Poisson or binomial count k.

    Wide masses are summed at a stride: for so smooth a bell the error is far below rounding.
    Both functions get the counts along a new first axis.
    """
    mean, variance = stop_gradient((mean, variance))
    stride = jnp.maximum(jnp.floor(jnp.sqrt(variance) / 4), 1)
    steps = jnp.arange(-_POINTS_EACH_WAY, _POINTS_EACH_WAY + 1, dtype=mean.dtype)
    k = jnp.floor(mean) + stride * steps.reshape(-1, *[1] * mean.ndim)
    is_possible = (k >= 0) & (k <= largest)
    k = jnp.where(is_possible, k, 0)
    logs = log_mass(k)
    is_possible &= logs > -jnp.inf
    logs = jnp.where(is_possible, logs, 0)
    masses = jnp.where(is_possible, jnp.exp(logs), 0)
    return (masses * jnp.where(is_possible, function(k, logs), 0)).sum(0) / masses.sum(0)
