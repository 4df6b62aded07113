"""The generalised Pareto distribution."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal import constraints
from vernal.core.annotations import Self
from vernal.distributions.continuous.tail_index import TailIndexed, log_density
from vernal.distributions.hooks import Standardized
from vernal.distributions.units import Units
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats, finite_above, log1p
from vernal.special.logs import Positive, Tails, hazard_tails

_log_prob = log_density(is_maximum=False)


class GeneralizedPareto(TailIndexed):
    """The generalised Pareto distribution, which models peaks over a high threshold.

    sf(x) = (1 + concentration z)^(-1 / concentration), z = (x - loc) / scale. It is smooth in the
    concentration at 0, where it is an exponential. The mean is infinite for concentration >= 1, and
    the variance is infinite for concentration >= 1/2.
    SciPy: `genpareto(concentration, loc, scale)`.

    Args:
        loc: The threshold, which is the lowest value. It is never learned or predicted, so give
            a head a template if it is not 0.
        scale: The scale, above 0.
        concentration: The shape. Above 0 the tail is heavy, and below 0 it is bounded.

    >>> round(float(dist.GeneralizedPareto(0.0, 1.0, 1.0).sf(3.0)), 4)
    0.25
    """

    loc: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real)
    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    concentration: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.real, predicted=constraints.interval(-0.5, 0.5)
    )
    _never_learned = ("loc",)  # A gradient step would move it past the lowest target.

    @classmethod
    def _usual_template(cls, event_size: int | None, num_classes: int | None) -> Self:
        return cls(0.0, 1.0, 0.1)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.loc, self._end(1))

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(x - self.loc, self.scale, self.concentration, self._slack(x))

    def _log_tails(self, x: Floats) -> Tails:
        return hazard_tails(Positive.of(self._reduced(x)))

    def _icdf(self, q: Floats) -> Floats:
        return self._at_reduced(-log1p(-q))

    def _isf(self, q: Floats) -> Floats:
        return self._at_reduced(-jnp.log(q))

    def _mean(self) -> Floats:
        excess = finite_above(-1, -self.concentration, lambda c: self.scale / (1 + c), math.inf)
        return self.loc + excess

    def _stddev(self) -> Floats:
        def stddev(c: Floats) -> Floats:
            return self.scale / (1 + c) / jnp.sqrt(1 + 2 * c)

        return finite_above(-1 / 2, -self.concentration, stddev, math.inf)

    def _skewness_and_kurtosis(self) -> Standardized:
        def skewness(c: Floats) -> Floats:
            return 2 * (1 - c) * jnp.sqrt(1 + 2 * c) / (1 + 3 * c)

        def kurtosis(c: Floats) -> Floats:
            return 3 * (1 + 2 * c) * (2 * c**2 - c + 3) / ((1 + 3 * c) * (1 + 4 * c)) - 3

        c = -self.concentration
        return finite_above(-1 / 3, c, skewness), finite_above(-1 / 4, c, kurtosis)

    def _mode(self) -> Floats:
        return jnp.where(self.concentration < -1, self._end(1), self.loc)

    def _entropy(self) -> Floats:
        return jnp.log(self.scale) + self.concentration + 1

    # The threshold is given in the units of the data, so it does not change.

    @property
    def _units(self) -> Units:
        return Units.SCALE

    def _origin(self) -> Floats:
        return self.loc

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(scale=factor * self.scale)
