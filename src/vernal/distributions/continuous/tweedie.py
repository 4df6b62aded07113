"""The Tweedie distribution."""

import math
from typing import Any

import jax.numpy as jnp
from jax.lax import stop_gradient
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.constraints import domains
from vernal.core.annotations import Numeric, Self
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import tweedie
from vernal.special.elementary import Floats, is_lost, select
from vernal.special.incomplete import rough_gamma_quantile
from vernal.special.logs import Positive, Tails, hazard_tails
from vernal.special.ratios import log_ratio
from vernal.special.roots import invert_increasing

_BETWEEN_POISSON_AND_GAMMA = constraints.interval(1, 2).replace(is_open=True)
_AWAY_FROM_POISSON = constraints.interval(1.05, 1.99)  # Nearer to 1, the density is a comb.


class Tweedie(Distribution):
    """The Tweedie, or compound Poisson-gamma, distribution, which models claim costs or rainfall.

    A draw is the sum of a Poisson number of gamma amounts. The variance is dispersion * mean^power.
    `log_prob(0)` is the log probability of exactly 0. Elsewhere `log_prob` is the exact log
    density, with a gradient in every parameter.

    Args:
        mean: The mean, above 0.
        dispersion: The factor of the variance, above 0.
        power: The exponent, between 1 (a Poisson) and 2 (a gamma).

    >>> round(float(dist.Tweedie(4.0, 2.0, 1.5).log_prob(0.0)), 4)
    -2.0
    """

    _mean_: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.positive, predicted=domains.log_scale
    )
    dispersion: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.positive, predicted=domains.log_scale
    )
    power: Parameter[Float[Array, "*#batch"]] = parameter(
        _BETWEEN_POISSON_AND_GAMMA, predicted=_AWAY_FROM_POISSON
    )
    support = constraints.nonnegative

    def __init__(self, mean: Numeric, dispersion: Numeric, power: Numeric) -> None:
        self._mean_, self.dispersion, self.power = mean, dispersion, power

    @property
    def reparameterized(self) -> bool:
        return False

    def _point_masses(self) -> tuple[int]:
        return (0,)

    def _claim_shape(self) -> Floats:
        return (2 - self.power) / (self.power - 1)

    def _count_for(self, x: Floats) -> Positive:
        """The mean number of claims, if the mean amount were x."""
        rest = 2 - self.power
        return Positive.from_log(rest * jnp.log(x) - jnp.log(self.dispersion * rest))

    def _claims(self, x: Floats) -> tweedie.Claims:
        x, shape = jnp.where(is_lost(x), self._mean_, x), self._claim_shape()
        expected = self._count_for(self._mean_)
        amount = Positive.from_log(expected.log + jnp.log(shape) + log_ratio(x, self._mean_))
        return tweedie.Claims(shape, expected, self._count_for(x), amount)

    def _log_prob(self, x: Floats) -> Floats:
        claims = self._claims(x)
        density = tweedie.log_density(claims) - jnp.log(jnp.where(is_lost(x), 1, x))
        return jnp.where(is_lost(x), -claims.expected.value, density)

    def _log_tails(self, x: Floats) -> Tails:
        claims = self._claims(x)
        return select(is_lost(x), hazard_tails(claims.expected)[::-1], tweedie.log_tails(claims))

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        """The quantile of the gamma with the same mean and variance."""
        shape = self._count_for(self._mean_).value * (2 - self.power)
        return rough_gamma_quantile(shape, q, upper) / shape * self._mean_

    def _search_quantile(self, log_odds: Floats, guess: Floats, by_sf: bool = False) -> Floats:
        """Over log(x / mean), since the cdf may rise over many orders of magnitude."""
        claimed, none = hazard_tails(self._count_for(self._mean_))
        is_zero = log_odds <= none - claimed
        target = jnp.where(is_zero, stop_gradient(none - claimed) + 1, log_odds)

        def odds_and_slope(log: Floats) -> tuple[Floats, Floats]:
            x = self._mean_ * jnp.exp(log)
            odds, slope = self._odds_and_slope(x, target, by_sf)
            return odds, slope * x

        limits = jnp.finfo(target.dtype)
        lowest, highest = (
            math.log(x) - jnp.log(self._mean_) for x in (limits.tiny, limits.max / 8)
        )
        start = jnp.maximum(
            jnp.log(guess / self._mean_), jnp.log(jnp.minimum(self._claim_shape(), 1))
        )
        start = jnp.broadcast_to(start, target.shape)
        ends = select(is_zero, (start, start), (lowest, highest))
        log = invert_increasing(odds_and_slope, target, start, *ends)
        return jnp.where(is_zero, 0, self._mean_ * jnp.exp(log))

    def _inside(self, draws: Array, dtype: Any = None) -> Array:
        return draws

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        expected, each = self._count_for(self._mean_).value, self._claim_shape()
        count, total = random.poisson_sum_of_gammas(key, expected, each, shape)
        amount = total.over(expected * each / self._mean_)
        return stop_gradient(
            jnp.where(count == 0, 0, jnp.maximum(amount, jnp.finfo(amount.dtype).tiny))
        )

    def _mean(self) -> Floats:
        return self._mean_

    def _stddev(self) -> Floats:
        return jnp.sqrt(self.dispersion) * self._mean_ ** (self.power / 2)

    def _skewness_and_kurtosis(self) -> Standardized:
        spread, p = self._stddev() / self._mean_, self.power
        return p * spread, p * (2 * p - 1) * spread**2

    def _mode(self) -> Floats:
        """A mass outweighs any density."""
        return jnp.zeros_like(self.power)

    def _scaled(self, factor: Floats) -> Self:
        dispersion = self.dispersion * factor ** (2 - self.power)
        return self.replace(mean=self._mean_ * factor, dispersion=dispersion)

    def _exposed(self, factor: Floats) -> Self:
        """There are more claims, each as large as before."""
        dispersion = self.dispersion * factor ** (1 - self.power)
        return self.replace(mean=self._mean_ * factor, dispersion=dispersion)
