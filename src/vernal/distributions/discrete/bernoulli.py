"""The Bernoulli distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from vernal import constraints, random
from vernal.constraints import domains
from vernal.core.annotations import Numeric
from vernal.core.batched import Shape
from vernal.distributions.discrete.probs_or_logits import ProbsOrLogits, kl_of_one_trial
from vernal.distributions.hooks import Standardized, forward_differentiable
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, alternatives_by_keyword, parameter
from vernal.special.elementary import Floats
from vernal.special.logs import Tails, times_log


class Bernoulli(ProbsOrLogits):
    """The Bernoulli distribution of one trial, which gives 1 for a success and 0 for a failure.

    SciPy: `bernoulli(p)`.

    Args:
        probs: The probability of a success. Give either this or `logits`, by keyword.
        logits: The log odds of that probability.

    >>> print(dist.Bernoulli(logits=jnp.inf).prob([1, 0]))
    [1. 0.]
    """

    _logits: Parameter[Float[Array, "*#batch"]] = parameter(domains.logit, alternative=True)
    _probs: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.unit_interval, alternative=True
    )
    support = constraints.integer_interval(0, 1)
    _has_labels = True  # pyright: ignore

    @alternatives_by_keyword
    def __init__(self, *, probs: Numeric | None = None, logits: Numeric | None = None) -> None:
        self._probs, self._logits = probs, logits

    @forward_differentiable
    def _log_prob(self, x: Floats) -> Floats:
        p, q = self._probabilities()
        return jnp.where(x == 1, p.log, q.log)

    def _prob(self, x: Floats) -> Floats:
        p, q = self._probabilities()
        return jnp.where(x == 1, p.value, q.value)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Int[Array, "..."]:
        p, q = self._probabilities()
        return random.bernoulli(key, p.value, q.value, shape)

    # Only x = 0 reaches these hooks: at 1 the CDF is 1.

    def _cdf(self, x: Floats) -> Floats:
        return self._probabilities()[1].value

    def _sf(self, x: Floats) -> Floats:
        return self._success()

    def _log_tails(self, x: Floats) -> Tails:
        p, q = self._probabilities()
        return q.log, p.log

    def _icdf(self, q: Floats) -> Floats:
        return (q > self._cdf(q)).astype(q.dtype)

    def _isf(self, q: Floats) -> Floats:
        return (q < self._success()).astype(q.dtype)

    def _mean(self) -> Floats:
        return self._success()

    def _variance(self) -> Floats:
        p, q = self._probabilities()
        return p.value * q.value

    def _skewness_and_kurtosis(self) -> Standardized:
        p, q = (each.value for each in self._probabilities())
        return (q - p) / jnp.sqrt(self._variance()), (1 - 6 * p * q) / self._variance()

    def _mode(self) -> Array:
        return self._log_odds() > 0

    def _entropy(self) -> Floats:
        return -sum(
            (times_log(*probability) for probability in self._probabilities()), jnp.zeros(())
        )


register_kl(Bernoulli, Bernoulli)(kl_of_one_trial)
