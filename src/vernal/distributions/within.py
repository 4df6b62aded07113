"""Quantiles of a scalar distribution, given that it lies in an interval.

Probabilities are carried as logs, so the interval may lie so far out that its probability
underflows.
"""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.lax import stop_gradient
from jaxtyping import Array

from vernal.core.skeleton import Packed
from vernal.distributions import evaluation
from vernal.special.bounded import just_below
from vernal.special.elementary import Floats, clip, select
from vernal.special.roots import first_integer, invert_increasing, on_level

# Nearer to a bound of the support, or further out, the derivative of the CDF is out of range.
_LEAST_GAP, _FURTHEST = 1e-30, 1e30
_LEVEL_DENSITY = 0.02  # A log density that changes by less is summed by the midpoint rule.


class Window(NamedTuple):
    """An interval, ends included, with the logs of the mass below, inside and above it."""

    low: Any
    high: Any
    below: Any
    inside: Any
    above: Any

    @staticmethod
    def of(d: Any, low: Floats, high: Floats, inside: Floats) -> "Window":
        before = just_below(low) if d._has_atoms else low
        shape = jnp.broadcast_shapes(low.shape, high.shape, d.batch_shape)
        ends = jnp.stack([jnp.broadcast_to(end, shape) for end in (before, high)])
        below, above = _log_tails(d, ends)
        return Window(low, high, below[0], inside, above[1])

    def log_tails(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """The log CDF and log survival function of `d`, from those within the window."""
        below = jnp.logaddexp(self.below, lower + self.inside)
        return below, jnp.logaddexp(self.above, upper + self.inside)


def _log_tails(d: Any, x: Floats) -> tuple[Floats, Floats]:
    return evaluation.log_tails(d, x) if d._has_both_tails else (d.log_cdf(x), d.log_sf(x))


def quantile(d: Any, window: Window, lower: Floats, upper: Floats) -> Floats:
    """The point with these logs of the window's mass below and above it. `d` is not discrete."""
    below, above = jnp.broadcast_arrays(*window.log_tails(lower, upper))
    log_tail, is_upper = jnp.where(above < below, above, below), above < below
    is_in_range = log_tail > math.log(jnp.finfo(below.dtype).tiny)
    tail = jnp.exp(jnp.where(is_in_range, log_tail, math.log(jnp.finfo(below.dtype).tiny) + 1))
    guess = jnp.where(is_upper, *(d._hooks._rough_quantile(tail, side) for side in (True, False)))
    has_formulas = d._defines("_icdf") and d._defines("_isf") and not d._defines("_rough_quantile")
    is_exact = is_in_range & has_formulas
    x = jnp.where(is_exact, guess, _search(d, window, below - above, guess, is_exact))
    x = x if d._has_atoms else _beside_an_end(d, window, lower, upper, x)
    return clip(x, window.low, window.high)


def _search(d: Any, window: Window, log_odds: Floats, guess: Floats, is_skipped: Any) -> Floats:
    fixed = stop_gradient(Packed(d)).unpack()

    def odds_and_slope(x: Floats) -> tuple[Floats, Floats]:
        (below, above), log_prob = _log_tails(fixed, x), fixed.log_prob(x)
        return below - above, jnp.where(log_prob == -jnp.inf, -1, jnp.exp(log_prob - below - above))

    first, last = fixed.support.bounds
    low, high = jnp.maximum(window.low, first), jnp.minimum(window.high, last)
    low = just_below(low) if d._has_atoms else low  # The bound itself may be the root.
    low, high = (jnp.where(is_skipped, guess, end) for end in (low, high))
    x = invert_increasing(odds_and_slope, *stop_gradient((log_odds, guess)), low, high)
    x = stop_gradient(x)

    margin = _LEAST_GAP + 4 * jnp.finfo(x.dtype).eps * abs(x)
    moves = ~is_skipped & (x - first > margin) & (last - x > margin) & (abs(x) < _FURTHEST)
    moves &= fixed._atom_count(x) == 0
    safe = jnp.where(moves, x, fixed.support._example((), x.dtype))
    return jnp.where(moves, on_level(lambda x: jnp.subtract(*_log_tails(d, x)) - log_odds, safe), x)


def _beside_an_end(d: Any, window: Window, lower: Floats, upper: Floats, x: Floats) -> Floats:
    """Next to an end the CDF barely changes, and the density gives the distance more exactly."""
    outside_low = jnp.minimum(window.below, jnp.logaddexp(window.inside, window.above))
    outside_high = jnp.minimum(window.above, jnp.logaddexp(window.inside, window.below))
    side, end, share, outside = select(
        upper < lower, (-1, window.high, upper, outside_high), (1, window.low, lower, outside_low)
    )
    log_mass = share + window.inside
    is_near = log_mass - outside < math.log(jnp.finfo(x.dtype).eps) / 3
    end = jnp.where(is_near, end, d.support._example((), x.dtype))
    at_end = d.log_prob(end)
    is_near &= jnp.isfinite(at_end)

    def distance(log_density: Floats) -> Floats:
        return side * jnp.exp(jnp.where(is_near, log_mass - log_density, -jnp.inf))

    midway = d.log_prob(end + distance(at_end) / 2)
    is_near &= abs(midway - at_end) < _LEVEL_DENSITY
    return jnp.where(is_near, end + distance(midway), x)


def count(d: Any, window: Window, lower: Floats, upper: Floats, is_skipped: Any) -> Floats:
    """`quantile` for a discrete `d`. Where `is_skipped`, it is any count in the window."""
    below, above = jnp.broadcast_arrays(*window.log_tails(lower, upper))
    first, last = d.support.bounds
    low = jnp.broadcast_to(jnp.maximum(window.low, first), below.shape)
    high = jnp.where(is_skipped, low, jnp.minimum(window.high, last))
    fixed, below, above, low, high = stop_gradient((Packed(d), below, above, low, high))

    def is_reached(k: Floats) -> Array:
        lower, upper = _log_tails(fixed.unpack(), k)
        return jnp.where(above < below, upper <= above, lower >= below)

    return first_integer(is_reached, low, high)
