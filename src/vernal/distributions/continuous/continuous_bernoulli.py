"""The continuous Bernoulli distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal import constraints
from vernal.constraints import domains
from vernal.core.annotations import Numeric
from vernal.distributions.discrete.probs_or_logits import ProbsOrLogits
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, alternatives_by_keyword, parameter
from vernal.special.divergences import above_tangent
from vernal.special.elementary import Floats, clip, log1p
from vernal.special.logs import Tails, both_tails
from vernal.special.near_zero import expm1_over_x, log1p_over_x, log_sinh_over_x
from vernal.special.partials import Sloped, derivative, with_partials


def _log_total(logits: Floats) -> Floats:
    """The log of the integral of exp(logits x), less the larger of `logits` and 0."""
    return jnp.log(expm1_over_x(jnp.where(logits < 0, logits, -logits)))


def _cumulant(order: int, logits: Floats) -> Floats:
    """A cumulant of x - 1/2."""
    function = log_sinh_over_x
    for _ in range(order):
        function = derivative(function)
    return function(logits / 2) / 2**order


def _mean(logits: Floats) -> Floats:
    is_low = logits < -4  # Here 1/2 would cancel.
    low = jnp.where(is_low, logits, -4)
    return jnp.where(is_low, jnp.exp(low) / jnp.expm1(low) - 1 / low, 0.5 + _cumulant(1, logits))


@with_partials
def _log_prob(logits: Floats, x: Floats) -> Sloped:
    value = logits * jnp.where(logits < 0, x, x - 1) - _log_total(logits)
    return Sloped(value, (lambda: x - _mean(logits), lambda: logits), is_impossible=False)


class ContinuousBernoulli(ProbsOrLogits):
    """The continuous Bernoulli distribution on [0, 1], which models values such as pixels.

    p(x) ∝ probs^x (1 - probs)^(1 - x), by Loaiza-Ganem and Cunningham (2019). Its negative log
    density is the binary cross-entropy plus a normalising constant. It is smooth in `probs` at 1/2,
    where it is uniform.

    Args:
        probs: Between 0 and 1. It is not the mean. Give either this or `logits`, by keyword.
        logits: The log odds of `probs`, which are the derivative of the log density.

    >>> round(float(dist.ContinuousBernoulli(probs=0.5).cdf(0.25)), 4)
    0.25
    """

    _logits: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real, alternative=True)
    _probs: Parameter[Float[Array, "*#batch"]] = parameter(
        domains.open_unit_interval, alternative=True
    )
    support = constraints.unit_interval

    @alternatives_by_keyword
    def __init__(self, *, probs: Numeric | None = None, logits: Numeric | None = None) -> None:
        self._probs, self._logits = probs, logits

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(self._log_odds(), x)

    def _log_tails(self, x: Floats) -> Tails:
        def log_mass(logits: Floats, length: Floats, rest: Floats) -> Floats:
            fall = jnp.where(logits < 0, 0, logits * rest)
            slope = jnp.where(logits < 0, logits, -logits)
            share = expm1_over_x(slope * length) / expm1_over_x(slope)
            return jnp.log(length) + jnp.log(share) - fall

        below, above = log_mass(self._log_odds(), x, 1 - x), log_mass(-self._log_odds(), 1 - x, x)
        return both_tails(jnp.where(below < above, below, above), below < above)

    def _at(self, below: Floats, above: Floats) -> Floats:
        """The x with this CDF and survival function: exp(logits x) = above + below exp(logits)."""
        logits = self._log_odds()
        is_steep = logits > _STEEP
        slope = expm1_over_x(jnp.where(is_steep, 0, logits))
        is_far = is_steep | (below * slope * logits < -0.5)
        near = below * slope * log1p_over_x(jnp.where(is_far, 0, below * slope * logits))
        log_above = jnp.where(below < 0.5, log1p(-jnp.minimum(below, 0.5)), jnp.log(above))
        far = jnp.logaddexp(log_above, jnp.log(below) + logits) / jnp.where(is_far, logits, 1)
        return clip(jnp.where(is_far, far, near), 0, 1)

    def _icdf(self, q: Floats) -> Floats:
        return self._at(q, 1 - q)

    def _isf(self, q: Floats) -> Floats:
        return self._at(1 - q, q)

    def _mean(self) -> Floats:
        return _mean(self._log_odds())

    def _variance(self) -> Floats:
        return _cumulant(2, self._log_odds())

    def _skewness_and_kurtosis(self) -> Standardized:
        second, third, fourth = (_cumulant(order, self._log_odds()) for order in (2, 3, 4))
        return third / second**1.5, fourth / second**2

    def _mode(self) -> Floats:
        """The higher end, or the middle of a uniform."""
        return (1 + jnp.sign(self._log_odds())) / 2

    def _entropy(self) -> Floats:
        slope = jnp.where(self._log_odds() < 0, 1, -1) * self._log_odds()
        return _log_total(slope) - slope * _mean(slope)


_STEEP = 40.0  # Up to here, exp(logits) and its products are far from overflow.


@register_kl(ContinuousBernoulli, ContinuousBernoulli)
def _kl(p: ContinuousBernoulli, q: ContinuousBernoulli) -> Floats:
    first, second = jnp.broadcast_arrays(p._log_odds() / 2, q._log_odds() / 2)
    return above_tangent(log_sinh_over_x, first, second, 0.25 + abs(first) / 8)
