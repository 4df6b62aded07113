"""The multivariate Student's t distribution."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.core.module import copy_with
from vernal.distributions.base import Distribution
from vernal.distributions.continuous.student_t import StudentT
from vernal.distributions.multivariate.normal import MultivariateNormal, with_root
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import linalg
from vernal.special.elementary import (
    LOG_2,
    Floats,
    finite_above,
    log1p,
    log_sigmoid,
    times_capped_exp,
)
from vernal.special.gamma import log_minus_digamma, log_step_ratio
from vernal.special.rows import row_sum


class MultivariateStudentT(Distribution):
    """The multivariate Student's t distribution, of correlated vectors with heavy tails.

    p(x) ∝ (1 + |z|^2 / df)^(-(df + size) / 2), z = inv(scale_tril) (x - loc). The mean is NaN for
    df <= 1, and the covariance is not finite for df <= 2. Quantiles are those of each coordinate.
    SciPy: `multivariate_t(loc, scale_tril @ scale_tril.T, df)`.

    Args:
        df: The degrees of freedom, above 0. Smaller values give heavier tails.
        loc: The centre.
        scale_tril: The lower Cholesky factor of the shape matrix.

    >>> d = dist.MultivariateStudentT(4.0, [0.0, 0.0], [[1.0, 0.0], [1.0, 1.0]])
    >>> [round(float(value), 4) for value in d.variance()]
    [2.0, 4.0]
    """

    df: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.positive, predicted=constraints.greater_than(2)
    )
    loc: Parameter[Float[Array, "*#batch size"]] = parameter(constraints.real_vector)
    scale_tril: Parameter[Float[Array, "*#batch size size"]] = parameter(constraints.lower_cholesky)
    support = constraints.real_vector

    def _check_sizes(self) -> None:
        self._check_rows("loc", "scale_tril", is_square=True)

    @property
    def _size(self) -> int:
        return self.loc.shape[-1]

    def _normal(self) -> MultivariateNormal:
        """The limit of many degrees of freedom."""
        return with_root(self.loc, self.scale_tril)

    def _log_peak(self) -> Floats:
        half = self.df / 2
        return self._normal()._log_peak() + log_step_ratio(
            half, jnp.full_like(half, self._size / 2)
        )

    def _log_density(self, log_kernel: Floats) -> Floats:
        return self._log_peak() - (self.df + self._size) / 2 * log_kernel

    def _log_prob(self, x: Floats) -> Floats:
        z = linalg.solve_lower(jnp.tril(self.scale_tril), x - self.loc)
        is_far = row_sum(z * z) > _FAR_SQUARE
        square = row_sum((z * jnp.where(is_far, _SHRINK, 1)[..., None]) ** 2) / self.df
        far = jnp.log(jnp.where(is_far, square, 1)) - 2 * math.log(_SHRINK)
        log_kernel = jnp.where(is_far, far, log1p(square))
        # A coordinate that overflows turns others to NaN.
        return self._log_density(jnp.where(jnp.isnan(log_kernel), jnp.inf, log_kernel))

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        first, second = jax.random.split(key)
        z = random.normal(first, shape + self.event_shape, self.loc.dtype)
        # In logs, because the chi-square underflows for small df.
        log_chi = random.gamma(second, self.df / 2, shape).positive().log + LOG_2
        log_kernel = -log_sigmoid(log_chi - jnp.log(row_sum(z * z)))
        gap = linalg.multiply(jnp.tril(self.scale_tril), z)
        stretch = (jnp.log(self.df) - log_chi)[..., None] / 2
        return self.loc + times_capped_exp(gap, stretch), self._log_density(log_kernel)

    def _marginals(self) -> StudentT:
        fields = {"df": self.df[..., None], "loc": self.loc, "scale": self._normal()._stddev()}
        return copy_with(StudentT(1.0), fields)

    def _mean(self) -> Floats:
        return self._marginals()._mean()

    def _variance(self) -> Floats:
        return self._marginals()._variance()

    def _stddev(self) -> Floats:
        return self._marginals()._stddev()

    def _spread(self) -> Floats:
        return self._normal()._stddev()

    def _covariance(self) -> Floats:
        factor = finite_above(2, self.df, lambda df: df / (df - 2))[..., None, None]
        return linalg.with_diagonal(factor * self._normal()._covariance(), self._variance())

    def _mode(self) -> Floats:
        return self.loc

    def _entropy(self) -> Floats:
        half, total = self.df / 2, (self.df + self._size) / 2
        digammas = log1p(self._size / self.df) + log_minus_digamma(half) - log_minus_digamma(total)
        return total * digammas - self._log_peak()

    def _scaled(self, factor: Floats) -> Self:
        rows = (factor * jnp.ones(self._size, self.loc.dtype))[..., None]
        return self.replace(loc=factor * self.loc, scale_tril=rows * self.scale_tril)

    def _shifted(self, offset: Floats) -> Self:
        return self.replace(loc=offset + self.loc)


# Beyond this, 1 is lost beside the square, which soon overflows unless it is shrunk.
_FAR_SQUARE, _SHRINK = 1e30, 2.0**-66
