"""The Dirichlet-multinomial distribution."""

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient
from jaxtyping import Array, Float, Int, PRNGKeyArray, Real

from vernal import constraints, random
from vernal.constraints import domains
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.distributions.discrete.beta_binomial import BetaBinomial
from vernal.distributions.kl_registry import register_kl
from vernal.distributions.multivariate.dirichlet import Dirichlet, check_shares
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats, with_value
from vernal.special.rows import row_sum
from vernal.special.saddle import log_polya_term
from vernal.special.sums import sum_of_others


class DirichletMultinomial(Distribution):
    """The Dirichlet-multinomial distribution, which models overdispersed counts of labels.

    The draws share one vector of probabilities, which is drawn from a `Dirichlet`, so the counts
    vary more than those of a `Multinomial`. SciPy: `dirichlet_multinomial(alpha, n)`.

    Args:
        concentration: A number above 0 for each label, along the last axis.
        total_count: The number of draws.

    >>> print(dist.DirichletMultinomial([1.0, 3.0], 8).mean())
    [2. 6.]
    """

    concentration: Parameter[Float[Array, "*#batch classes"]] = parameter(domains.positive_vector)
    total_count: Parameter[Real[Array, "*#batch"]] = parameter(
        constraints.nonnegative_integer, default=1
    )

    def _check_sizes(self) -> None:
        check_shares(self, self.concentration)

    @property
    def support(self) -> constraints.Constraint:
        return domains.Counts(self.total_count)

    def _trials(self) -> Floats:
        return self.total_count.astype(self._float_type)

    def _log_term(self, counts: Floats) -> Floats:
        """What each count adds to the log mass, along with `_log_constant`."""
        total, trials = row_sum(self.concentration)[..., None], self._trials()[..., None]
        return log_polya_term(self.concentration, counts, total, trials)

    def _log_constant(self) -> Floats:
        total = row_sum(self.concentration)
        return -log_polya_term(total, self._trials(), total, self._trials())

    def _log_prob(self, x: Floats) -> Floats:
        log_mass = row_sum(self._log_term(x)) + self._log_constant()
        return with_value(log_mass, self._trials() == 0, 0.0)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Int[Array, "..."]:
        first, second = jax.random.split(key)
        shares = random.dirichlet(first, stop_gradient(self.concentration), shape).value
        return random.multinomial(second, self.total_count, shares, shape)

    def _marginals(self) -> BetaBinomial:
        a = self.concentration
        return BetaBinomial(a, sum_of_others(a), self.total_count[..., None])

    def _mean(self) -> Floats:
        return self._marginals()._mean()

    def _variance(self) -> Floats:
        return self._marginals()._variance()

    def _covariance(self) -> Floats:
        n, total = self._trials(), self.concentration.sum(-1)
        return (n * (n + total))[..., None, None] * Dirichlet(self.concentration)._covariance()

    def _entropy(self) -> Floats:
        expected = self._marginals()._expectation(lambda k, _: self._log_term(k))
        return -expected.sum(-1) - self._log_constant()


@register_kl(DirichletMultinomial, DirichletMultinomial)
def _kl(p: DirichletMultinomial, q: DirichletMultinomial) -> Floats:
    each = p.expand(jnp.broadcast_shapes(p.batch_shape, q.batch_shape))._marginals()
    terms = each._expectation(lambda k, _: p._log_term(k) - q._log_term(k))
    divergence = terms.sum(-1) + (p._log_constant() - q._log_constant())
    return jnp.where(p._trials() == q._trials(), divergence, jnp.inf)
