"""The inverse Wishart distribution."""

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
from vernal.special.elementary import Floats, finite_above

_Matrix = Float[Array, "*#batch size size"]


class InverseWishart(Scatter):
    """The distribution of the inverse of a `Wishart` matrix: the standard prior for a covariance.

    For a matrix of D rows, the mean is NaN unless the concentration is above D + 1, and the
    variance is NaN unless it is above D + 3. Give exactly one of the three matrices, by keyword.
    All three are available as attributes. SciPy: `invwishart(concentration, scale_matrix)`.

    Args:
        concentration: The degrees of freedom, above D - 1.
        scale_matrix: The inverse of the Wishart matrix's scale.
        rate_matrix: The inverse of `scale_matrix`.
        scale_tril: The lower Cholesky factor of `scale_matrix`.

    >>> dist.InverseWishart(5.0, scale_matrix=[[2.0, 1.0], [1.0, 2.0]]).mean().tolist()
    [[1.0, 0.5], [0.5, 1.0]]
    """

    concentration: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive)
    _scale_tril: Parameter[_Matrix] = parameter(constraints.lower_cholesky, alternative=True)
    _scale_matrix: Parameter[_Matrix] = parameter(constraints.positive_definite, alternative=True)
    _rate_matrix: Parameter[_Matrix] = parameter(constraints.positive_definite, alternative=True)
    _margin = 3

    @alternatives_by_keyword
    def __init__(
        self,
        concentration: Numeric,
        *,
        scale_matrix: Numeric | None = None,
        rate_matrix: Numeric | None = None,
        scale_tril: Numeric | None = None,
    ) -> None:
        self.concentration, self._scale_tril = concentration, scale_tril
        self._scale_matrix, self._rate_matrix = scale_matrix, rate_matrix

    @classmethod
    def _usual_template(cls, event_size: int | None, num_classes: int | None) -> Self:
        size = matrix_size(cls, event_size)
        return cls(size + 5.0, scale_tril=(2 * np.eye(size)).tolist())

    @property
    def scale_matrix(self) -> Float[Array, "..."]:
        """The scale, whichever matrix was given."""
        return self._matrix("_scale")

    @property
    def rate_matrix(self) -> Float[Array, "..."]:
        """The inverse of `scale_matrix`."""
        return self._matrix("_inverse_scale")

    def _powers(self) -> np.ndarray:
        return (np.arange(self._size) + self._size + 3) / 2

    def _log_prob(self, x: Floats) -> Floats:
        return self._log_density_of(linalg.left_divide(linalg.cholesky(x), self._lower_root()))

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        factor, halves = self._bartlett(key, shape)
        root = linalg.left_divide(factor, self._lower_root().mT).mT
        return linalg.definite_square(root), self._log_density(halves, jnp.tril(factor, -1))

    def _excess(self, axes: int) -> Floats:
        return jnp.expand_dims(self.concentration - self._size, range(-axes, 0))

    def _mean(self) -> Floats:
        return finite_above(1, self._excess(2), lambda m: self._scale() / (m - 1))

    def _variance(self) -> Floats:
        def variance(m: Floats) -> Floats:
            products = (m + 1) / (m - 1) * self._scale() ** 2 + self._diagonal_products()
            return products / (m * (m - 1) * (m - 3))

        return finite_above(3, self._excess(2), variance)

    def _covariance(self) -> Floats:
        straight, crossed = self._pairings()
        return finite_above(
            3,
            self._excess(4),
            lambda m: (2 / (m - 1) * straight + crossed) / (m * (m - 1) * (m - 3)),
        )

    def _mode(self) -> Floats:
        return self._scale() / (self._excess(2) + (2 * self._size + 1))


@register_kl(InverseWishart, InverseWishart)
def _kl(p: InverseWishart, q: InverseWishart) -> Floats:
    return between_wisharts(p, q, linalg.left_divide(p._lower_root(), q._lower_root()))
