"""A distribution whose values are reported only between two bounds."""

import math
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from vernal import constraints
from vernal.constraints import domains
from vernal.core.batched import Shape
from vernal.core.module import copy_with
from vernal.distributions.base import Distribution, checked_distribution
from vernal.distributions.continuous.normal import Normal
from vernal.distributions.continuous.truncated_normal import TruncatedNormal
from vernal.parameters.declaration import Declaration, Parameter, parameter
from vernal.special.elementary import Floats, clip
from vernal.special.logs import times_log
from vernal.special.rows import log_sum_exp


class Censored(Distribution):
    """The distribution of `clip(X, low, high)`, for a scalar X ~ `base`.

    At a bound, `log_prob` is the log of the mass there and beyond: the likelihood of a censored
    observation. Over a discrete base the bounds are whole numbers. Moments and the entropy have a
    formula over a `Normal`, which is the tobit model.

    >>> print(dist.Censored(dist.Exponential(2.0), high=5.0).log_prob([1.0, 5.0]).round(4))
    [ -1.3069 -10.    ]
    """

    base: Distribution
    low: Parameter[Float[Array, "*#batch"]] = parameter(domains.lower_bound, default=-math.inf)
    high: Parameter[Float[Array, "*#batch"]] = parameter(domains.upper_bound, default=math.inf)
    _has_atoms = True  # pyright: ignore
    _never_learned = ("low", "high")

    def __init__(self, base: Any, low: Any = -math.inf, high: Any = math.inf) -> None:
        self.base, self.low, self.high = base, low, high

    def _prepare(self) -> None:
        checked_distribution(self.base, "Censored", is_scalar=True)
        super()._prepare()

    def _declared(self) -> dict[str, Declaration]:
        declared = super()._declared()
        if not self.base._is_discrete:
            return declared
        return {n: d._replace(constraint=domains.Whole(d.constraint)) for n, d in declared.items()}

    def _core_ranks(self) -> dict[str, int]:
        return {"base": 0, "low": 0, "high": 0}

    @property
    def event_shape(self) -> Shape:
        return ()

    @property
    def support(self) -> constraints.Constraint:
        make = constraints.integer_interval if self.base._is_discrete else constraints.interval
        return make(*map(self._clip, self.base.support.bounds))

    @property
    def _is_discrete(self) -> bool:
        return self.base._is_discrete

    @property
    def reparameterized(self) -> bool:
        return self.base.reparameterized

    def _clip(self, x: Any) -> Floats:
        return clip(x, self.low, self.high)

    def _log_masses(self) -> tuple[Floats, Floats]:
        """Of X <= low, and of X >= high."""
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
        x, log_prob = self.base._sample_and_log_prob(key, shape)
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

    # Between the bounds, which is all that these hooks see, the tails are the base's.

    def _cdf(self, x: Floats) -> Floats:
        return self.base.cdf(x)

    def _sf(self, x: Floats) -> Floats:
        return self.base.sf(x)

    def _log_cdf(self, x: Floats) -> Floats:
        return self.base.log_cdf(x)

    def _log_sf(self, x: Floats) -> Floats:
        return self.base.log_sf(x)

    def _icdf(self, q: Floats) -> Floats:
        return self._clip(self.base._icdf(q))

    def _isf(self, q: Floats) -> Floats:
        return self._clip(self.base._isf(q))

    def _interval(self, tail: Floats) -> Floats:
        return self._clip(self.base._interval(tail))

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        return self._clip(self.base._rough_quantile(q, upper))

    def _between(self) -> TruncatedNormal:
        fields = self.base._parameters() | self._parameters()
        return copy_with(TruncatedNormal(), fields)  # The constructor would refuse a NaN.

    def _pieces(self) -> tuple[Floats, Floats]:
        """The log mass and the mean of what is below, above and between the bounds."""
        ends = [jnp.where(jnp.isinf(bound), 0, bound) for bound in (self.low, self.high)]
        log_masses = jnp.broadcast_arrays(*self._log_masses(), self._between()._log_mass())
        means = jnp.broadcast_arrays(*ends, self._between()._mean())
        return jnp.stack(log_masses), jnp.stack(means)

    def _mean(self) -> Floats:
        if not isinstance(self.base, Normal):
            return super()._mean()
        log_masses, means = self._pieces()
        return (jnp.exp(log_masses) * means).sum(0)

    def _variance(self) -> Floats:
        if not isinstance(self.base, Normal):
            return super()._variance()
        log_masses, means = self._pieces()
        masses = jnp.exp(log_masses)
        # Over pairs of pieces, so that the rounding of the mean cannot swamp a rare one.
        between = (masses * masses[:, None] * (means - means[:, None]) ** 2).sum((0, 1)) / 2
        return between + masses[2] * self._between()._variance()

    def _entropy(self) -> Floats:
        """The mean of -log_prob."""
        if not isinstance(self.base, Normal):
            return super()._entropy()
        log_masses = self._pieces()[0]
        masses = jnp.exp(log_masses)
        return masses[2] * self._between()._entropy() - times_log(masses, log_masses).sum(0)
