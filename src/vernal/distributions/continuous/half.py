"""What the absolute values of families that are symmetric about 0 have in common."""

import abc

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal import constraints
from vernal.core.annotations import Self
from vernal.distributions.base import Distribution
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import LOG_2, Floats


class Half(Distribution):
    """The distribution of |Y|, for a Y that is symmetric about its mode at 0."""

    scale: Parameter[Float[Array, "*#batch"]] = parameter(constraints.positive, default=1.0)
    support = constraints.nonnegative

    @abc.abstractmethod
    def _whole(self) -> Distribution:
        """The distribution of Y."""

    def _log_prob(self, x: Floats) -> Floats:
        return self._whole()._log_prob(x) + LOG_2

    def _isf(self, q: Floats) -> Floats:
        return self._whole()._isf(q / 2)

    def _mode(self) -> Floats:
        return jnp.zeros_like(self.scale)

    def _entropy(self) -> Floats:
        return self._whole()._entropy() - LOG_2

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(scale=self.scale * factor)
