"""The monotone rational-quadratic spline of Gregory and Delbourgo (1982) and Durkan et al. (2019).

Each formula is a ratio of sums of positive terms, so nothing cancels however steep a bin is.
"""

import functools
import itertools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import custom_jvp

from vernal.core.kernels import standard_promotion
from vernal.special.elementary import Floats, clip

Pair = tuple[Any, ...]


class Bins(NamedTuple):
    """The relative sizes of K bins and the slopes at their knots, on a last axis.

    With K - 1 slopes, the outer two are 1. With K, the first is also the last.
    """

    widths: Floats
    heights: Floats
    slopes: Floats
    low: float
    high: float


def edges(sizes: Floats, low: float, high: float) -> Floats:
    """The K + 1 ends of bins of these relative sizes, on a last axis."""
    sums = jnp.cumulative_sum(sizes, axis=-1, include_initial=True)
    return low + (high - low) * (sums / sums[..., -1:])


def forward(bins: Bins, x: Floats) -> tuple[Floats, Floats]:
    """The value at an x between the outer knots, and the log of the derivative."""
    return _spline(*_bins_first(bins, x), x, (bins.low, bins.high), 0)


def inverse(bins: Bins, y: Floats) -> tuple[Floats, Floats]:
    """The x of a y between the outer knots, and the log of the derivative dx/dy."""
    return _spline(*_bins_first(bins, y), y, (bins.low, bins.high), 1)


def _bins_first(bins: Bins, point: Floats) -> list[Floats]:
    rank = max(point.ndim + 1, *(own.ndim for own in bins[:3]))
    return [jnp.moveaxis(jnp.expand_dims(own, range(rank - own.ndim)), -1, 0) for own in bins[:3]]


class _Place(NamedTuple):
    """Where a point lies. Each pair is for x and y, or for the two knots of its bin."""

    number: Floats
    totals: Pair  # Of the relative sizes.
    ends: tuple[Pair, Pair]
    extents: Pair
    ratios: Pair  # The slopes at the knots, over that of the secant.
    shares: Pair  # How far through the bin the point is.


@functools.partial(custom_jvp, nondiff_argnums=(4, 5))
def _spline(
    widths: Floats, heights: Floats, slopes: Floats, point: Floats, interval: Any, side: int
) -> Pair:
    """`side` is 0 if the point is an x, and 1 if it is a y."""
    return _results(_located(widths, heights, slopes, point, interval, side), side)


def _located(
    widths: Floats, heights: Floats, slopes: Floats, point: Floats, interval: Any, side: int
) -> _Place:
    low, high = interval
    index, totals, left, right = _search(
        widths, heights, slopes, (point - low) / (high - low), side
    )
    ends = []
    for axis, total in enumerate(totals):
        start, end = (low + knot[axis] * ((high - low) / total) for knot in (left, right))
        ends.append((start, jnp.where(index == len(widths) - 1, high, end)))
    # A bin whose ends have rounded together is taken to be about one float wide.
    least = jnp.finfo(point.dtype).eps * (high - low) / 8
    width, height = extents = tuple(jnp.maximum(end - start, least) for start, end in ends)
    ratios = left[2] * (width / height), right[2] * (width / height)
    given = clip((point - ends[side][0]) / extents[side], 0, 1)
    shares = (_share_of_x(given, *ratios), given) if side else (given, _share_of_y(given, *ratios))
    return _Place(index, totals, tuple(ends), extents, ratios, shares)


def _share_of_y(t: Floats, left: Floats, right: Floats) -> Floats:
    below = t * (t + left * (1 - t))
    return below / (below + (1 - t) * (1 - t + right * t))


def _share_of_x(u: Floats, left: Floats, right: Floats) -> Floats:
    """The odds r = t / (1 - t) solve (1 - u) r^2 + 2 b r - u = 0."""
    b = ((1 - u) * left - u * right) / 2
    larger = jnp.sqrt(b * b + (1 - u) * u) + jnp.where(b < 0, -b, b)
    return jnp.where(b < 0, larger, u) / (larger + jnp.where(b < 0, 1 - u, u))


def _quadratics(place: _Place) -> Pair:
    """The derivative of one share in the other is the first over the square of the second."""
    t, (left, right) = place.shares[0], place.ratios
    both, rest = t * (1 - t), 1 - t
    top = right * t * t + 2 * both + left * rest * rest
    return top, t * t + rest * rest + (left + right) * both


def _results(place: _Place, side: int) -> Pair:
    (start, end), share = place.ends[1 - side], place.shares[1 - side]
    # From the nearer end, so that it passes neither.
    value = jnp.where(share < 0.5, start + share * (end - start), end - (1 - share) * (end - start))
    (top, bottom), (width, height) = _quadratics(place), place.extents
    log_slope = jnp.log((height / width) * top / (bottom * bottom))
    return value, -log_slope if side else log_slope


@_spline.defjvp
@standard_promotion()
def _spline_jvp(interval: Any, side: int, primals: Any, tangents: Any) -> tuple[Pair, Pair]:
    """By hand, since the derivatives of the search and of the root take far longer to compile."""
    widths, heights, slopes, point = primals
    place = _located(widths, heights, slopes, point, interval, side)
    (t, u), (left, right), (top, bottom) = place.shares, place.ratios, _quadratics(place)
    over_top, over_bottom = 1 / top, 1 / bottom
    over_width, over_height = over_extents = [1 / extent for extent in place.extents]

    # From here, d_ marks a change. `moves` has that of the point at a fixed share, in x and in y.
    moves, growths = [], []
    for axis in range(2):
        d_start, d_end = _changes_of_ends(tangents[axis], place, axis, interval)
        moves.append(d_start + place.shares[axis] * (d_end - d_start))
        growths.append((d_end - d_start) * over_extents[axis])
    d_log_secant, over_secant = growths[1] - growths[0], place.extents[0] * over_height
    d_slopes = _changes_of_slopes(tangents[2], place.number, len(widths))
    d_left, d_right = (
        d_slope * over_secant - ratio * d_log_secant
        for d_slope, ratio in zip(d_slopes, place.ratios, strict=True)
    )
    both, rest = t * (1 - t) * over_bottom, 1 - t
    bend = both * ((1 - u) * d_left - u * d_right)  # The change of u at a fixed t.
    if side:
        d_t = ((tangents[3] - moves[1]) * over_height - bend) * (bottom * bottom * over_top)
        d_value = moves[0] + place.extents[0] * d_t
    else:
        d_t = (tangents[3] - moves[0]) * over_width
        d_value = moves[1] + place.extents[1] * (top * over_bottom * over_bottom * d_t + bend)
    curvature = 2 * (right * t + rest - t - left * rest) * over_top
    curvature -= 2 * (left + right - 2) * (rest - t) * over_bottom
    d_log_slope = d_log_secant + curvature * d_t
    d_log_slope += (rest * rest * over_top - 2 * both) * d_left
    d_log_slope += (t * t * over_top - 2 * both) * d_right
    return _results(place, side), (d_value, -d_log_slope if side else d_log_slope)


def _changes_of_ends(d_sizes: Floats, place: _Place, axis: int, interval: Any) -> list[Floats]:
    """As masked sums, so that reverse mode fills the gradient of all sizes in one pass."""
    (low, high), numbers = interval, _numbered(d_sizes, place.number)
    d_total, over_total = d_sizes.sum(0), 1 / place.totals[axis]
    sums = (jnp.where(numbers < place.number + end, d_sizes, 0).sum(0) for end in range(2))
    pairs = zip(sums, place.ends[axis], strict=True)
    return [((high - low) * d_sum - (end - low) * d_total) * over_total for d_sum, end in pairs]


def _changes_of_slopes(d_slopes: Floats, index: Floats, count: int) -> list[Floats]:
    numbers, extra = _numbered(d_slopes, index), len(d_slopes) - count
    knots = index, index + 1 if extra else jnp.where(index + 1 == count, 0, index + 1)
    return [jnp.where(numbers + (extra < 0) == knot, d_slopes, 0).sum(0) for knot in knots]


def _numbered(values: Floats, like: Floats) -> np.ndarray:
    return np.arange(len(values), dtype=like.dtype).reshape(-1, *[1] * like.ndim)


def _search(widths: Floats, heights: Floats, slopes: Floats, share: Floats, side: int) -> Any:
    """The number of the bin, the total sizes, and for each of its knots the sizes before it and its
    slope. A point on a knot belongs to the bin that starts there, if there is one."""
    sizes = [jnp.unstack(own) for own in (widths, heights)]
    sums = [[jnp.zeros((), share.dtype), *itertools.accumulate(own)] for own in sizes]
    own, one = jnp.unstack(slopes), jnp.ones((), share.dtype)
    every = {-1: (one, *own, one), 0: (*own, own[0]), 1: own}[len(slopes) - len(widths)]
    knots = list(zip(*sums, every, strict=True))
    target, found, index = share * sums[side][-1], [*knots[0], *knots[1]], jnp.zeros_like(share)
    for left, right in itertools.pairwise(knots[1:]):
        is_past = target >= left[side]
        found = [jnp.where(is_past, *pair) for pair in zip((*left, *right), found, strict=True)]
        index += is_past
    return index, knots[-1][:2], found[:3], found[3:]
