"""The binomial distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, Real

from vernal import constraints, random
from vernal.constraints import domains
from vernal.core.annotations import Numeric
from vernal.core.batched import Shape
from vernal.distributions.discrete.probs_or_logits import ProbsOrLogits, kl_of_one_trial
from vernal.distributions.discrete.trials import Trials, kl_by_summing
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, alternatives_by_keyword, parameter
from vernal.special.divergences import times_trials
from vernal.special.elementary import Floats
from vernal.special.incomplete import log_beta_tails
from vernal.special.logs import Positive, Tails, times_log
from vernal.special.partials import Sloped, forward_partials, with_partials
from vernal.special.ratios import log_ratio
from vernal.special.saddle import log_binomial_mass


@with_partials
def _log_mass(
    k: Floats, m: Floats, n: Floats, p: Floats, log_p: Floats, q: Floats, log_q: Floats
) -> Sloped:
    def of_counts(k: Floats, m: Floats, n: Floats) -> Floats:
        between = log_binomial_mass(k, m, n, Positive(p, log_p), Positive(q, log_q))
        # At the ends the mass may be near 1, and its log is wanted to more digits than that.
        end = times_log(n, jnp.where(k == 0, log_q, log_p))
        return jnp.where((k == 0) | (m == 0), end, between)

    partials = (*forward_partials(of_counts, k, m, n), None, lambda: k, None, lambda: m)
    is_impossible = ((log_p == -jnp.inf) & (k != 0)) | ((log_q == -jnp.inf) & (m != 0))
    return Sloped(of_counts(k, m, n), partials, is_impossible)


class Binomial(ProbsOrLogits, Trials):
    """The binomial distribution, of the number of successes in independent trials.

    SciPy: `binom(n, p)`.

    Args:
        total_count: The number of trials.
        probs: The probability of a success. Give either this or `logits`, by keyword.
        logits: The log odds of that probability.

    >>> round(float(dist.Binomial(4, probs=0.5).cdf(1)), 5)
    0.3125
    """

    total_count: Parameter[Real[Array, "*#batch"]] = parameter(constraints.nonnegative_integer)
    _logits: Parameter[Float[Array, "*#batch"]] = parameter(domains.logit, alternative=True)
    _probs: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.unit_interval, alternative=True
    )

    @alternatives_by_keyword
    def __init__(
        self, total_count: Numeric, *, probs: Numeric | None = None, logits: Numeric | None = None
    ) -> None:
        self.total_count, self._probs, self._logits = total_count, probs, logits

    def _log_mass(self, successes: Floats, failures: Floats) -> Floats:
        p, q = self._probabilities()
        return _log_mass(successes, failures, self._trials(), *p, *q)

    def _log_mass_ratio(self, k: Floats) -> Floats:
        return log_ratio(self._trials() - k, k + 1) + self._log_odds()

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Int[Array, "..."]:
        p, q = self._probabilities()
        return random.binomial(key, self.total_count, p.value, q.value, shape)

    def _log_tails(self, x: Floats) -> Tails:
        above, below = log_beta_tails(
            x + 1, jnp.maximum(self._trials() - x, 1), *self._probabilities()
        )
        return below, above

    def _mean(self) -> Floats:
        return self._trials() * self._success()

    def _variance(self) -> Floats:
        return self._mean() * self._probabilities()[1].value

    def _skewness_and_kurtosis(self) -> Standardized:
        p, q = (each.value for each in self._probabilities())
        return (q - p) / jnp.sqrt(self._variance()), (1 - 6 * p * q) / self._variance()

    def _mode(self) -> Floats:
        return jnp.minimum(jnp.floor((self._trials() + 1) * self._success()), self._trials())


@register_kl(Binomial, Binomial)
def _kl(p: Binomial, q: Binomial) -> Floats:
    """With unequal numbers of trials there is no closed form."""
    n, other_n = p._trials(), q._trials()
    is_ruled_out = (n > other_n) & (p._probabilities()[0].log > -jnp.inf)
    unequal = jnp.where(is_ruled_out, jnp.inf, kl_by_summing(p, q, other_n, n != other_n))
    return jnp.where(n == other_n, times_trials(kl_of_one_trial(p, q), n), unequal)
