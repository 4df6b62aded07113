"""What the two families of covariance matrices have in common."""

import abc
import math
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.core.batched import Shape
from vernal.core.module import copy_with
from vernal.distributions import evaluation
from vernal.distributions.base import Distribution
from vernal.distributions.multivariate.normal import MultivariateNormal, with_root
from vernal.parameters.declaration import Declaration, declarations
from vernal.special import linalg
from vernal.special.divergences import between_gammas
from vernal.special.elementary import HALF_LOG_2PI, LOG_2, Floats, expm1_minus_x
from vernal.special.gamma import gamma_entropy, log_minus_digamma
from vernal.special.logs import Positive
from vernal.special.ratios import log_ratio
from vernal.special.rows import row_sum
from vernal.special.saddle import log_gamma_density


def matrix_size(family: type, event_size: int | None) -> int:
    if event_size is None:
        raise ValueError(
            f"Head needs the number of rows of the matrices that {family.__name__} draws. Give "
            "event_size=, or an instance as a template."
        )
    return event_size


class Scatter(Distribution):
    """A subclass declares its degrees of freedom, and then three ways to give its scale matrix:
    as a Cholesky factor, as it is, and as its inverse.

    Whitened by the scale, a Wishart matrix is A A' for a triangular A whose entries are
    independent, by Bartlett (1933). Below the diagonal they are normal, and on it roots of
    chi-squares.
    """

    support = constraints.positive_definite

    def _declared(self) -> dict[str, Declaration]:
        (name, freedom), (other, matrix) = super()._declared().items()
        if shape := np.shape(getattr(self, matrix.field)):
            above, narrower = (constraints.greater_than(shape[-1] + k) for k in (-1, self._margin))
            freedom = freedom._replace(constraint=above, predicted=narrower)
        return {name: freedom, other: matrix}

    _margin: ClassVar[int] = -1  # A head predicts this many more degrees of freedom than rows.

    @property
    def scale_tril(self) -> Float[Array, "..."]:
        """The lower Cholesky factor of the scale matrix."""
        return evaluation.statistic(self, "_lower_root", self.event_shape, self._float_type)

    def _matrix(self, hook: str) -> Float[Array, "..."]:
        return evaluation.statistic(self, hook, self.event_shape, self._float_type)

    @property
    def _df(self) -> Floats:
        return next(iter(self._parameters().values()))

    @property
    def _size(self) -> int:
        return self.event_shape[0]

    def _normal(self) -> MultivariateNormal:
        """The normal whose covariance is the scale matrix."""
        fields = [getattr(self, d.field) for d in declarations(type(self)).values()][1:]
        names = ("_scale_tril", "_covariance_matrix", "_precision_matrix")
        given = next(matrix for matrix in fields if matrix is not None)
        parts = dict(zip(names, fields, strict=True)) | {"loc": jnp.zeros_like(given[..., 0])}
        return copy_with(with_root(given[..., 0], given), parts)

    def _lower_root(self) -> Floats:
        return self._normal()._lower_root()

    def _scale(self) -> Floats:
        return self._normal()._covariance()

    def _inverse_scale(self) -> Floats:
        return self._normal()._precision()

    def _shapes(self) -> Floats:
        """The shapes of the gamma variables that are half the squared diagonal of A."""
        return (self._df[..., None] - np.arange(self._size, dtype=self._df.dtype)) / 2

    @abc.abstractmethod
    def _powers(self) -> np.ndarray:
        """The powers of those variables, doubled, in the Jacobian."""

    def _log_constant(self) -> Floats:
        size = self._size
        log_volume = row_sum(jnp.log(linalg.diagonal(self._lower_root())))
        constant = size * (size - 1) / 2 * HALF_LOG_2PI + size * LOG_2
        return -(size + 1) * log_volume - constant

    def _log_density(self, halves: Positive, below: Floats) -> Floats:
        powers = self._powers().astype(below.dtype)
        terms = log_gamma_density(self._shapes(), halves) + powers * (halves.log + LOG_2)
        return row_sum(terms - row_sum(below * below) / 2) + self._log_constant()

    def _log_density_of(self, factor: Floats) -> Floats:
        diagonal = linalg.diagonal(factor)
        halves = Positive(diagonal / 2 * diagonal, 2 * jnp.log(diagonal) - LOG_2)
        return self._log_density(halves, jnp.tril(factor, -1))

    def _bartlett(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Positive]:
        """A, and half the squares of its diagonal."""
        first, second = jax.random.split(key)
        below = random.below_diagonal(first, shape, self._size, self._float_type)
        halves = random.gamma(second, self._shapes(), (*shape, self._size)).positive()
        # The floor keeps the square of a diagonal entry, and of its inverse, in range.
        log = jnp.maximum(halves.log + LOG_2, 0.75 * math.log(jnp.finfo(below.dtype).tiny))
        return linalg.with_diagonal(below, jnp.exp(log / 2)), halves

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self._sample_and_log_prob(key, shape)[0]

    def _entropy(self) -> Floats:
        shapes, size = self._shapes(), self._size
        mean_logs = jnp.log(2 * shapes) - log_minus_digamma(shapes)
        terms = gamma_entropy(shapes) - self._powers().astype(shapes.dtype) * mean_logs
        return terms.sum(-1) + size * (size - 1) / 4 - self._log_constant()

    def _pairings(self) -> tuple[Floats, Floats]:
        """For a scale S: S_ij S_kl, and S_ik S_jl + S_il S_jk."""
        scale = self._scale()
        crossed = scale[..., :, None, :, None] * scale[..., None, :, None, :]
        return scale[..., None, None] * scale[..., None, None, :, :], crossed + crossed.mT

    def _diagonal_products(self) -> Floats:
        diagonal = linalg.diagonal(self._scale())
        return diagonal[..., None] * diagonal[..., None, :]


def between_wisharts(p: Scatter, q: Scatter, factor: Floats) -> Floats:
    """KL, where `factor` times its transpose is p's Wishart scale, whitened by q's."""
    log_rates = 2 * jnp.log(linalg.diagonal(factor))
    shapes = between_gammas(p._shapes(), q._shapes(), log_ratio(q._df, p._df)[..., None])
    ratio = log_ratio(p._df, q._df)[..., None]
    # The gamma variables' means are matched above, but for the rows' unequal shapes.
    lost = np.arange(p._size, dtype=factor.dtype) / 2
    rates = q._df[..., None] / 2 * expm1_minus_x(log_rates + ratio) + lost * expm1_minus_x(-ratio)
    return (shapes + rates).sum(-1) + p._df / 2 * (jnp.tril(factor, -1) ** 2).sum((-2, -1))
