"""The multinomial distribution."""

import jax.numpy as jnp
from jax.lax import stop_gradient
from jaxtyping import Array, Float, Int, PRNGKeyArray, Real

from vernal import constraints, random
from vernal.constraints import domains
from vernal.constraints.vectors import log_weights, weights
from vernal.core.annotations import Numeric
from vernal.core.batched import Shape
from vernal.distributions.discrete.binomial import Binomial
from vernal.distributions.discrete.categorical import kl_of_one_label
from vernal.distributions.kl_registry import register_kl
from vernal.distributions.multivariate.over_labels import OverLabels
from vernal.parameters.declaration import Parameter, alternatives_by_keyword, parameter
from vernal.special.divergences import times_trials
from vernal.special.elementary import Floats
from vernal.special.linalg import with_diagonal
from vernal.special.logs import Positive
from vernal.special.rows import row_sum
from vernal.special.saddle import log_poisson_mass
from vernal.special.sums import sum_of_others


class Multinomial(OverLabels):
    """The multinomial distribution, of the count of each label in a number of draws.

    Neither `probs` nor `logits` has to be normalised. SciPy: `multinomial(n, p)`.

    Args:
        total_count: The number of draws.
        probs: The probability of each label, along the last axis. Give either this or `logits`, by
            keyword.
        logits: The log probabilities. A logit of -inf, like a probability of 0, rules a label out.

    >>> print(dist.Multinomial(8, probs=[1, 3]).mean())
    [2. 6.]
    """

    total_count: Parameter[Real[Array, "*#batch"]] = parameter(constraints.nonnegative_integer)
    _logits: Parameter[Float[Array, "*#batch classes"]] = parameter(log_weights, alternative=True)
    _probs: Parameter[Float[Array, "*#batch classes"]] = parameter(weights, alternative=True)

    @alternatives_by_keyword
    def __init__(
        self, total_count: Numeric, *, probs: Numeric | None = None, logits: Numeric | None = None
    ) -> None:
        self.total_count, self._probs, self._logits = total_count, probs, logits

    @property
    def support(self) -> constraints.Constraint:
        return domains.Counts(self.total_count)

    def _trials(self) -> Floats:
        return self.total_count.astype(self._float_type)

    # The counts are independent Poisson variables, given that their sum is `total_count`.

    def _log_poisson_masses(self, x: Floats) -> Floats:
        rates = Positive(self._masses(), self._log_masses()).times(self._trials()[..., None])
        return log_poisson_mass(x, rates)

    def _log_mass_of_total(self) -> Floats:
        return log_poisson_mass(self._trials(), self._trials())

    def _log_prob(self, x: Floats) -> Floats:
        logs = self._log_masses()
        log_prob = row_sum(self._log_poisson_masses(x)) - self._log_mass_of_total()
        is_certain = row_sum((x == self._trials()[..., None]) & (logs == 0)) > 0
        # The sum of x log(probs) is all that has derivatives, and they cost less there.
        logs = jnp.where(logs == -jnp.inf, 0, logs)
        change = jnp.einsum("...k,...k", x, logs - stop_gradient(logs), precision="highest")
        return stop_gradient(jnp.where(is_certain, 0, log_prob)) + change

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Int[Array, "..."]:
        return random.multinomial(key, self.total_count, self._masses(), shape)

    def _marginals(self) -> Binomial:
        return Binomial(self.total_count[..., None], logits=self._log_odds())

    def _mean(self) -> Floats:
        return self._trials()[..., None] * self._masses()

    def _variance(self) -> Floats:
        return self._mean() * sum_of_others(self._masses())

    def _covariance(self) -> Floats:
        return with_diagonal(
            -self._mean()[..., None] * self._masses()[..., None, :], self._variance()
        )

    def _entropy(self) -> Floats:
        expected = self._marginals()._expectation(lambda k, _: self._log_poisson_masses(k))
        return self._log_mass_of_total() - expected.sum(-1)


@register_kl(Multinomial, Multinomial)
def _kl(p: Multinomial, q: Multinomial) -> Floats:
    return jnp.where(
        p._trials() == q._trials(),
        times_trials(kl_of_one_label(p._one_draw(), q._one_draw()), p._trials()),
        jnp.inf,
    )
