"""Probabilities and rates carried with their logs, and CDFs and survival functions from them."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from vernal.special.elementary import LOG_2, Floats, log1mexp, log1p, log_or_minus_inf, select

Tails = tuple[Floats, Floats]  # `log_cdf` and `log_sf`.

_STEP_ULPS = 8
_NEGLIGIBLE = 1e-18  # Below this, 1 - exp(-x) is x in float64.


def times_log(factor: Floats, log: Floats) -> Floats:
    """`factor * log`, where 0 log 0 is 0 and an infinite result has gradient 0."""
    is_zero = log == -jnp.inf
    product = factor * jnp.where(is_zero, 0, log)
    return jnp.where(is_zero & (factor != 0), jnp.where(factor > 0, -jnp.inf, jnp.inf), product)


class Positive(NamedTuple):
    """A non-negative number and its log. Each may stay accurate where the other does not."""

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


def value_of(x: Floats | Positive) -> Floats:
    return x.value if isinstance(x, Positive) else x


def scaled(x: Floats | Positive, factor: Floats) -> Floats | Positive:
    return x.times(factor) if isinstance(x, Positive) else x * factor


def and_complement(p: Floats) -> tuple[Positive, Positive]:
    """A probability `p`, and `1 - p`."""
    return Positive.of(p), Positive(
        1 - p, jnp.where(p == 1, -jnp.inf, log1p(-jnp.where(p == 1, 0, p)))
    )


def sigmoids(logit: Floats) -> tuple[Positive, Positive]:
    """The probability with this logit, and its complement."""
    is_negative = logit < 0
    odds = jnp.exp(jnp.where(is_negative, logit, -logit))  # Of the less likely outcome.
    likely = Positive(1 / (1 + odds), -log1p(odds))
    unlikely = Positive(odds * likely.value, jnp.where(is_negative, logit, -logit) + likely.log)
    return select(is_negative, unlikely, likely), select(is_negative, likely, unlikely)


def log_inflated(gate: Positive, rest: Positive, log: Floats) -> Floats:
    """`log(gate + rest * exp(log))` for `rest` = 1 - gate, with the true gradient at 0 and 1."""
    shift = jax.lax.stop_gradient(jnp.maximum(gate.log, rest.log + log))
    shift = jnp.where(jnp.isfinite(shift), shift, 0)
    direct = log_or_minus_inf(times_exp(gate, -shift) + times_exp(rest, log - shift)) + shift
    is_high = (direct > -LOG_2) & (log <= 0)
    shortfall = jnp.where(is_high, rest.value, 0) * jnp.expm1(jnp.where(is_high, log, 0))
    return jnp.where(is_high, log1p(shortfall), direct)


def times_exp(weight: Positive, log: Floats) -> Floats:
    """`weight * exp(log)`. A weight of 0 has a gradient although its log has none."""
    is_zero = weight.log == -jnp.inf
    exponent = jnp.where(is_zero, log, weight.log + log)
    ceiling = math.log(jnp.finfo(exponent.dtype).max) - 1
    exponent = jnp.where(is_zero & (exponent > ceiling), ceiling, exponent)
    return jnp.where(is_zero, weight.value, 1) * jnp.exp(exponent)


def both_tails(log_tail: Floats, is_lower: Bool[Array, "..."]) -> Tails:
    """The log CDF and log survival function, from whichever of those logs is not near 0."""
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


def on_step(q: Floats, side: Any) -> Floats:
    """A probability, nudged to `side` by a CDF's rounding error, so that a tie at a step counts."""
    tail = smaller_side(q)
    return q + side * _STEP_ULPS * jnp.finfo(q.dtype).eps * tail * (1 - jnp.log(tail))
