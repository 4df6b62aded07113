"""The geometric distribution."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from vernal import constraints, random
from vernal.constraints import domains
from vernal.core.annotations import Numeric, Self
from vernal.core.batched import Shape
from vernal.distributions.discrete.probs_or_logits import ProbsOrLogits, kl_of_one_trial
from vernal.distributions.hooks import Standardized, forward_differentiable
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, alternatives_by_keyword, parameter
from vernal.special.elementary import (
    Floats,
    divide,
    log1p,
)
from vernal.special.logs import Positive, Tails, hazard_tails, times_log


class Geometric(ProbsOrLogits):
    """The geometric distribution, of the number of failures before the first success.

    p(k) = probs (1 - probs)^k. SciPy: `geom(p, loc=-1)`.

    Args:
        probs: The probability of a success. Give either this or `logits`, by keyword.
        logits: The log odds of that probability.

    >>> float(dist.Geometric(probs=0.25).mean())
    3.0
    """

    _logits: Parameter[Float[Array, "*#batch"]] = parameter(
        domains.WithEndpoints(constraints.real, math.inf), alternative=True
    )
    _probs: Parameter[Float[Array, "*#batch"]] = parameter(
        domains.probability_above_zero, alternative=True
    )
    support = constraints.nonnegative_integer

    @alternatives_by_keyword
    def __init__(self, *, probs: Numeric | None = None, logits: Numeric | None = None) -> None:
        self._probs, self._logits = probs, logits

    @forward_differentiable
    def _log_prob(self, x: Floats) -> Floats:
        p, q = self._probabilities()
        return p.log + times_log(x, q.log)

    def _log_mass_ratio(self, k: Floats) -> Floats:
        return self._probabilities()[1].log

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Int[Array, "..."]:
        return random.negative_binomial(
            key, jnp.ones((), self._float_type), -self._log_odds(), shape
        )

    def _log_tails(self, x: Floats) -> Tails:
        # The log of the hazard is read only where it is tiny, and there -log(1 - p) is p.
        p, q = self._probabilities()
        return hazard_tails(Positive(-times_log(x + 1, q.log), p.log + log1p(x)))

    def _mean(self) -> Floats:
        p, q = self._probabilities()
        return divide(q.value, p.value)

    def _variance(self) -> Floats:
        return divide(self._mean(), self._success())

    def _skewness_and_kurtosis(self) -> Standardized:
        return (2 - self._success()) / jnp.sqrt(
            self._probabilities()[1].value
        ), 6 + 1 / self._variance()

    def _mode(self) -> Floats:
        return jnp.zeros((), self._float_type)

    def _entropy(self) -> Floats:
        # With h = -log(1 - p), it is -log(p) + (1 - p) h / p, and h / p tends to 1.
        p, q = self._probabilities()
        is_rare = p.value == 0
        return -p.log + jnp.where(is_rare, 1, -times_log(*q) / jnp.where(is_rare, 1, p.value))

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(logits=self._log_odds() - jnp.log(factor))


@register_kl(Geometric, Geometric)
def _kl(p: Geometric, q: Geometric) -> Floats:
    """The divergence of one trial, times the expected number of trials, 1 / p."""
    return divide(kl_of_one_trial(p, q), p._success())
