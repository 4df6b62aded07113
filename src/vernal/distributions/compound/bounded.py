"""What distributions that confine another between two bounds have in common."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal.constraints import domains
from vernal.core.annotations import Numeric, Self
from vernal.distributions.averaging import Moments
from vernal.distributions.base import Distribution
from vernal.distributions.compound.demanding import Demanding
from vernal.parameters.declaration import Declaration, Parameter, parameter
from vernal.special.elementary import Floats, clip


class PartialMoments(NamedTuple):
    """The result of the hook `_partial_moments`, by name."""

    log_mass: Any
    mean: Any
    variance: Any
    entropy: Any  # None if the family has no formula for it.


class Bounded(Demanding):
    """A scalar `base`, and the bounds `low` and `high`. Moments come from `_quadrature`."""

    low: Parameter[Float[Array, "*#batch"]] = parameter(domains.lower_bound, default=-math.inf)
    high: Parameter[Float[Array, "*#batch"]] = parameter(domains.upper_bound, default=math.inf)
    _never_learned = ("low", "high")

    def __init__(
        self, base: Distribution, low: Numeric = -math.inf, high: Numeric = math.inf
    ) -> None:
        self.base, self.low, self.high = base, low, high

    def _requirements(self) -> dict[str, Any]:
        if not self._is_of_angles:
            return {}
        is_beyond = (jnp.isfinite(end) & (abs(end) > math.pi) for end in (self.low, self.high))
        fault = "wraps at -pi and pi. Give bounds between those, and rotate the angles to fit."
        return {fault: ~jnp.logical_or(*is_beyond)}

    def _declared(self) -> dict[str, Declaration]:
        declared = super()._declared()
        if not self._is_discrete:
            return declared
        return {n: d._replace(constraint=domains.Whole(d.constraint)) for n, d in declared.items()}

    @property
    def _is_discrete(self) -> bool:
        return self.base._is_discrete

    def _clip(self, x: Any) -> Floats:
        return clip(x, self.low, self.high)

    def _extremes(self) -> tuple[Any, Any]:
        low, high = (clip(end, *self.support.bounds) for end in self.base._extremes())
        return low, high

    def _inner_moments(self) -> PartialMoments | None:
        """The moments of the base between the bounds, if it has formulas for them."""
        if not self.base._defines("_partial_moments"):
            return None
        return PartialMoments(*self.base._hooks._partial_moments(self.low, self.high))

    def _mean(self) -> Floats:
        return Moments(self).mean()

    def _stddev(self) -> Floats:
        return Moments(self).stddev()

    def _entropy(self) -> Floats:
        moments = Moments(self)
        return moments.entropy(self._log_prob_at_nodes(moments.points))

    def _log_prob_at_nodes(self, x: Floats) -> Floats:
        """At the points of a rule, which for counts need not be whole."""
        return self.log_prob(x)

    def _base_at_nodes(self, x: Floats) -> Floats:
        if not self.base._is_discrete or self.base._class_count:
            return self.base.log_prob(x)
        if self.base._wrapped():
            raise self._no_formula("entropy", "Sum it over the counts that matter.")
        return self.base._hooks._log_prob(clip(x, *self.base.support.bounds))

    # The bounds are given in the units of the data, so they do not change.

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(base=self.base._scaled(factor))

    def _shifted(self, offset: Floats) -> Self:
        return self.replace(base=self.base._shifted(offset))

    def _exposed(self, factor: Floats) -> Self:
        return self.replace(base=self.base._exposed(factor))


class Coarsened(Bounded):
    """Values of the base are reported less exactly, and none is left out.

    So at a possible value between the bounds, which is all that the hooks see, the CDF is the
    base's.
    """

    def _cdf(self, x: Floats) -> Floats:
        return self.base.cdf(x)

    def _sf(self, x: Floats) -> Floats:
        return self.base.sf(x)

    def _log_cdf(self, x: Floats) -> Floats:
        return self.base.log_cdf(x)

    def _log_sf(self, x: Floats) -> Floats:
        return self.base.log_sf(x)
