"""The generalised extreme value distribution."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal import constraints
from vernal.distributions.continuous.tail_index import TailIndexed, log_density
from vernal.distributions.hooks import Standardized
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats, log1p
from vernal.special.exponentials import gumbel_difference, of_gumbel
from vernal.special.logs import Positive, Tails, hazard_tails

_log_prob = log_density(is_maximum=True)


class GeneralizedExtremeValue(TailIndexed):
    """The generalised extreme value distribution, of maxima such as a year's highest flood.

    The CDF is exp(-(1 + concentration z)^(-1 / concentration)), z = (x - loc) / scale. It is smooth
    in the concentration at 0, where it is a `Gumbel`. The mean is infinite for concentration >= 1,
    and the variance is infinite for concentration >= 1/2.
    SciPy: `genextreme(-concentration, loc, scale)`.

    Args:
        loc: The location, at which the CDF is 1 / e.
        scale: The scale, above 0.
        concentration: The shape. Above 0 the upper tail is heavy, and below 0 it is bounded.

    >>> round(float(dist.GeneralizedExtremeValue(0.0, 1.0, -0.5).icdf(1.0)), 4)
    2.0
    """

    loc: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real)
    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    concentration: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.real, predicted=constraints.interval(-0.5, 0.5)
    )

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self._end(-1), self._end(1))

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(x - self.loc, self.scale, self.concentration, self._slack(x))

    def _log_tails(self, x: Floats) -> Tails:
        above, below = hazard_tails(Positive.from_log(-self._reduced(x)))
        return below, above

    def _icdf(self, q: Floats) -> Floats:
        return self._at_reduced(-jnp.log(-jnp.log(q)))

    def _isf(self, q: Floats) -> Floats:
        return self._at_reduced(-jnp.log(-log1p(-q)))

    def _log_mean_growth(self) -> Floats:
        """log Γ(1 - concentration) / concentration, or 0 where that is infinite."""
        growth = gumbel_difference(self.concentration, 1)
        return jnp.where(jnp.isinf(growth), 0, growth)

    def _mean(self) -> Floats:
        return jnp.where(self.concentration < 1, self._at_reduced(self._log_mean_growth()), jnp.inf)

    def _stddev(self) -> Floats:
        size = self.scale * jnp.exp(self.concentration * self._log_mean_growth())
        return of_gumbel(self.concentration).stddev(size)

    def _skewness_and_kurtosis(self) -> Standardized:
        return of_gumbel(self.concentration).skewness_and_kurtosis()

    def _mode(self) -> Floats:
        is_peaked = self.concentration > -1
        peak = self._at_reduced(-log1p(jnp.where(is_peaked, self.concentration, 0)))
        return jnp.where(is_peaked, peak, self._end(1))

    def _entropy(self) -> Floats:
        return jnp.log(self.scale) + np.euler_gamma * (1 + self.concentration) + 1
