"""The generalised normal distribution."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.constraints import domains
from vernal.core.batched import Shape
from vernal.distributions.continuous.location_scale import LocationScaleUnits
from vernal.distributions.hooks import Standardized
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import LOG_2, Floats, divide, log1p, times_capped_exp
from vernal.special.gamma import log_rising
from vernal.special.incomplete import log_gamma_tails, rough_gamma_quantile
from vernal.special.logs import Positive, Tails, both_tails, smaller_side
from vernal.special.partials import Sloped, with_partials
from vernal.special.ratios import log_ratio
from vernal.special.saddle import log_factorial_rest


def _log_peak(power: Floats) -> Floats:
    """The log of the standard density at its mode."""
    return (jnp.log(power) + 1) / power - log_factorial_rest(1 / power) - LOG_2


@with_partials
def _log_kernel(gap: Floats, scale: Floats, power: Floats) -> Sloped:
    is_centre = gap == 0
    log = log_ratio(jnp.where(is_centre, scale, abs(gap)), scale)
    fall = jnp.where(is_centre, 0, jnp.exp(power * log))
    # A normal keeps its curvature at the centre, which no quotient by the gap could give.
    central = jnp.where(power == 2, -2 * divide(divide(gap, scale), scale), 0)
    partials = (
        lambda: jnp.where(is_centre, central, -power * fall / jnp.where(is_centre, 1, gap)),
        lambda: power * fall / scale,
        lambda: -fall * log,
    )
    return Sloped(-fall, partials)


class GeneralizedNormal(LocationScaleUnits):
    """The generalised normal, or exponential power, distribution.

    p(x) ∝ exp(-|z|^power), z = (x - loc) / scale. SciPy: `gennorm(power, loc, scale)`.

    Args:
        loc: The centre.
        scale: The scale, above 0.
        power: The shape, above 0. 1 gives a Laplace, 2 a normal, and a large power nearly a
            uniform.

    >>> round(float(dist.GeneralizedNormal(0.0, 1.0, 2.0).variance()), 4)
    0.5
    """

    loc: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real)
    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    power: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.positive, predicted=domains.Moderate(4.0)
    )
    support = constraints.real

    def _log_prob(self, x: Floats) -> Floats:
        constant = _log_peak(self.power) - jnp.log(self.scale)
        return _log_kernel(self.loc - x, self.scale, self.power) + constant

    def _log_tails(self, x: Floats) -> Tails:
        gap = x - self.loc
        log = log_ratio(jnp.where(gap == 0, self.scale, abs(gap)), self.scale)
        beyond = log_gamma_tails(1 / self.power, Positive.from_log(self.power * log))[1]
        central = (
            -2 * jnp.exp(_log_peak(self.power)) * divide(jnp.where(gap == 0, gap, 0), self.scale)
        )
        return both_tails(jnp.where(gap == 0, log1p(central), beyond) - LOG_2, gap < 0)

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        tail = jnp.minimum(2 * smaller_side(q), 0.999)
        distance = rough_gamma_quantile(1 / self.power, tail, True) ** (1 / self.power)
        return self.loc + self.scale * jnp.sign(0.5 - q if upper else q - 0.5) * distance

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        """A uniform draw times a root of a gamma one, whose shape is never small."""
        first, second = jax.random.split(key)
        tail, is_upper = random.uniform_tail(first, shape, self.loc.dtype)
        log = random.gamma(second, 1 + 1 / self.power, shape).positive().log / self.power
        return self.loc + times_capped_exp(self.scale * jnp.where(is_upper, 2, -2) * tail, log)

    def _corners(self) -> tuple[Floats]:
        return (self.loc,)

    def _log_moment(self, order: int) -> Floats:
        """The log of a moment of |z|."""
        return log_rising(1 + 1 / self.power, order / self.power) - math.log(order + 1)

    def _mean(self) -> Floats:
        return self.loc

    def _stddev(self) -> Floats:
        return self.scale * jnp.exp(self._log_moment(2) / 2)

    def _skewness_and_kurtosis(self) -> Standardized:
        return 0.0, jnp.exp(self._log_moment(4) - 2 * self._log_moment(2)) - 3

    def _mode(self) -> Floats:
        return self.loc

    def _entropy(self) -> Floats:
        return 1 / self.power - _log_peak(self.power) + jnp.log(self.scale)
