"""The log probability of an interval, ends included, for a distribution of numbers.

It is a difference of two tails, on the side where they are small. Where they nearly cancel, the
density is integrated instead.
"""

from typing import Any

import jax.numpy as jnp
from jax.lax import stop_gradient

from vernal.core.batched import held_flags, padded_to
from vernal.core.skeleton import split
from vernal.special.elementary import LOG_2, Floats, log1mexp
from vernal.special.rows import log_sum_exp

# Gauss-Legendre's three points on [0, 1]. They are exact to 1e-7 for a density that changes by less
# than a factor e.
_NODES = (0.5 - 0.15**0.5, 0.5, 0.5 + 0.15**0.5)
_WEIGHTS = (5 / 18, 8 / 18, 5 / 18)
_LOST_ROUNDINGS = 8  # A difference of logs that is smaller than this many ULPs says nothing.


def log_probability(d: Any, low: Floats, high: Floats) -> Floats:
    """Where the ends are equal it is `log_prob`."""
    shape = jnp.broadcast_shapes(low.shape, high.shape, d.batch_shape)
    low, high = jnp.broadcast_to(low, shape), jnp.broadcast_to(high, shape)
    if d._is_discrete:
        low, high = jnp.ceil(low), jnp.floor(high)
    is_exact, is_empty = low == high, low > high
    near, gap = _tail_and_gap(d, low - 1 if d._is_discrete else low, high, ~is_exact & ~is_empty)
    by_points, uses_points = _by_points(d, low, high, stop_gradient(near), stop_gradient(gap))
    by_tails = near + log1mexp(jnp.where(uses_points | (gap <= 0), -1, -gap))
    by_tails = jnp.where(gap <= 0, -jnp.inf, by_tails)
    if d._has_atoms and not d._is_discrete:
        is_atom = d._atom_count(low) > 0
        at_low = jnp.where(is_atom, _used_only(d, is_atom).log_prob(low), -jnp.inf)
        by_tails = log_sum_exp(jnp.stack([by_tails, at_low], -1))
    return jnp.where(is_empty, -jnp.inf, jnp.where(uses_points, by_points, by_tails))


def _tail_and_gap(d: Any, start: Floats, end: Floats, is_used: Any) -> tuple[Floats, Floats]:
    """The log of the tail that holds (start, end], and how far above the tail beyond it that is."""
    before = stop_gradient(_used_only(d, jnp.zeros((), bool)).log_cdf(stop_gradient(start)))
    is_upper = (end == jnp.inf) | (before > -LOG_2)
    ends = jnp.stack([start, end])
    is_finite = jnp.isfinite(ends) & is_used
    counts_below = jnp.stack([before > -jnp.inf, jnp.ones_like(is_used)])
    below = _used_only(d, is_finite & counts_below & ~is_upper).log_cdf(ends)
    above = _used_only(d, is_finite & is_upper).log_sf(ends)
    near, far = jnp.where(is_upper, above, below[::-1])
    is_open = far == -jnp.inf
    return near, jnp.where(is_open, jnp.inf, near - jnp.where(is_open, 0, far))


def _by_points(d: Any, low: Floats, high: Floats, near: Floats, gap: Floats) -> tuple[Floats, Any]:
    """From `log_prob` at three points, and where that is the better way."""
    eps, size = jnp.finfo(low.dtype).eps, jnp.maximum(abs(near), 1)
    is_exact, width = low == high, high - low

    def stacked(numbers: Any) -> Floats:
        return jnp.asarray(numbers, low.dtype).reshape(-1, *[1] * low.ndim)

    if d._is_discrete:
        is_used = (width >= 0) & (width < len(_NODES))
        points = low + stacked(range(len(_NODES)))
        log_probs = _used_only(d, is_used & (points <= high)).log_prob(points)
        terms = jnp.where(points <= high, log_probs, -jnp.inf)
        return log_sum_exp(jnp.moveaxis(terms, 0, -1)), is_used
    # From the cube root on, the difference keeps two thirds of its digits.
    is_lost = gap <= _LOST_ROUNDINGS * eps * size
    is_close = is_lost if d._has_atoms else gap < jnp.minimum(eps ** (1 / 3) * size, 0.5)
    is_narrow = is_close & (width > 0) & (width < jnp.inf)
    if d._has_atoms:
        is_narrow &= d._atom_count(low) == 0
    width = jnp.where(is_narrow, width, 0)
    log_probs = _used_only(d, is_exact | is_narrow).log_prob(low + width * stacked(_NODES))
    terms = log_probs + jnp.log(jnp.where(is_narrow, width, 1) * stacked(_WEIGHTS))
    integral = log_sum_exp(jnp.moveaxis(jnp.where(is_narrow, terms, 0), 0, -1))
    is_gentle = jnp.ptp(log_probs, 0) < 1
    return jnp.where(is_exact, log_probs[0], integral), is_exact | is_narrow & (is_gentle | is_lost)


def _used_only(d: Any, is_used: Any) -> Any:
    """`d`, with no gradient from the other elements, where an overflow would make it NaN."""
    d = padded_to(d, is_used.ndim)
    arrays, skeleton = split(d)

    def guarded(array: Any, is_held: bool) -> Any:
        if not is_used.ndim:
            return stop_gradient(array)
        if is_held or not jnp.issubdtype(array.dtype, jnp.floating):
            return array  # A network's weights would be copied for each element.
        flags = is_used.reshape(is_used.shape + (1,) * (array.ndim - is_used.ndim))
        return jnp.where(flags, array, stop_gradient(array))

    return skeleton.join(map(guarded, arrays, held_flags(d))) if d._is_movable() else d
