"""Expectations under any scalar distribution, by one quadrature.

A density is integrated over its quantile levels, by the tanh-sinh rule of Takahasi and Mori (1974),
which copes with any scale, singularity or heavy tail. Counts are summed. A compound joins its
parts' rules.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient

from vernal.core.batched import Shape, broadcast_shapes
from vernal.core.skeleton import Packed
from vernal.distributions import within
from vernal.special.bounded import is_unbounded, just_above, just_below
from vernal.special.elementary import (
    Floats,
    clip,
    divide,
    is_double,
    log_or_minus_inf,
    select,
    sqrt_or_zero,
)
from vernal.special.sums import summation_rule

_DEPTH = 80.0  # The log odds of the outermost level, which is still a float32.
_MOST_COUNTS = 2.0**31
# A moment is unknown if the far points hold the first fraction of it, and diverges at the second.
# The outer quarter of the depth is far, and holds a quarter of a logarithmic divergence.
_UNSETTLED, _DIVERGENT = 1e-4, 0.2
_LOST_MASS = 2e-3


class Rule(NamedTuple):
    """Points along a first axis, and the logs of the probabilities that they stand for."""

    points: Any
    log_weights: Any
    is_far: Any = False  # Near where the rule stops short of the end of a tail.

    def full(self, shape: Shape) -> "Rule":
        """Broadcast, with these axes after the first."""
        arrays = jnp.broadcast_arrays(*self)
        added = range(1, 1 + len(shape) - (arrays[0].ndim - 1))
        return Rule(
            *(jnp.broadcast_to(jnp.expand_dims(a, added), (len(a), *shape)) for a in arrays)
        )

    def times(self, log_factor: Any) -> "Rule":
        return self._replace(log_weights=self.log_weights + log_factor)

    def only(self, is_kept: Any) -> "Rule":
        return self._replace(log_weights=jnp.where(is_kept, self.log_weights, -jnp.inf))

    def between(self, low: Any, high: Any) -> "Rule":
        return self.only((low <= self.points) & (self.points <= high))


def shape_of(d: Any, low: Any, high: Any) -> Shape:
    return broadcast_shapes(d.batch_shape, jnp.shape(low), jnp.shape(high))


def joined(rules: Sequence[Rule], shape: Shape) -> Rule:
    return jax.tree.map(lambda *parts: jnp.concatenate(parts), *(r.full(shape) for r in rules))


def point_mass(place: Any, log_mass: Floats) -> Rule:
    place, log_mass = jnp.broadcast_arrays(jnp.asarray(place, log_mass.dtype), log_mass)
    return Rule(place[None], log_mass[None])


def over_levels(d: Any, low: Any, high: Any) -> Rule:
    """The rule for low <= X <= high, in pieces between the point masses and corners of `d`."""
    dtype, shape = d._float_type, shape_of(d, low, high)
    atoms = list(d._atoms())
    cuts = [clip(jnp.asarray(cut, dtype), low, high) for cut in (*atoms, *d._corners())]
    if is_unbounded((low, high)) and not cuts and d._defines("_icdf") and d._defines("_isf"):
        lower, upper, log_weights, is_far = _levels(dtype, len(shape))
        tail = jnp.exp(jnp.minimum(lower, upper))
        x = jnp.where(upper < lower, d._hooks._isf(tail), d._hooks._icdf(tail))
        return Rule(x, log_weights, is_far).full(shape)

    if len(cuts) > 1:
        cuts = list(jnp.sort(jnp.stack(jnp.broadcast_arrays(*cuts)), 0))
    rule = over_pieces(d, [low, *cuts, high], shape)
    masses = [
        point_mass(x, jnp.where(d._atom_count(x) > 0, d.log_prob(x), -jnp.inf))
        .full(shape)
        .between(low, high)
        for x in (jnp.asarray(atom, dtype) for atom in atoms)
    ]
    return joined([rule, *masses], shape)


def over_pieces(d: Any, cuts: Sequence[Any], shape: Shape) -> Rule:
    """The rule for the open intervals between increasing cuts, which hold no point mass."""
    ends = jnp.stack([jnp.full(shape, cut, d._float_type) for cut in cuts])
    starts, stops = ends[:-1], ends[1:]
    starts, stops = (just_above(starts), just_below(stops)) if d._has_atoms else (starts, stops)
    log_mass = jnp.where(starts < stops, d._log_between(starts, stops), -jnp.inf)
    window = select(log_mass == -jnp.inf, (-jnp.inf, jnp.inf, 0.0), (starts, stops, log_mass))
    lower, upper, log_weights, is_far = _levels(ends.dtype, len(shape) + 1)
    x = within.quantile(d, within.Window.of(d, *window), lower, upper)
    pieces = jnp.broadcast_arrays(x, log_weights + log_mass, is_far)
    return Rule(*(array.reshape(len(x) * len(starts), *shape) for array in pieces))


def _levels(dtype: Any, rank: int) -> list[Any]:
    """The logs of each level, of its complement and of its weight, and whether it is far."""
    reach = math.asinh(_DEPTH / math.pi)
    t = np.linspace(-reach, reach, 256 if is_double(jnp.zeros((), dtype)) else 128)
    log_odds = math.pi * np.sinh(t)
    lower, upper = -np.logaddexp(0, -log_odds), -np.logaddexp(0, log_odds)
    log_weights = np.log(math.pi * np.cosh(t) * (t[1] - t[0])) + lower + upper
    columns = [jnp.asarray(log, dtype) for log in (lower, upper, log_weights)]
    return [c.reshape(-1, *[1] * rank) for c in (*columns, abs(log_odds) > 0.75 * _DEPTH)]


def over_counts(d: Any, low: Any, high: Any) -> Rule:
    """The rule for counts. Far from the median and the ends, its points need not be whole."""
    dtype, shape = d._float_type, shape_of(d, low, high)
    if count := d._class_count:
        labels = jnp.arange(count, dtype=dtype).reshape(count, *[1] * len(shape))
        return Rule(labels, d.log_prob(labels)).full(shape).between(low, high)

    first, last = (jnp.asarray(bound, dtype) for bound in d.support.bounds)
    low, high = jnp.maximum(jnp.ceil(low), first), jnp.minimum(jnp.floor(high), last)
    median = stop_gradient(Packed(d)).unpack().median()
    centre = stop_gradient(jnp.broadcast_to(clip(median, low, high), shape))
    spans = jnp.stack([centre - low, high - centre - 1])
    distance, rest, weights = summation_rule(jnp.minimum(spans, _MOST_COUNTS))
    outward = np.array([-1, 1]).reshape(2, *[1] * len(shape)).astype(dtype)
    ends = jnp.stack([jnp.broadcast_to(end, shape) for end in (low, high)])
    is_cut = spans > _MOST_COUNTS
    from_centre = jnp.stack([centre, centre + 1]) + outward * distance
    x = jnp.where((rest < distance) & ~is_cut, ends - outward * rest, from_centre)
    x = stop_gradient(clip(x, first, last))
    log_weights = log_or_minus_inf(weights) + d._hooks._log_prob(x)
    pieces = (x, log_weights, is_cut & (distance > _MOST_COUNTS / 4))
    return Rule(*(array.reshape(2 * len(x), *shape) for array in pieces)).only(low <= high)


class Moments:
    """The moments of a distribution. They are NaN where its quadrature does not converge."""

    def __init__(self, d: Any) -> None:
        points, logs, self._is_far = d._quadrature(-math.inf, math.inf).full(d.batch_shape)
        self._counts = logs > -jnp.inf
        self.points = jnp.where(self._counts, points, 0)
        total = jnp.exp(logs).sum(0)
        self._logs = jnp.where(self._counts, logs, 0) - jnp.log(total)
        self._spoiled = jnp.where(abs(total - 1) < _LOST_MASS, 1.0, jnp.nan)

    def _moment(self, values: Floats, order: int) -> Floats:
        # The root of a weight goes in first, because a far point's power may overflow.
        terms = jnp.where(self._counts, jnp.exp(self._logs / order) * values, 0) ** order
        total, size = terms.sum(0), stop_gradient(abs(terms).sum(0))
        far = stop_gradient(jnp.where(self._is_far, terms, 0))
        up, down = jnp.maximum(far, 0).sum(0), jnp.maximum(-far, 0).sum(0)
        sign = jnp.where(up > 2 * down, 1.0, jnp.where(down > 2 * up, -1.0, jnp.nan))
        beyond = jnp.where(up + down >= _DIVERGENT * size, sign * jnp.inf, jnp.nan)
        return jnp.where(up + down > _UNSETTLED * size, beyond, total) * self._spoiled

    def mean(self) -> Floats:
        return self._moment(self.points, 1)

    def _deviations(self) -> tuple[Floats, Floats]:
        """The deviations from the mean in units of the mean absolute deviation, and that unit."""
        mean = self.mean()
        deviations = self.points - jnp.where(jnp.isfinite(mean), mean, 0)
        unit = stop_gradient(
            jnp.where(self._counts, jnp.exp(self._logs) * abs(deviations), 0).sum(0)
        )
        unit = jnp.where((unit > 0) & (unit < jnp.inf), unit, 1)
        return divide(deviations, unit), unit

    def stddev(self) -> Floats:
        deviations, unit = self._deviations()
        return unit * sqrt_or_zero(self._moment(deviations, 2))

    def skewness_and_kurtosis(self) -> tuple[Floats, Floats]:
        deviations = self._deviations()[0]
        second, third, fourth = (self._moment(deviations, order) for order in (2, 3, 4))
        return third / second**1.5, fourth / second**2 - 3

    def entropy(self, log_probs: Floats) -> Floats:
        """From the log densities at `points`. Those that have rounded onto a bound must be rare."""
        is_lost = ~jnp.isfinite(log_probs) & (self._logs < math.log(_UNSETTLED**2))
        return self._moment(jnp.where(is_lost | ~self._counts, 0, -log_probs), 1)


def moments_about(offset: Floats, stddev: Floats, skewness: Any, kurtosis: Any) -> list[Floats]:
    """The third and fourth moments of a part whose mean lies at `offset`."""
    third, fourth = (jnp.where(stddev == 0, 0, value) for value in (skewness, kurtosis + 3))
    third, fourth, second = third * stddev**3, fourth * stddev**4, stddev**2
    fourth += offset * (4 * third + offset * (6 * second + offset**2))
    return [third + offset * (3 * second + offset**2), fourth]
