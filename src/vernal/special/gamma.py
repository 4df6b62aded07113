"""Ratios of gamma functions, free of the cancellation in a difference of `lgamma`."""

import math

import jax.numpy as jnp

from vernal.special.elementary import Floats, is_double, polynomial

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B2, B4, ...

# Stirling's series for log Γ(a + 1/2) less that for log Γ(a), in odd powers of 1 / a.
_HALF_STEP_SERIES = [
    (2.0 ** (1 - 2 * k) - 2) * b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, start=1)
]


def log_half_step_ratio(a: Floats) -> Floats:
    """`log(Γ(a + 1/2) / (Γ(a) sqrt(a)))`, which tends to 0 as `a` grows."""
    # From `start` on, the first omitted term is below rounding. Smaller `a` recur up to there.
    start, terms = (12, 7) if is_double(a) else (4, 4)
    is_small = a < start
    small = jnp.where(is_small, a, 1)
    ratio = math.prod(small + j for j in range(1, start)) / math.prod(
        small + (j + 0.5) for j in range(start)
    )
    recurrence = jnp.log(small * ((small + start) * ratio * ratio)) / 2
    inverse = 1 / jnp.where(is_small, a + start, a)
    series = inverse * polynomial(_HALF_STEP_SERIES[:terms], inverse * inverse)
    return series + jnp.where(is_small, recurrence, 0)
