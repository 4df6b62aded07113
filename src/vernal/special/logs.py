"""Probabilities and rates that are carried with their logs, and tails made from them."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from vernal.special.elementary import Floats, log1mexp, log1p, log_or_minus_inf, log_sigmoid

Tails = tuple[Floats, Floats]  # `log_cdf` and `log_sf`.

_NEGLIGIBLE = 1e-18  # Below this, 1 - exp(-x) is x in float64.


def times_log(factor: Floats, log: Floats) -> Floats:
    """`factor * log`, where 0 log 0 is 0 and an infinite result has gradient 0."""
    is_zero = log == -jnp.inf
    product = factor * jnp.where(is_zero, 0, log)
    return jnp.where(is_zero & (factor != 0), jnp.where(factor > 0, -jnp.inf, jnp.inf), product)


class Positive(NamedTuple):
    """A number of at least 0 with its log, either of which may know what the other has lost."""

    value: Any
    log: Any

    @staticmethod
    def of(value: Floats) -> "Positive":
        return Positive(value, log_or_minus_inf(value))

    @staticmethod
    def from_log(log: Floats) -> "Positive":
        """Where the value overflows, it has gradient 0."""
        overflows = jnp.exp(log) == jnp.inf
        return Positive(jnp.where(overflows, jnp.inf, jnp.exp(jnp.where(overflows, 0, log))), log)

    def times(self, factor: Floats) -> "Positive":
        return Positive(self.value * factor, self.log + log_or_minus_inf(factor))


def and_complement(p: Floats) -> tuple[Positive, Positive]:
    """A probability `p`, and `1 - p`."""
    return Positive.of(p), Positive(
        1 - p, jnp.where(p == 1, -jnp.inf, log1p(-jnp.where(p == 1, 0, p)))
    )


def sigmoids(logit: Floats) -> tuple[Positive, Positive]:
    """The probability with this logit, and its complement."""
    first, second = (Positive(jax.nn.sigmoid(u), log_sigmoid(u)) for u in (logit, -logit))
    return first, second


def log_sum_of_two(first: Positive, second: Positive, log_factor: Floats) -> Floats:
    """`log(first + second * exp(log_factor))`, with the true gradient at a weight of 0 too."""
    peak = jax.lax.stop_gradient(jnp.maximum(first.log, second.log + log_factor))
    peak = jnp.where(jnp.isfinite(peak), peak, 0)
    return log_or_minus_inf(times_exp(first, -peak) + times_exp(second, log_factor - peak)) + peak


def times_exp(weight: Positive, log: Floats) -> Floats:
    """`weight * exp(log)`. A weight of 0 has a gradient although its log has none."""
    is_zero = weight.log == -jnp.inf
    exponent = jnp.where(is_zero, log, weight.log + log)
    ceiling = math.log(jnp.finfo(exponent.dtype).max) - 1
    exponent = jnp.where(is_zero & (exponent > ceiling), ceiling, exponent)
    return jnp.where(is_zero, weight.value, 1) * jnp.exp(exponent)


def both_tails(log_tail: Floats, is_lower: Bool[Array, "..."]) -> Tails:
    """Both tails, from the one of them that is not near 0."""
    other = log1mexp(log_tail)
    return jnp.where(is_lower, log_tail, other), jnp.where(is_lower, other, log_tail)


def smaller_side(q: Floats) -> Floats:
    """`min(q, 1 - q)`, with a one-sided derivative at 1/2."""
    return jnp.where(q > 0.5, 1 - q, q)


def hazard_tails(hazard: Positive) -> Tails:
    """The logs of `1 - exp(-hazard)` and of `exp(-hazard)`."""
    is_tiny = hazard.value < _NEGLIGIBLE
    first = jnp.where(is_tiny, hazard.log, log1mexp(-jnp.where(is_tiny, 1, hazard.value)))
    return first, -hazard.value
