"""The one-hot categorical distribution."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from vernal.constraints import domains
from vernal.constraints.vectors import log_weights, weights
from vernal.core.annotations import Numeric
from vernal.core.batched import Shape
from vernal.core.module import copy_with
from vernal.distributions.discrete.bernoulli import Bernoulli
from vernal.distributions.discrete.categorical import kl_of_one_label
from vernal.distributions.kl_registry import register_kl
from vernal.distributions.multivariate.over_labels import OverLabels
from vernal.parameters.declaration import Parameter, alternatives_by_keyword, parameter
from vernal.special.elementary import Floats
from vernal.special.linalg import with_diagonal
from vernal.special.rows import row_sum
from vernal.special.sums import sum_of_others


class OneHotCategorical(OverLabels):
    """A `Categorical` whose label is encoded as a one-hot vector.

    Neither `probs` nor `logits` has to be normalised. SciPy: `multinomial(1, p)`.

    Args:
        probs: The probability of each label, along the last axis. Give either this or `logits`, by
            keyword.
        logits: The log probabilities. A logit of -inf, like a probability of 0, rules a label out.

    >>> print(dist.OneHotCategorical(probs=[1, 3]).mode())
    [0 1]
    """

    _logits: Parameter[Float[Array, "*batch classes"]] = parameter(log_weights, alternative=True)
    _probs: Parameter[Float[Array, "*batch classes"]] = parameter(weights, alternative=True)
    support = domains.Counts(1)

    @alternatives_by_keyword
    def __init__(self, *, probs: Numeric | None = None, logits: Numeric | None = None) -> None:
        self._probs, self._logits = probs, logits

    def _one_hot(self, label: Array) -> Int[Array, "..."]:
        return (label[..., None] == jnp.arange(self.event_shape[0])).astype(jnp.int32)

    def _log_prob(self, x: Floats) -> Floats:
        # The sum of x log(probs), so that a straight-through x has a gradient.
        logs = self._one_draw()._log_weights()
        terms = jnp.where(
            logs == -jnp.inf,
            jnp.where(x > 0, -jnp.inf, 0),
            x * jnp.where(logs == -jnp.inf, 0, logs),
        )
        return row_sum(terms) - self._one_draw()._log_total()

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Int[Array, "..."]:
        return self._one_hot(self._one_draw()._sample(key, shape))

    def _marginals(self) -> Bernoulli:
        return copy_with(Bernoulli(logits=0.0), {"_logits": self._log_odds()})

    def _mean(self) -> Floats:
        return self._masses()

    def _variance(self) -> Floats:
        return self._masses() * sum_of_others(self._masses())

    def _covariance(self) -> Floats:
        masses = self._masses()
        return with_diagonal(-masses[..., None] * masses[..., None, :], self._variance())

    def _mode(self) -> Int[Array, "..."]:
        return self._one_hot(self._one_draw()._mode())

    def _entropy(self) -> Floats:
        return self._one_draw()._entropy()


@register_kl(OneHotCategorical, OneHotCategorical)
def _kl(p: OneHotCategorical, q: OneHotCategorical) -> Floats:
    return kl_of_one_label(p._one_draw(), q._one_draw())
