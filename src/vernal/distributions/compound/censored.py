"""A distribution whose values are reported only between two bounds."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray

from vernal import constraints
from vernal.core.batched import Shape
from vernal.distributions.averaging import Rule, joined, point_mass, shape_of
from vernal.distributions.compound.bounded import Coarsened, PartialMoments
from vernal.special.elementary import Floats, sqrt_or_zero
from vernal.special.logs import times_log
from vernal.special.rows import log_sum_exp


class Censored(Coarsened):
    """A censored distribution: that of `clip(X, low, high)`, for a scalar X ~ `base`.

    At a bound, `log_prob` is the log probability of a value there or beyond, which is the
    likelihood of a censored observation. A censored `Normal` is the tobit model.

    Args:
        base: A scalar distribution.
        low: Lower values are reported as this bound. For a discrete base it is a whole number.
        high: Higher values are reported as this bound, with the same rule for a discrete base.

    >>> print(dist.Censored(dist.Exponential(2.0), high=5.0).log_prob([1.0, 5.0]).round(4))
    [ -1.3069 -10.    ]
    """

    @property
    def support(self) -> constraints.Constraint:
        make = constraints.integer_interval if self.base._is_discrete else constraints.interval
        return make(*map(self._clip, self.base.support.bounds))

    def _log_masses(self) -> tuple[Floats, Floats]:
        """The log probabilities of X <= low and of X >= high."""
        if self.base._is_discrete:
            return self.base.log_cdf(self.low), self.base.log_sf(self.high - 1)
        above = self.base.log_sf(self.high)
        if self.base._has_atoms:
            is_atom = self.base._atom_count(self.high) > 0
            at = jnp.where(is_atom, self.base.log_prob(self.high), -jnp.inf)
            above = log_sum_exp(jnp.stack([above, at], -1))
        return self.base.log_cdf(self.low), above

    def _is_censored(self, x: Floats) -> list[Bool[Array, "..."]]:
        """A bound with nothing beyond it censors nothing."""
        pairs = zip((self.low, self.high), self._log_masses(), strict=True)
        return [(x == bound) & (log_mass > -jnp.inf) for bound, log_mass in pairs]

    def _point_masses(self) -> tuple[Floats, Floats]:
        return self.low, self.high

    def _atom_count(self, x: Floats) -> Any:
        at_low, at_high = self._is_censored(x)
        return jnp.where(at_low | at_high, 1, self.base._atom_count(x))

    def _with_masses(self, x: Floats, log_prob: Floats) -> Floats:
        (at_low, at_high), (below, above) = self._is_censored(x), self._log_masses()
        return jnp.where(at_low, below, jnp.where(at_high, above, log_prob))

    def _log_prob(self, x: Floats) -> Floats:
        return self._with_masses(x, self.base.log_prob(x))

    def _is_too_large(self, draws: Array) -> Any:
        return self.base._is_too_large(draws)

    def _inside(self, draws: Array, dtype: Any = None) -> Array:
        if self._is_discrete:
            return draws
        is_censored = (draws == self.low) | (draws == self.high)
        return jnp.where(is_censored, draws, self._clip(self.base._inside(draws, dtype)))

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Array:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Array, Floats]:
        x, log_prob = self.base._hooks._sample_and_log_prob(key, shape)
        x = self.base._inside(x)
        clipped = self._clip(x)
        if (is_too_large := self.base._is_too_large(x)) is not None:
            clipped = jnp.where(is_too_large, self.high, clipped)
            is_past = (clipped >= 2.0**31) & (clipped != x)
            clipped = jnp.where(is_past, -1, clipped)
        # A count that is left as it is keeps the digits that a float would lose.
        return jnp.where(clipped == x, x, clipped.astype(x.dtype)), self._with_masses(
            clipped, log_prob
        )

    def _icdf(self, q: Floats) -> Floats:
        return self._clip(self.base._hooks._icdf(q))

    def _isf(self, q: Floats) -> Floats:
        return self._clip(self.base._hooks._isf(q))

    def _interval(self, tail: Floats) -> Floats:
        return self._clip(self.base._hooks._interval(tail))

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        return self._clip(self.base._hooks._rough_quantile(q, upper))

    def _quadrature(self, low: Any, high: Any) -> Rule:
        shape = shape_of(self, low, high)
        inner = self.base._quadrature(self._clip(low), self._clip(high)).full(shape)
        if self.base._has_atoms:  # Those on a bound are part of its mass.
            inner = inner.only((self.low < inner.points) & (inner.points < self.high))
        ends = map(point_mass, (self.low, self.high), self._log_masses())
        return joined([inner, *(end.full(shape).between(low, high) for end in ends)], shape)

    def _log_prob_at_nodes(self, x: Floats) -> Floats:
        return self._with_masses(x, self._base_at_nodes(x))

    def _pieces(self, inner: PartialMoments) -> tuple[Floats, Floats]:
        """The log masses and the means below, above and between the bounds."""
        ends = [jnp.where(jnp.isinf(bound), 0, bound) for bound in (self.low, self.high)]
        each = jnp.broadcast_arrays(*self._log_masses(), inner.log_mass, *ends, inner.mean)
        return jnp.stack(each[:3]), jnp.stack(each[3:])

    def _mean(self) -> Floats:
        if (inner := self._inner_moments()) is None:
            return super()._mean()
        log_masses, means = self._pieces(inner)
        return (jnp.exp(log_masses) * means).sum(0)

    def _stddev(self) -> Floats:
        if (inner := self._inner_moments()) is None:
            return super()._stddev()
        log_masses, means = self._pieces(inner)
        masses = jnp.exp(log_masses)
        # Over pairs of pieces, so that the rounding of the mean cannot swamp a rare one.
        between = (masses * masses[:, None] * (means - means[:, None]) ** 2).sum((0, 1)) / 2
        return sqrt_or_zero(between + masses[2] * inner.variance)

    def _entropy(self) -> Floats:
        """The mean of -log_prob."""
        if (inner := self._inner_moments()) is None or inner.entropy is None:
            return super()._entropy()
        log_masses, _ = self._pieces(inner)
        masses = jnp.exp(log_masses)
        return masses[2] * inner.entropy - times_log(masses, log_masses).sum(0)
