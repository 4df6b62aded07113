"""The F distribution."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized, forward_differentiable
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import (
    Floats,
    finite_above,
    log_or_minus_inf,
    times_capped_exp,
    with_value,
)
from vernal.special.gamma import dirichlet_entropy, log_minus_digamma
from vernal.special.incomplete import log_beta_tails, rough_gamma_quantile
from vernal.special.logs import Positive, Tails, sigmoids
from vernal.special.ratios import log_ratio
from vernal.special.saddle import log_beta_density


class FisherSnedecor(Distribution):
    """The F distribution, of the ratio of two independent estimates of one variance.

    The mean is infinite for df2 <= 2, and the variance is infinite for df2 <= 4.
    SciPy: `f(df1, df2)`.

    Args:
        df1: The degrees of freedom of the numerator, above 0.
        df2: The degrees of freedom of the denominator, above 0.

    >>> round(float(dist.FisherSnedecor(2.0, 2.0).cdf(3.0)), 4)
    0.75
    """

    df1: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    df2: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.positive, predicted=constraints.greater_than(4)
    )
    support = constraints.nonnegative

    def _shares(self, x: Floats) -> tuple[Positive, Positive]:
        """df1 x / (df1 x + df2), which is a beta variable, and its complement."""
        return sigmoids(log_or_minus_inf(x) + log_ratio(self.df1, self.df2))

    def _log_density(self, share: Positive, rest: Positive) -> Floats:
        log_density = log_beta_density(self.df1 / 2, self.df2 / 2, share, rest)
        return log_density + 2 * rest.log + log_ratio(self.df1, self.df2)

    @forward_differentiable
    def _log_prob(self, x: Floats) -> Floats:
        return with_value(self._log_density(*self._shares(x)), (x == 0) & (self.df1 == 2), 0.0)

    def _log_tails(self, x: Floats) -> Tails:
        return log_beta_tails(self.df1 / 2, self.df2 / 2, *self._shares(x))

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        """The wider of the two gamma variables sets the tail."""
        a, b = self.df1 / 2, self.df2 / 2
        return jnp.where(
            a <= b, rough_gamma_quantile(a, q, upper) / a, b / rough_gamma_quantile(b, q, not upper)
        )

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        share, rest = random.beta(key, self.df1 / 2, self.df2 / 2, shape)
        x = times_capped_exp(self.df2 / self.df1, share.log - rest.log)
        return x, self._log_density(share, rest)

    def _mean(self) -> Floats:
        return finite_above(2, self.df2, lambda n: n / (n - 2), math.inf)

    def _stddev(self) -> Floats:
        def stddev(n: Floats) -> Floats:
            return n / (n - 2) * jnp.sqrt(2 * (1 + (n - 2) / self.df1) / (n - 4))

        return finite_above(4, self.df2, stddev, math.inf)

    def _skewness_and_kurtosis(self) -> Standardized:
        m = self.df1

        def skewness(n: Floats) -> Floats:
            return (2 * m + n - 2) / (n - 6) * jnp.sqrt(8 * (n - 4) / (m * (m + n - 2)))

        def kurtosis(n: Floats) -> Floats:
            return 3 * (8 + (n - 6) * skewness(n) ** 2) / (2 * (n - 8))

        return finite_above(6, self.df2, skewness), finite_above(8, self.df2, kurtosis)

    def _spread(self) -> Floats:
        return jnp.sqrt(2 / self.df1 + 2 / self.df2)

    def _mode(self) -> Floats:
        return jnp.maximum(1 - 2 / self.df1, 0) * (self.df2 / (self.df2 + 2))

    def _entropy(self) -> Floats:
        a, b = self.df1 / 2, self.df2 / 2
        # Less twice the mean log of the complement, it is that of the beta variable.
        mean_log = log_ratio(b, a + b) - log_minus_digamma(b) + log_minus_digamma(a + b)
        pair = jnp.stack(jnp.broadcast_arrays(a, b), -1)
        return dirichlet_entropy(pair) - 2 * mean_log - log_ratio(a, b)
