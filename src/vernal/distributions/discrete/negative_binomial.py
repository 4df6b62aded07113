"""The negative binomial distribution."""

import math
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from vernal import constraints, random
from vernal.constraints import domains
from vernal.core.annotations import Numeric, Self
from vernal.core.batched import Shape
from vernal.distributions.discrete.probs_or_logits import ProbsOrLogits
from vernal.distributions.discrete.trials import kl_by_summing
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, alternatives_by_keyword, parameter
from vernal.special.elementary import Floats, divide, log1p
from vernal.special.gamma import log_minus_digamma
from vernal.special.incomplete import log_beta_tails
from vernal.special.logs import Positive, Tails
from vernal.special.partials import Sloped, forward_partials, with_partials
from vernal.special.ratios import log_ratio
from vernal.special.saddle import log_binomial_mass
from vernal.special.sums import expectation, last_count


@with_partials
def _log_prob(k: Floats, n: Floats, p: Floats, log_p: Floats, q: Floats, log_q: Floats) -> Sloped:
    def of_count(k: Floats) -> Floats:
        between = log_binomial_mass(k, n, n + k, Positive(p, log_p), Positive(q, log_q))
        return jnp.where(k == 0, n * log_q, between + log_ratio(n, n + k))

    def by_total() -> Floats:
        # Where the ratio overflows, 1 / n outweighs its log.
        growth = log1p(jnp.minimum(k / n, float(jnp.finfo(k.dtype).max)))
        digammas = growth + (log_minus_digamma(n) - log_minus_digamma(n + k))
        return log_q + jnp.where(k == 0, 0, digammas)

    partials = (*forward_partials(of_count, k), by_total, None, lambda: k, None, lambda: n)
    return Sloped(of_count(k), partials, (log_p == -jnp.inf) & (k != 0))


class NegativeBinomial(ProbsOrLogits):
    """The negative binomial distribution, which models counts that vary more than a `Poisson`.

    It counts the successes before `total_count` failures.
    The mean is total_count probs / (1 - probs). SciPy: `nbinom(total_count, 1 - probs)`.

    Args:
        total_count: The number of failures, which need not be whole.
        probs: The probability of a success. Give either this or `logits`, by keyword.
        logits: The log odds of that probability.

    >>> float(dist.NegativeBinomial(2.5, probs=0.5).variance())
    5.0
    """

    total_count: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    _logits: Parameter[Float[Array, "*#batch"]] = parameter(
        domains.WithEndpoints(constraints.real, -math.inf), alternative=True
    )
    _probs: Parameter[Float[Array, "*#batch"]] = parameter(
        domains.probability_below_one, alternative=True
    )
    support = constraints.nonnegative_integer

    @alternatives_by_keyword
    def __init__(
        self, total_count: Numeric, *, probs: Numeric | None = None, logits: Numeric | None = None
    ) -> None:
        self.total_count, self._probs, self._logits = total_count, probs, logits

    def _log_prob(self, x: Floats) -> Floats:
        p, q = self._probabilities()
        return _log_prob(x, self.total_count, *p, *q)

    def _log_mass_ratio(self, k: Floats) -> Floats:
        return log_ratio(self.total_count + k, k + 1) + self._probabilities()[0].log

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Int[Array, "..."]:
        return random.negative_binomial(key, self.total_count, self._log_odds(), shape)

    def _log_tails(self, x: Floats) -> Tails:
        above, below = log_beta_tails(x + 1, self.total_count, *self._probabilities())
        return below, above

    def _mean(self) -> Floats:
        p, q = self._probabilities()
        return self.total_count * divide(p.value, q.value)

    def _variance(self) -> Floats:
        return divide(self._mean(), self._probabilities()[1].value)

    def _skewness_and_kurtosis(self) -> Standardized:
        p, n = self._success(), self.total_count
        return (1 + p) / jnp.sqrt(n * p), 6 / n + 1 / self._variance()

    def _expectation(self, function: Any) -> Floats:
        largest = last_count(self._mean(), 1 / self._probabilities()[1].value)
        return expectation(function, lambda k, _: self._log_prob(k), self._mean(), largest)

    def _entropy(self) -> Floats:
        return self._expectation(lambda k, log_mass: -log_mass)

    def _mode(self) -> Floats:
        return jnp.floor(self._mean() * jnp.maximum(1 - 1 / self.total_count, 0))

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(logits=self._log_odds() + jnp.log(factor))


@register_kl(NegativeBinomial, NegativeBinomial)
def _kl(p: NegativeBinomial, q: NegativeBinomial) -> Floats:
    """The closed form for equal counts would lack the gradient in them."""
    return kl_by_summing(p, q, jnp.inf)
