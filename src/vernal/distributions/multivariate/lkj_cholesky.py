"""The LKJ distribution of the Cholesky factor of a correlation matrix."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.core.annotations import Count, Numeric, Self
from vernal.core.batched import Shape
from vernal.core.counts import positive_count
from vernal.core.module import field
from vernal.distributions.base import Distribution
from vernal.distributions.kl_registry import register_kl
from vernal.distributions.multivariate.scatter import matrix_size
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import linalg
from vernal.special.divergences import between_dirichlets
from vernal.special.elementary import LOG_2, Floats, log1p
from vernal.special.gamma import log_half_step_ratio, log_minus_digamma, log_step_ratio
from vernal.special.rows import row_sum


class LKJCholesky(Distribution):
    """The LKJ prior for a correlation matrix, as a distribution of its lower Cholesky factor L.

    The density of L L' is proportional to its determinant to the power concentration - 1
    (Lewandowski, Kurowicka and Joe, 2009). `log_prob` is the density of the entries of L below the
    diagonal.

    Args:
        dim: The number of rows, at least 2.
        concentration: Above 0. At 1 all correlation matrices are equally likely, and larger values
            concentrate them near the identity.

    >>> factor = dist.LKJCholesky(3, 2.0).sample(key)
    >>> print((factor @ factor.T).diagonal().round(4))
    [1. 1. 1.]
    """

    dim: int = field(static=True)
    concentration: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive, default=1.0)
    support = constraints.corr_cholesky

    def __init__(self, dim: Count, concentration: Numeric = 1.0) -> None:
        self.dim, self.concentration = positive_count(dim, "LKJCholesky: dim"), concentration

    @classmethod
    def _usual_template(cls, event_size: int | None, num_classes: int | None) -> Self:
        return cls(matrix_size(cls, event_size))

    def _check_sizes(self) -> None:
        if self.dim < 2:
            raise ValueError(f"LKJCholesky: dim is {self.dim}. Give a dim of at least 2.")

    @property
    def event_shape(self) -> Shape:
        return self.dim, self.dim

    def _shapes(self) -> tuple[Floats, Floats]:
        """In each row but the first, the squared diagonal entry is a beta variable of these."""
        rest = jnp.arange(1, self.dim, dtype=self._float_type) / 2
        own = self.concentration[..., None] + ((self.dim - 1) / 2 - rest)
        return own, jnp.broadcast_to(rest, own.shape)

    def _log_density(self, log_diagonal: Floats) -> Floats:
        # The rows go first, since a CPU does not vectorise along a short last axis.
        rest = np.arange(1, self.dim, dtype=log_diagonal.dtype) / 2
        rows = rest.reshape(-1, *[1] * self.concentration.ndim)
        own = self.concentration + ((self.dim - 1) / 2 - rows)
        constant = (log_step_ratio(own, jnp.asarray(rows)) + rows * jnp.log(own / math.pi)).sum(0)
        powers = row_sum((self.dim - 3 - 2 * rest) * log_diagonal)
        return 2 * self.concentration * row_sum(log_diagonal) + powers + constant

    def _log_prob(self, x: Floats) -> Floats:
        return self._log_density(jnp.log(linalg.diagonal(x)[..., 1:]))

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        """Each row is normal draws and the root of a chi-square, scaled to unit length."""
        first, second = jax.random.split(key)
        below = random.below_diagonal(first, shape, self.dim, self._float_type)[..., 1:, :]
        half = random.gamma(second, self._shapes()[0], (*shape, self.dim - 1)).positive()
        squares = row_sum(below * below) + 2 * half.value
        log_diagonal = (half.log + LOG_2 - jnp.log(squares)) / 2
        diagonal = jnp.maximum(jnp.exp(log_diagonal), jnp.finfo(below.dtype).tiny)
        rows = below / jnp.sqrt(squares)[..., None]
        rows = jnp.concatenate([jnp.zeros_like(rows[..., :1, :]), rows], -2)
        return linalg.with_diagonal(rows, _after(1, diagonal)), self._log_density(log_diagonal)

    def _mean_diagonal(self) -> Floats:
        """The log of each diagonal entry's mean over its root mean square."""
        own, rest = self._shapes()
        return log_half_step_ratio(own) - log_half_step_ratio(own + rest)

    def _mean(self) -> Floats:
        own, rest = self._shapes()
        diagonal = jnp.sqrt(own / (own + rest)) * jnp.exp(self._mean_diagonal())
        return _after(1, diagonal)[..., None] * np.eye(self.dim, dtype=own.dtype)

    def _variance(self) -> Floats:
        own, rest = self._shapes()
        diagonal = -own / (own + rest) * jnp.expm1(2 * self._mean_diagonal())
        below = _after(0, 0.5 / (own + rest))[..., None] * np.tri(self.dim, dtype=own.dtype)
        return linalg.with_diagonal(below, _after(0, diagonal))

    def _covariance(self) -> Floats:
        """No two entries are correlated."""
        entries = np.eye(self.dim**2, dtype=bool).reshape(self.event_shape * 2)
        return jnp.where(entries, self._variance()[..., None, None], 0)

    def _mode(self) -> Floats:
        has_peak = (self.concentration >= 1)[..., None, None]
        return jnp.where(has_peak, jnp.eye(self.dim, dtype=self._float_type), jnp.nan)

    def _entropy(self) -> Floats:
        own, rest = self._shapes()
        mean_log = log_minus_digamma(own + rest) - log_minus_digamma(own) - log1p(rest / own)
        return -self._log_density(mean_log / 2)


def _after(first: float, rest: Floats) -> Floats:
    return jnp.concatenate([jnp.full_like(rest[..., :1], first), rest], -1)


@register_kl(LKJCholesky, LKJCholesky)
def _kl(p: LKJCholesky, q: LKJCholesky) -> Floats:
    return between_dirichlets(*(jnp.stack(d._shapes(), -1) for d in (p, q))).sum(-1)
