"""A distribution that is restricted to an interval."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from vernal import constraints, random
from vernal.core.batched import Shape
from vernal.distributions import within
from vernal.distributions.averaging import Rule, shape_of
from vernal.distributions.compound.bounded import Bounded, PartialMoments
from vernal.distributions.compound.far_counts import FarCounts
from vernal.special.bounded import is_unbounded, just_above
from vernal.special.elementary import Floats, log1p, log_sigmoid, select, sqrt_or_zero
from vernal.special.logs import Tails, on_step
from vernal.special.rows import log_sum_exp


class Truncated(Bounded):
    """A truncated distribution: that of a scalar X ~ `base`, given that low <= X <= high.

    Everything is computed from the base's log CDF and log survival function, so the interval may
    lie far out in a tail. For a normal, `TruncatedNormal` is faster.

    Args:
        base: A scalar distribution, continuous or discrete, that has a CDF.
        low: The lowest value, which may be -inf. For a discrete base it is a whole number.
        high: The highest value, which may be inf.

    >>> round(float(dist.Truncated(dist.Exponential(2.0), low=500.0).mean()), 2)
    500.5
    >>> round(float(dist.Truncated(dist.Poisson(1.0), low=1).prob(1)), 4)
    0.582
    """

    __init__ = Bounded.__init__

    def _requirements(self) -> dict[str, Any]:
        low, high = self.support.bounds
        fault = "has no probability between low and high. Give bounds that overlap its support."
        return super()._requirements() | {fault: ~(low > high if self._has_atoms else low >= high)}

    @property
    def support(self) -> constraints.Constraint:
        make = constraints.integer_interval if self._is_discrete else constraints.interval
        first, last = self.base.support.bounds
        low = jnp.where(self.low < first, first, self.low)
        return make(low, jnp.where(self.high > last, last, self.high))

    def _log_mass(self) -> Floats:
        return self.base._log_between(self.low, self.high)

    def _log_prob(self, x: Floats) -> Floats:
        log_mass = self._log_mass()
        rough, far = self.base.log_prob(x) - log_mass, self._far_counts(log_mass)
        return rough if far is None else far.log_prob(x, rough)

    def _far_counts(self, log_mass: Floats) -> FarCounts | None:
        """`log_mass` is that of the interval, or roughly so."""
        if not self.base._defines("_log_mass_ratio"):
            return None
        return FarCounts.of(self.base, *self.support.bounds, log_mass)

    def _log_prob_at_nodes(self, x: Floats) -> Floats:
        return self._base_at_nodes(x) - self._log_mass()

    def _log_between(self, low: Floats, high: Floats) -> Floats:
        start, end = jnp.maximum(low, self.low), jnp.minimum(high, self.high)
        # An interval that only touches a bound has no mass, though a point there has a density.
        is_empty = (start == end) & (low < high) & (self.base._atom_count(start) == 0)
        return jnp.where(is_empty, -jnp.inf, self.base._log_between(start, end) - self._log_mass())

    def _log_tails(self, x: Floats) -> Tails:
        after = x + 1 if self._is_discrete else just_above(x) if self._has_atoms else x
        low, x, after, high = (
            jnp.broadcast_to(end, jnp.broadcast_shapes(x.shape, self.batch_shape))
            for end in (self.low, x, after, self.high)
        )
        below, above = self.base._log_between(jnp.stack([low, after]), jnp.stack([x, high]))
        rough, far = below - above, self._far_counts(jnp.maximum(below, above))
        log_odds = rough if far is None else far.log_odds(x, rough)
        return log_sigmoid(log_odds), log_sigmoid(-log_odds)

    def _window(self) -> within.Window:
        return within.Window.of(self.base, self.low, self.high, self._log_mass())

    def _quantile(self, tail: Floats, is_upper: Any, is_skipped: Any = False) -> Floats:
        """The point with this tail above it where `is_upper`, and below it elsewhere."""
        if self._is_discrete:
            tail = on_step(tail, jnp.where(is_upper, 1, -1))
        logs = jnp.log(tail), log1p(-tail)
        lower, upper = select(is_upper, logs[::-1], logs)
        if self._is_discrete:
            return within.count(self.base, self._window(), lower, upper, is_skipped)
        return within.quantile(self.base, self._window(), lower, upper)

    def _icdf(self, q: Floats) -> Floats:
        if self._is_discrete:  # The truncated CDF resolves a narrow window far better.
            return super()._icdf(q)
        return self._quantile(q, False)

    def _isf(self, q: Floats) -> Floats:
        return super()._isf(q) if self._is_discrete else self._quantile(q, True)

    def _is_too_large(self, draws: Array) -> Any:
        return self.base._is_too_large(draws)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Array:
        level_key, base_key = jax.random.split(key)
        level = random.uniform_tail(level_key, shape, self._float_type)
        if not self._is_discrete:
            return self._quantile(*level)
        # A search is slow, so it is left to the draws of the base that miss the interval.
        x = self.base._hooks._sample(base_key, shape)
        is_kept = (self.low <= x) & (x <= self.high) & ~self.base._is_too_large(x)
        found = self._quantile(*level, is_kept)
        return jnp.where(is_kept, x, jnp.where(found < 2.0**31, found.astype(x.dtype), -1))

    def _quadrature(self, low: Any, high: Any) -> Rule:
        rule = self.base._quadrature(jnp.maximum(low, self.low), jnp.minimum(high, self.high))
        rule = rule.full(shape_of(self, low, high))
        if is_unbounded((low, high)) and not self._is_discrete:  # The weights sum to the mass.
            return rule.times(-log_sum_exp(jnp.moveaxis(rule.log_weights, 0, -1)))
        return rule.times(-self._log_mass())

    def _inner_moments(self) -> PartialMoments | None:
        # The hook leaves out a point mass on a bound, which a truncation keeps.
        return None if self.base._has_atoms else super()._inner_moments()

    def _mean(self) -> Floats:
        inner = self._inner_moments()
        return super()._mean() if inner is None else inner.mean

    def _stddev(self) -> Floats:
        inner = self._inner_moments()
        return sqrt_or_zero(super()._stddev() ** 2 if inner is None else inner.variance)

    def _entropy(self) -> Floats:
        inner = self._inner_moments()
        return super()._entropy() if inner is None or inner.entropy is None else inner.entropy

    def _mode(self) -> Floats:
        if self.base._class_count:
            labels, log_masses, _ = self._quadrature(-math.inf, math.inf)
            return jnp.take_along_axis(labels, log_masses.argmax(0)[None], 0)[0]
        if self.base._wrapped() or (self._has_atoms and not self._is_discrete):
            return super()._mode()  # It may have several modes.
        # A density with a trough is highest at an end, and its own mode is NaN.
        places = jnp.stack(jnp.broadcast_arrays(self._clip(self.base.mode()), *self.support.bounds))
        heights = jnp.nan_to_num(self.base.log_prob(places), nan=-jnp.inf)
        return jnp.take_along_axis(places, heights.argmax(0)[None], 0)[0]
