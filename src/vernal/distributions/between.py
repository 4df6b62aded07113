"""The log probability of an interval, ends included, for a scalar distribution.

It is a difference of two values of the CDF or of the survival function, whichever is smaller. Where
they nearly cancel, the density is integrated, or the masses are summed, from three points.
"""

from typing import Any

import jax.numpy as jnp
from jax.lax import stop_gradient

from vernal.core.batched import held_flags, padded_to
from vernal.core.skeleton import Packed, split
from vernal.distributions import evaluation
from vernal.special.elementary import LOG_2, Floats
from vernal.special.partials import Sloped, with_partials

# Gauss-Legendre's three points on [0, 1]. They are exact to 1e-7 for a density that changes by less
# than a factor e.
_NODES = (0.5 - 0.15**0.5, 0.5, 0.5 + 0.15**0.5)
_WEIGHTS = (5 / 18, 8 / 18, 5 / 18)
_LOST_ULPS = 8  # A difference of logs that is smaller than this many ULPs says nothing.


def log_probability(d: Any, low: Floats, high: Floats) -> Floats:
    """Where the ends are equal it is `log_prob`."""
    shape = jnp.broadcast_shapes(low.shape, high.shape, d.batch_shape)
    low, high = jnp.broadcast_to(low, shape), jnp.broadcast_to(high, shape)
    if d._is_discrete:
        low, high = jnp.ceil(low), jnp.floor(high)
    near, far = _tails(d, low - 1 if d._is_discrete else low, high, low < high)
    terms, uses_points = _points(d, low, high, *stop_gradient((near, far)))
    if d._has_atoms and not d._is_discrete:
        is_atom = (d._atom_count(low) > 0) & (low < high)
        at_low = jnp.where(is_atom, used_only(d, is_atom).log_prob(low), -jnp.inf)
    else:
        at_low = jnp.full_like(near, -jnp.inf)
    # Either way it is a sum of three terms, less a fourth.
    by_tails = jnp.stack([near, at_low, jnp.full_like(near, -jnp.inf)])
    terms = jnp.where(low > high, -jnp.inf, jnp.where(uses_points, terms, by_tails))
    return _log_of_sum_less(*terms, jnp.where(uses_points, -jnp.inf, far))


@with_partials
def _log_of_sum_less(*logs: Floats) -> Sloped:
    """log(exp(a) - exp(d) + exp(b) + exp(c)), for d at most a."""
    a, b, c, d = logs
    peak = stop_gradient(jnp.maximum(jnp.maximum(a, b), c))
    unit = jnp.where(jnp.isfinite(peak), peak, 0)
    shares = [jnp.exp(log - unit) for log in logs]
    kept = -jnp.expm1(jnp.minimum(d - jnp.where(a == -jnp.inf, 0, a), 0))
    total = shares[0] * kept + shares[1] + shares[2]
    slopes = [share / jnp.where(total == 0, 1, total) for share in shares]
    slopes[-1] = -slopes[-1]
    return Sloped(unit + jnp.log(total), [lambda slope=slope: slope for slope in slopes])


def _tails(d: Any, start: Floats, end: Floats, is_used: Any) -> tuple[Floats, Floats]:
    """The logs of the tail that holds (start, end], and of the part of it beyond that."""
    ends = jnp.stack([start, end])
    is_finite = jnp.isfinite(ends) & is_used
    if d._has_both_tails:
        below, above = evaluation.log_tails(used_only(d, is_finite), ends)
        near, far = jnp.where((end == jnp.inf) | (below[0] > -LOG_2), above, below[::-1])
        return near, far
    before = stop_gradient(Packed(d)).unpack().log_cdf(stop_gradient(start))
    is_upper = _stored((end == jnp.inf) | (before > -LOG_2))
    counts_below = jnp.stack([before > -jnp.inf, jnp.ones_like(is_used)])
    below = used_only(d, is_finite & counts_below & ~is_upper).log_cdf(ends)
    above = used_only(d, is_finite & is_upper).log_sf(ends)
    near, far = jnp.where(is_upper, above, below[::-1])
    return near, far


def _points(d: Any, low: Floats, high: Floats, near: Floats, far: Floats) -> tuple[Floats, Any]:
    """The logs of three terms of `log_prob`, and where their sum is the better way."""
    eps, size = jnp.finfo(low.dtype).eps, jnp.maximum(abs(near), 1)
    width, gap = high - low, jnp.where(far == -jnp.inf, jnp.inf, near - far)
    is_lost = gap <= _LOST_ULPS * eps * size
    # From the cube root on, the difference keeps two thirds of its digits.
    is_close = gap < jnp.minimum(eps ** (1 / 3) * size, 0.5)
    if d._has_atoms and not d._is_discrete:
        is_close = is_lost & (d._atom_count(low) == 0)
    is_exact = (width >= 0) & (width < len(_NODES)) if d._is_discrete else width == 0
    is_used = _stored(is_exact | is_close & (width > 0) & (width < jnp.inf))
    rule = _simpson_on_integers if d._is_discrete else _gauss_legendre
    offsets, weights = rule(jnp.where(is_used, width, 0))
    log_probs = used_only(d, is_used).log_prob(low + offsets)
    terms = jnp.where(
        weights > 0, log_probs + jnp.log(jnp.where(weights > 0, weights, 1)), -jnp.inf
    )
    is_gentle = abs(log_probs[0] - log_probs[1]) + abs(log_probs[1] - log_probs[2]) < 1
    return terms, _stored(is_exact | is_used & (is_gentle | is_lost))


def _stacked(numbers: Any, like: Floats) -> Floats:
    return jnp.asarray(numbers, like.dtype).reshape(-1, *[1] * like.ndim)


def _gauss_legendre(width: Floats) -> tuple[Floats, Floats]:
    """The offsets and weights of the points. A width of 0 stands for the density itself."""
    weights = jnp.where(width == 0, _stacked([1, 0, 0], width), width * _stacked(_WEIGHTS, width))
    return width * _stacked(_NODES, width), weights


def _simpson_on_integers(width: Floats) -> tuple[Floats, Floats]:
    """The sum of a parabola from 0 to `width`, from both ends and the middle."""
    middle, count, end = jnp.floor(width / 2), width + 1, jnp.maximum(width, 1)
    at_middle = count * end * (end - 1) / (6 * jnp.maximum(middle, 1) * (end - middle))
    at_end = jnp.where(width == 0, 0, count / 2 - at_middle * middle / end)
    weights = jnp.stack([count - at_middle - at_end, at_middle, at_end])
    return jnp.stack([jnp.zeros_like(width), middle, width]), weights


def used_only(d: Any, is_used: Any) -> Any:
    """`d`, with no gradient from the other elements, where an overflow would make it NaN."""
    d, is_used = padded_to(d, is_used.ndim), _stored(is_used)
    arrays, skeleton = split(d)

    def guarded(array: Any, is_held: bool) -> Any:
        if is_held or not jnp.issubdtype(array.dtype, jnp.floating):
            return array  # A network's weights would be copied for each element.
        mask = is_used.reshape(is_used.shape + (1,) * (array.ndim - is_used.ndim))
        return jnp.where(mask, array, stop_gradient(array))

    return skeleton.join(map(guarded, arrays, held_flags(d))) if d._is_movable() else d


def _stored(mask: Any) -> Any:
    """The same mask. A reduction ends a kernel, or XLA would compute it again at each use."""
    return jnp.stack([mask, jnp.zeros_like(mask)]).any(0)
