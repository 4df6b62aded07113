"""What the multivariate normal families have in common."""

import abc

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal import constraints
from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.core.module import copy_with
from vernal.distributions import evaluation
from vernal.distributions.base import Distribution
from vernal.distributions.continuous.normal import Normal
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import linalg
from vernal.special.elementary import Floats, expm1_minus_x


class Gaussian(Distribution):
    """A normal vector around `loc`. A subclass declares the covariance in some form."""

    loc: Parameter[Float[Array, "*#batch size"]] = parameter(constraints.real_vector)
    support = constraints.real_vector

    @property
    def event_shape(self) -> Shape:
        self._check_sizes()  # Again, because `eqx.tree_at` and `vmap` do not construct.
        return self.loc.shape[-1:]

    @property
    def covariance_matrix(self) -> Float[Array, "..."]:
        """The same as `covariance()`."""
        return self.covariance()

    @property
    def precision_matrix(self) -> Float[Array, "..."]:
        """The inverse of `covariance_matrix`."""
        return evaluation.statistic(self, "_precision", self.event_shape * 2, self._float_type)

    @property
    def scale_tril(self) -> Float[Array, "..."]:
        """The lower Cholesky factor of `covariance_matrix`."""
        return evaluation.statistic(self, "_lower_root", self.event_shape * 2, self._float_type)

    @property
    def _size(self) -> int:
        return self.loc.shape[-1]

    @abc.abstractmethod
    def _lower_root(self) -> Floats: ...

    @abc.abstractmethod
    def _log_peak(self) -> Floats: ...

    @abc.abstractmethod
    def _energy(self, gap: Floats) -> Floats:
        """Half the squared Mahalanobis length."""

    def _precision(self) -> Floats:
        return linalg.times_transpose(linalg.invert_lower(self._lower_root()).mT)

    def _log_density(self, energy: Floats) -> Floats:
        # A coordinate that overflows turns others to NaN.
        return self._log_peak() - jnp.where(jnp.isnan(energy), jnp.inf, energy)

    def _log_prob(self, x: Floats) -> Floats:
        return self._log_density(self._energy(x - self.loc))

    def _marginals(self) -> Distribution:
        # Not through the constructor, which would reject the NaN of an invalid matrix.
        return copy_with(Normal(), {"loc": self.mean(), "scale": self.stddev()})

    def _shifted(self, offset: Floats) -> Self:
        return self.replace(loc=offset + self.loc)

    def _mean(self) -> Floats:
        return self.loc

    def _mode(self) -> Floats:
        return self.loc

    def _entropy(self) -> Floats:
        return self._size / 2 - self._log_peak()


@register_kl(Gaussian, Gaussian)
def _kl(p: Gaussian, q: Gaussian) -> Floats:
    whitening = linalg.invert_lower(q._lower_root())
    root = jnp.matmul(whitening, p._lower_root(), precision="highest")
    z = linalg.multiply(whitening, p.loc - q.loc)
    spread = expm1_minus_x(2 * jnp.log(linalg.diagonal(root))) + (jnp.tril(root, -1) ** 2).sum(-1)
    return ((z * z).sum(-1) + spread.sum(-1)) / 2
