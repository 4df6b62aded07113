"""The Wishart distribution."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints
from vernal.core.annotations import Numeric, Self
from vernal.core.batched import Shape
from vernal.distributions.kl_registry import register_kl
from vernal.distributions.multivariate.scatter import Scatter, between_wisharts, matrix_size
from vernal.parameters.declaration import Parameter, alternatives_by_keyword, parameter
from vernal.special import linalg
from vernal.special.elementary import Floats

_Matrix = Float[Array, "*#batch size size"]


class Wishart(Scatter):
    """The Wishart distribution, of the sum of the outer products of `df` normal vectors.

    It is the standard prior for a precision matrix. The density is over the lower triangle. Give
    exactly one of the three matrices, by keyword. All three are available as attributes.
    SciPy: `wishart(df, covariance_matrix)`.

    Args:
        df: The degrees of freedom, above D - 1 for a matrix of D rows.
        covariance_matrix: The covariance of each vector, which is the scale matrix.
        precision_matrix: The inverse of the scale matrix.
        scale_tril: The lower Cholesky factor of the scale matrix.

    >>> dist.Wishart(3.0, covariance_matrix=[[2.0, 1.0], [1.0, 2.0]]).mean().tolist()
    [[6.0, 3.0], [3.0, 6.0]]
    """

    df: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    _scale_tril: Parameter[_Matrix] = parameter(constraints.lower_cholesky, alternative=True)
    _covariance_matrix: Parameter[_Matrix] = parameter(
        constraints.positive_definite, alternative=True
    )
    _precision_matrix: Parameter[_Matrix] = parameter(
        constraints.positive_definite, alternative=True
    )

    @alternatives_by_keyword
    def __init__(
        self,
        df: Numeric,
        *,
        covariance_matrix: Numeric | None = None,
        precision_matrix: Numeric | None = None,
        scale_tril: Numeric | None = None,
    ) -> None:
        self.df, self._scale_tril = df, scale_tril
        self._covariance_matrix, self._precision_matrix = covariance_matrix, precision_matrix

    @classmethod
    def _usual_template(cls, event_size: int | None, num_classes: int | None) -> Self:
        size = matrix_size(cls, event_size)
        return cls(size + 2.0, scale_tril=(np.eye(size) / math.sqrt(size + 2)).tolist())

    @property
    def covariance_matrix(self) -> Float[Array, "..."]:
        """The scale matrix."""
        return self._matrix("_scale")

    @property
    def precision_matrix(self) -> Float[Array, "..."]:
        """The inverse of the scale matrix."""
        return self._matrix("_inverse_scale")

    def _powers(self) -> np.ndarray:
        return (np.arange(self._size) - self._size + 1) / 2

    def _log_prob(self, x: Floats) -> Floats:
        return self._log_density_of(linalg.left_divide(self._lower_root(), linalg.cholesky(x)))

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        factor, halves = self._bartlett(key, shape)
        x = linalg.definite_square(jnp.matmul(self._lower_root(), factor, precision="highest"))
        return x, self._log_density(halves, jnp.tril(factor, -1))

    def _mean(self) -> Floats:
        return self.df[..., None, None] * self._scale()

    def _variance(self) -> Floats:
        return self.df[..., None, None] * (self._scale() ** 2 + self._diagonal_products())

    def _covariance(self) -> Floats:
        return self.df[..., None, None, None, None] * self._pairings()[1]

    def _mode(self) -> Floats:
        excess = self.df[..., None, None] - (self._size + 1)
        return jnp.where(excess > 0, excess * self._scale(), jnp.nan)


@register_kl(Wishart, Wishart)
def _kl(p: Wishart, q: Wishart) -> Floats:
    return between_wisharts(p, q, linalg.left_divide(q._lower_root(), p._lower_root()))
