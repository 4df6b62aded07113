"""The average over a density, on panels that are halved until they isolate each jump and kink.

The halving first finds where the probability is, which compiles far faster than quantiles do. A
panel counts with its exact probability, and the density only weighs the points inside it. The edges
stay fixed while the parameters change, so that a derivative sees probability cross a jump. Arrays
are (panels, *batch).
"""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient, while_loop
from numpy.polynomial import chebyshev

from vernal.core.kernels import numeric_kernel
from vernal.core.skeleton import Packed
from vernal.core.trees import is_traced
from vernal.distributions import Distribution, between
from vernal.distributions.averaging import shape_of
from vernal.special.bounded import just_above, just_below
from vernal.special.elementary import Floats, clip, log_or_minus_inf, select
from vernal.stats.expectations.averages import (
    Average,
    Function,
    normalised,
    tolerance,
    values_of,
    weighted,
)

_EDGES = 2048  # About 600 cover a density. A jump takes 15 more in float32, and 30 in float64.
_MOST_ROUNDS = 200
_DEGREE = 8
_LARGEST_SHARE = 1 / 256  # Of the probability in a panel, so that no narrow feature is missed.
_LARGEST_FALL = 2.0  # Of the log of a tail across a panel.
_AIM = 1e-4  # A panel is halved while its error is above this share of the tolerance.
# Logs of a tail's share: where it is cut off, and from where on it must add nothing to the result.
_DEPTH, _FAR = -80.0, -60.0
_NARROW = 0.01  # A range with less of its tail's probability is integrated by its density alone.


class _Panels(NamedTuple):
    edges: Any
    x: Any  # Points in each panel, along a new first axis.
    logs: Any  # Of the density there.
    lower: Any  # The logs of the tails at the edges.
    upper: Any


class _Parts(NamedTuple):
    """What each panel adds to the average."""

    shares: Any
    means: Any
    sizes: Any
    errors: Any
    depths: Any  # The log share of the tail that starts with the panel.
    log_mass: Any


class _Search(NamedTuple):
    edges: Any
    has_changed: Any
    round: Any


def integrated(d: Distribution, function: Function, low: Floats, high: Floats) -> Average:
    edges, low, high = _first_edges(d, low, high)
    fixed, start, end = stop_gradient(Packed((d, low, high))).unpack()

    def refine(state: _Search) -> _Search:
        panels = _measured(fixed, state.edges, start, end)
        edges, has_changed = _halved(panels, values_of(function, panels.x))
        return _Search(edges, has_changed, state.round + 1)

    def continues(state: _Search) -> Any:
        return state.has_changed & (state.round < _MOST_ROUNDS)

    # A loop of JAX's would compile again for each new function.
    state = _Search(edges, np.True_, 0)
    while not is_traced(state.edges) and continues(state):
        state = refine(state)
    edges = while_loop(continues, refine, state).edges if is_traced(state.edges) else state.edges
    panels = _measured(d, edges, low, high)
    return _total(panels, values_of(function, panels.x))


@functools.cache
def _rule() -> tuple[Any, Any, Any]:
    """Clenshaw and Curtis's nodes and weights on [0, 1], and the two highest coefficients.

    The ends are nodes, so no jump can hide next to one.
    """
    nodes = np.sin(np.linspace(0, np.pi / 2, _DEGREE + 1)) ** 2
    series = np.linalg.inv(chebyshev.chebvander(2 * nodes - 1, _DEGREE))
    return nodes, chebyshev.chebval(1, chebyshev.chebint(series, lbnd=-1, scl=0.5)), series[-2:]


def _column(values: np.ndarray, like: Floats) -> Floats:
    return jnp.asarray(values.reshape(values.shape + (1,) * like.ndim), like.dtype)


def _reach(like: Floats) -> float:
    """Where an infinite range ends. Squares of it are still floats."""
    return float(jnp.finfo(like.dtype).max) ** 0.5 / 4


@numeric_kernel
def _first_edges(d: Distribution, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
    """One panel, whose end the spare edges repeat, and the range cut down to the support."""
    shape, (first, last) = shape_of(d, low, high), d.support.bounds
    low, high = (jnp.broadcast_to(clip(end, first, last), shape) for end in (low, high))
    start, end = (jnp.clip(stop_gradient(x), -_reach(x), _reach(x)) for x in (low, high))
    return jnp.concatenate([start[None], jnp.broadcast_to(end, (_EDGES - 1, *shape))]), low, high


@numeric_kernel
def _measured(d: Distribution, edges: Floats, low: Floats, high: Floats) -> _Panels:
    # The outer edges move with the range.
    edges = jnp.where(edges <= low, low, jnp.where(edges >= high, high, edges))
    start, width = edges[:-1], jnp.diff(edges, axis=0)
    x = start + width * _column(_rule()[0], start)
    # The function or the density may be infinite at an end of the range.
    x += stop_gradient(jnp.clip(x, just_above(edges[0]), just_below(edges[-1])) - x)
    lower, upper = d.log_cdf(edges), d.log_sf(edges)
    is_used = (width > 0) & (_depths(lower, upper) > _DEPTH)
    logs = between.used_only(d, is_used).log_prob(jnp.where(is_used, x, stop_gradient(x)))
    logs = jnp.where(is_used & (logs < jnp.inf), logs, -jnp.inf)
    return _Panels(edges, x, logs, lower, upper)


def _unit(lower: Floats, upper: Floats) -> Floats:
    """The log of the smaller tail that holds the whole range."""
    unit = stop_gradient(jnp.minimum(lower[-1], upper[0]))
    return jnp.where(unit == -jnp.inf, 0, unit)


def _depths(lower: Floats, upper: Floats) -> Floats:
    return jnp.minimum(lower[1:], upper[:-1]) - _unit(lower, upper)


def _shares(lower: Floats, upper: Floats, by_density: Floats) -> tuple[Floats, Floats]:
    """Each panel's share of the probability, and the log of the whole.

    They are differences of the smaller tail, whose rounding errors cancel from panel to panel.
    """
    unit = _unit(lower, upper)
    below, above = (jnp.exp(clip(log - unit, -jnp.inf, 1)) for log in (lower, upper))
    masses = jnp.where((upper < lower)[:-1], -jnp.diff(above, axis=0), jnp.diff(below, axis=0))
    is_narrow = masses.sum(0) < _NARROW
    total = jnp.where(is_narrow, 1, masses.sum(0))
    return select(is_narrow, normalised(by_density), (masses / total, unit + jnp.log(total)))


def _parts(panels: _Panels, values: Floats) -> _Parts:
    (_, weights, highest), (edges, _, logs, lower, upper) = _rule(), panels
    within, by_density = normalised(logs + jnp.log(_column(weights, logs[0])))
    # Between two floats next to a pole the density is lost, but the points are alike.
    within = jnp.where(by_density == -jnp.inf, 1 / len(weights), within)
    depths = _depths(lower, upper)
    values = jnp.where(depths > _DEPTH, values, 0)
    means, sizes = (weighted(within, v).sum(0) for v in (values, abs(values)))
    rest = weighted(within, values - means)
    errors = abs((_column(highest / weights, means) * rest).sum(1)).sum(0)
    by_density += log_or_minus_inf(jnp.diff(edges, axis=0))
    shares, log_mass = _shares(lower, upper, by_density)
    return _Parts(shares, means, sizes, errors, depths, log_mass)


def _middles(start: Floats, end: Floats) -> Floats:
    """Halfway in magnitude if the ends are of different orders, so that any scale is found soon."""
    small, large = jnp.minimum(abs(start), abs(end)), jnp.maximum(abs(start), abs(end))
    small = jnp.maximum(small, jnp.finfo(start.dtype).tiny)
    geometric = jnp.sign(start + end) * jnp.sqrt(small) * jnp.sqrt(large)
    middles = jnp.where(large > 4 * small, geometric, (start + end) / 2)
    return jnp.where((start < 0) & (end > 0), 0, middles)


@numeric_kernel
def _halved(panels: _Panels, values: Floats) -> tuple[Floats, Any]:
    """The edges with the worst panels halved, and whether any was."""
    parts, (edges, _, _, lower, upper) = _parts(panels, stop_gradient(values)), panels
    middles, last = _middles(edges[:-1], edges[1:]), edges[-1]
    can_split = (edges[:-1] < middles) & (middles < edges[1:])
    fall = jnp.maximum(jnp.diff(lower, axis=0), -jnp.diff(upper, axis=0))
    is_coarse = (parts.shares > _LARGEST_SHARE) | (fall > _LARGEST_FALL) & (parts.depths > _DEPTH)
    allowed = _AIM * tolerance(edges) * weighted(abs(parts.shares), parts.sizes).sum(0)
    is_rough = weighted(abs(parts.shares), parts.errors) > allowed
    is_split = can_split & jnp.where((is_coarse & can_split).any(0), is_coarse, is_rough)
    is_split &= is_split.sum(0) < (edges == last).sum(0)  # Else the spare edges have run out.
    every = jnp.concatenate([edges, jnp.where(is_split, middles, last)])
    return jnp.sort(every, 0)[: len(edges)], is_split.any()


@numeric_kernel
def _total(panels: _Panels, values: Floats) -> Average:
    (shares, means, sizes, errors, depths, log_mass), edges = _parts(panels, values), panels.edges
    is_far = (depths < _FAR) | (jnp.maximum(-edges[:-1], edges[1:]) > _reach(edges) / 16)
    # A large share lies between two floats, where only the neighbours show how the function varies.
    steps = jnp.where(
        jnp.minimum(depths[:-1], depths[1:]) > _DEPTH, abs(jnp.diff(means, axis=0)), 0
    )
    steps = jnp.pad(steps, [(1, 1)] + [(0, 0)] * (means.ndim - 1))
    errors += jnp.where(shares > _LARGEST_SHARE, steps[:-1] + steps[1:], 0)
    errors += jnp.where(is_far, sizes, 0)
    size, error = (weighted(abs(shares), part).sum(0) for part in (sizes, errors))
    # A share that has rounded to 0 may still have a derivative.
    mean = (shares * jnp.where(jnp.isfinite(means), means, 0)).sum(0)
    return Average(mean, log_mass, (error <= tolerance(mean) * size) & (size < jnp.inf))
