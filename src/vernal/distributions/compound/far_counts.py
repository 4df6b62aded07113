"""Counts in an interval far out in a tail, where the large logs of two probabilities cancel.

There the masses fall quickly from the nearer end, so they are summed from it by their ratios. That
corrects a value, and its derivatives remain those of the logs.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.lax import stop_gradient

from vernal.core.skeleton import Packed
from vernal.special.elementary import Floats, with_value
from vernal.special.sums import split_series

_FAR_OUT = -16.0  # The rounding of a log probability below this would show.


class FarCounts(NamedTuple):
    base: Any
    low: Floats
    high: Floats
    falls: Any  # Whether `low` is the nearer end.
    is_far: Any

    @staticmethod
    def of(base: Any, low: Floats, high: Floats, log_mass: Floats) -> "FarCounts":
        packed, low, high = stop_gradient((Packed(base), low, high))
        base = packed.unpack()
        return FarCounts(base, low, high, base._log_mass_ratio(low) < 0, log_mass < _FAR_OUT)

    def log_prob(self, x: Floats, rough: Floats) -> Floats:
        before, term, after, is_summed = self._split(x, rough)
        return with_value(rough, is_summed, term - jnp.logaddexp(before, after))

    def log_odds(self, x: Floats, rough: Floats) -> Floats:
        """log(cdf / sf)."""
        before, _, after, is_summed = self._split(jnp.where(self.falls, x + 1, x), rough)
        return with_value(rough, is_summed, jnp.where(self.falls, before - after, after - before))

    def _split(self, x: Floats, rough: Floats) -> tuple[Floats, Floats, Floats, Any]:
        base, low, high, falls, is_far = self

        def log_step(j: Floats) -> Floats:
            ratio = base._log_mass_ratio(jnp.where(falls, low + j, high - j - 1))
            return jnp.where(falls, ratio, -ratio)

        x = stop_gradient(jnp.floor(x))
        is_used = is_far & jnp.isfinite(rough) & (low <= x) & (x <= high)
        return split_series(log_step, jnp.where(falls, x - low, high - x), high - low, is_used)
