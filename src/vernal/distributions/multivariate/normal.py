"""The multivariate normal distribution."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.core.annotations import Numeric, Self
from vernal.core.batched import Shape
from vernal.core.module import copy_with
from vernal.distributions.multivariate.gaussian import Gaussian
from vernal.parameters.declaration import Parameter, alternatives_by_keyword, parameter
from vernal.special import linalg
from vernal.special.elementary import HALF_LOG_2PI, Floats, divide
from vernal.special.rows import row_sum


class MultivariateNormal(Gaussian):
    """The multivariate normal distribution, of vectors whose coordinates are correlated.

    p(x) ∝ exp(-(x - loc)' inv(C) (x - loc) / 2). Give exactly one of the three matrices, by
    keyword. All three are available as attributes. Quantiles are those of each coordinate.
    SciPy: `multivariate_normal(loc, C)`.

    Args:
        loc: The mean vector.
        covariance_matrix: The covariance C.
        precision_matrix: The inverse of C.
        scale_tril: The lower Cholesky factor L, with C = L L'.

    >>> d = dist.MultivariateNormal([0.0, 1.0], covariance_matrix=[[4.0, 2.0], [2.0, 10.0]])
    >>> d.scale_tril.tolist()
    [[2.0, 0.0], [1.0, 3.0]]
    """

    _scale_tril: Parameter[Float[Array, "*#batch size size"]] = parameter(
        constraints.lower_cholesky, alternative=True
    )
    _covariance_matrix: Parameter[Float[Array, "*#batch size size"]] = parameter(
        constraints.positive_definite, alternative=True
    )
    _precision_matrix: Parameter[Float[Array, "*#batch size size"]] = parameter(
        constraints.positive_definite, alternative=True
    )

    @alternatives_by_keyword
    def __init__(
        self,
        loc: Numeric,
        *,
        covariance_matrix: Numeric | None = None,
        precision_matrix: Numeric | None = None,
        scale_tril: Numeric | None = None,
    ) -> None:
        self.loc, self._scale_tril = loc, scale_tril
        self._covariance_matrix, self._precision_matrix = covariance_matrix, precision_matrix

    def _check_sizes(self) -> None:
        self._check_rows("loc", list(self._declared())[1], is_square=True)

    @property
    def _by_precision(self) -> bool:
        return self._precision_matrix is not None

    def _factor(self) -> Floats:
        """The lower Cholesky factor of the precision if that was given, else of the covariance."""
        if self._scale_tril is not None:
            return jnp.tril(self._scale_tril)  # The zeros above get no gradient.
        return linalg.cholesky(
            self._precision_matrix if self._by_precision else self._covariance_matrix
        )

    def _root(self) -> Floats:
        """A matrix A with A A' the covariance."""
        return linalg.invert_lower(self._factor()).mT if self._by_precision else self._factor()

    def _lower_root(self) -> Floats:
        if not self._by_precision:
            return self._factor()
        # With the coordinates reversed, the upper triangular root is a lower one.
        reversed_factor = linalg.cholesky(self._precision_matrix[..., ::-1, ::-1])
        return linalg.invert_lower(reversed_factor).mT[..., ::-1, ::-1]

    def _precision(self) -> Floats:
        if self._by_precision:
            return linalg.symmetric_part(self._precision_matrix)
        return super()._precision()

    def _log_peak(self) -> Floats:
        log_volume = jnp.log(linalg.diagonal(self._factor())).sum(-1)
        return (log_volume if self._by_precision else -log_volume) - self._size * HALF_LOG_2PI

    def _energy(self, gap: Floats) -> Floats:
        if self._by_precision:
            z = linalg.multiply(self._factor().mT, gap)
        else:
            z = linalg.solve_lower(self._factor(), gap)
        return row_sum(z / 2 * z)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        z = random.normal(key, shape + self.event_shape, self.loc.dtype)
        if self._by_precision:
            gap = linalg.solve_lower(self._factor(), z, transpose=True)
        else:
            gap = linalg.multiply(self._factor(), z)
        return self.loc + gap, self._log_density((z / 2 * z).sum(-1))

    def _scaled(self, factor: Floats) -> Self:
        (_, loc), (name, matrix) = self._parameters().items()
        rows = (factor * jnp.ones(self._size, loc.dtype))[..., None]
        factors = rows if name == "scale_tril" else rows * rows.mT
        matrix = matrix / factors if self._by_precision else matrix * factors
        return self.replace(loc=factor * loc, **{name: matrix})

    def _variance(self) -> Floats:
        if self._covariance_matrix is not None:
            return linalg.diagonal(self._covariance_matrix)
        return (self._root() ** 2).sum(-1)

    def _stddev(self) -> Floats:
        if self._covariance_matrix is not None:
            return jnp.sqrt(self._variance())
        # In units of the largest entry, because the variance may overflow or underflow.
        root = self._root()
        unit = jax.lax.stop_gradient(abs(root)).max(-1, initial=0)
        return unit * jnp.sqrt((divide(root, unit[..., None]) ** 2).sum(-1))

    def _covariance(self) -> Floats:
        if self._covariance_matrix is not None:
            return linalg.symmetric_part(self._covariance_matrix)
        return linalg.times_transpose(self._root())


def with_root(loc: Floats, root: Floats) -> MultivariateNormal:
    # Not through the constructor, which would reject the NaN of an invalid part.
    template = MultivariateNormal([0.0], scale_tril=[[1.0]])
    return copy_with(template, {"loc": loc, "_scale_tril": root})
