"""The multivariate normal distribution whose covariance is diagonal plus low rank."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import random
from vernal.constraints import domains
from vernal.core.annotations import Self
from vernal.core.batched import Shape, padded_to
from vernal.core.kernels import standard_promotion
from vernal.distributions.kl_registry import register_kl
from vernal.distributions.multivariate.gaussian import Gaussian
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import linalg
from vernal.special.elementary import HALF_LOG_2PI, Floats
from vernal.special.rows import row_sum


def _along_and_across(basis: Floats, z: Floats) -> tuple[Floats, Floats, Floats]:
    """The coordinates of (z, 0) in an orthonormal basis, and the two parts of what is left."""
    upper, lower = jnp.split(basis, [z.shape[-1]], -2)
    along = linalg.multiply(upper.mT, z)
    return along, z - linalg.multiply(upper, along), -linalg.multiply(lower, along)


def _half_square(*parts: Floats) -> Floats:
    return jnp.add(*(row_sum(part / 2 * part) for part in parts))


@jax.custom_jvp
def _half_square_across(basis: Floats, z: Floats) -> Floats:
    return _half_square(*_along_and_across(basis, z)[1:])


@_half_square_across.defjvp
@standard_promotion()
def _half_square_across_jvp(primals: Any, tangents: Any) -> tuple[Floats, Floats]:
    """The coordinates minimise the result, so their own change does not count."""
    (along, first, second), (d_basis, d_z) = _along_and_across(*primals), tangents
    d_upper, d_lower = jnp.split(-d_basis, [d_z.shape[-1]], -2)
    change = (first * (d_z + linalg.multiply(d_upper, along))).sum(-1)
    change += (second * linalg.multiply(d_lower, along)).sum(-1)
    return _half_square(first, second), change


class LowRankMultivariateNormal(Gaussian):
    """A multivariate normal for long vectors, whose covariance is diagonal plus low rank.

    The covariance is W W' + diag(`cov_diag`). For D coordinates and R columns of W, the cost is D
    R^2, and no D by D matrix is formed.

    Args:
        loc: The mean vector.
        cov_factor: The factor W, of shape (D, R).
        cov_diag: The diagonal part of the covariance, above 0.

    >>> d = dist.LowRankMultivariateNormal([0, 0], [[1], [2]], [1, 1])
    >>> d.covariance().tolist()
    [[2.0, 2.0], [2.0, 5.0]]
    """

    cov_factor: Parameter[Float[Array, "*#batch size rank"]] = parameter(domains.real_matrix)
    cov_diag: Parameter[Float[Array, "*#batch size"]] = parameter(domains.positive_vector)

    def _check_sizes(self) -> None:
        self._check_rows("loc", "cov_factor")
        self._check_rows("loc", "cov_diag")

    def _whitened(self) -> tuple[Floats, Floats]:
        """`orthonormalize` of the factor, in units of the diagonal, above an identity.

        Woodbury's identity would subtract large terms where the factor outweighs the diagonal.
        """
        factor = self.cov_factor * jax.lax.rsqrt(self.cov_diag)[..., None]
        rank = factor.shape[-1]
        identity = jnp.eye(rank, dtype=factor.dtype)
        identity = jnp.broadcast_to(identity, (*factor.shape[:-2], rank, rank))
        return linalg.orthonormalize(jnp.concatenate([factor, identity], -2))

    def _log_peak(self) -> Floats:
        log_volume = row_sum(jnp.log(self._whitened()[1]))
        return -log_volume - row_sum(jnp.log(self.cov_diag)) / 2 - self._size * HALF_LOG_2PI

    def _energy(self, gap: Floats) -> Floats:
        return _half_square_across(self._whitened()[0], gap * jax.lax.rsqrt(self.cov_diag))

    def _precision_diagonal(self) -> Floats:
        return (1 - (self._whitened()[0][..., : self._size, :] ** 2).sum(-1)) / self.cov_diag

    def _gaps(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        noise = random.normal(key, (*shape, sum(self.cov_factor.shape[-2:])), self.loc.dtype)
        own, shared = noise[..., : self._size], noise[..., self._size :]
        return jnp.sqrt(self.cov_diag) * own + linalg.multiply(self.cov_factor, shared)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return self.loc + self._gaps(key, shape)

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Floats, Floats]:
        gap = self._gaps(key, shape)
        return self.loc + gap, self._log_density(self._energy(gap))

    def _scaled(self, factor: Floats) -> Self:
        columns, diagonal = factor[..., None] * self.cov_factor, factor * factor * self.cov_diag
        return self.replace(loc=factor * self.loc, cov_factor=columns, cov_diag=diagonal)

    def _variance(self) -> Floats:
        return self.cov_diag + (self.cov_factor**2).sum(-1)

    def _covariance(self) -> Floats:
        return linalg.with_diagonal(linalg.times_transpose(self.cov_factor), self._variance())

    def _lower_root(self) -> Floats:
        """By QR too: the covariance may have rounded to a singular matrix."""
        own = jnp.sqrt(self.cov_diag)[..., None] * jnp.eye(self._size, dtype=self.loc.dtype)
        batch = jnp.broadcast_shapes(own.shape[:-2], self.cov_factor.shape[:-2])
        blocks = [jnp.broadcast_to(m, batch + m.shape[-2:]) for m in (self.cov_factor, own)]
        root = jnp.linalg.qr(jnp.concatenate(blocks, -1).mT)[1].mT
        return root * jnp.sign(linalg.diagonal(root))[..., None, :]


@register_kl(LowRankMultivariateNormal, LowRankMultivariateNormal)
def _kl(p: LowRankMultivariateNormal, q: LowRankMultivariateNormal) -> Floats:
    rank = max(len(d.batch_shape) for d in (p, q))
    columns = jnp.moveaxis(padded_to(p, rank).cov_factor, -1, 0)
    own = (p.cov_diag * q._precision_diagonal()).sum(-1) / 2
    cross_entropy = q._energy(p.loc - q.loc) + q._energy(columns).sum(0) + own - q._log_peak()
    return cross_entropy - p._entropy()
