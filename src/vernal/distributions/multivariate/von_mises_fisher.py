"""The von Mises-Fisher distribution."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import bessel, linalg
from vernal.special.divergences import between_directions
from vernal.special.elementary import LOG_2, Floats
from vernal.special.partials import derivative
from vernal.special.rows import row_sum
from vernal.special.sums import sum_of_others


class VonMisesFisher(Distribution):
    """The von Mises-Fisher distribution of a unit vector, such as a normalised embedding.

    p(x) ∝ exp(concentration x · mean_direction), over the area of the sphere. `mean()` lies inside
    the sphere. SciPy: `vonmises_fisher(mean_direction, concentration)`.

    Args:
        mean_direction: The mode, a unit vector of at least 2 coordinates along the last axis.
        concentration: How tightly draws cluster, at least 0. At 0 the direction is uniform.

    >>> print(dist.VonMisesFisher([0.0, 0.0, 1.0], 10.0).mean().round(4))
    [0.  0.  0.9]
    """

    mean_direction: Parameter[Float[Array, "*#batch size"]] = parameter(constraints.sphere)
    concentration: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.nonnegative, predicted=constraints.positive
    )
    support = constraints.sphere

    def _check_sizes(self) -> None:
        if self._size < 2:
            raise ValueError(
                f"VonMisesFisher: mean_direction has shape {self.mean_direction.shape}. Give at "
                "least two coordinates, along the last axis."
            )

    @property
    def _size(self) -> int:
        return self.mean_direction.shape[-1]

    def _mode(self) -> Floats:
        return linalg.unit_vector(self.mean_direction)

    def _log_peak(self) -> Floats:
        log_area = LOG_2 + self._size / 2 * math.log(math.pi) - math.lgamma(self._size / 2)
        return -bessel.log_mean_weight(self._size, self.concentration) - log_area

    def _fall(self, x: Floats) -> Floats:
        """1 - cos, from the distance, which keeps its digits near the mode."""
        return row_sum((linalg.unit_vector(x) - self._mode()) ** 2) / 2

    def _log_prob(self, x: Floats) -> Floats:
        return self._log_peak() - self.concentration * self._fall(x)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        first, second = jax.random.split(key)
        tangent = random.half_tangent(first, self._size, self.concentration, shape)[..., None]
        across = linalg.unit_vector(random.normal(second, (*shape, self._size - 1), tangent.dtype))
        cosine = 2 / (1 + tangent**2) - 1
        x = jnp.concatenate([cosine, 2 / (tangent + 1 / tangent) * across], -1)
        # A reflection takes the first axis to the mode, or to its opposite if that is further.
        side = jnp.where(self._mode()[..., :1] < 0, -1, 1)
        mirror = linalg.unit_vector(self._mode() + side * (np.arange(self._size) == 0))
        return side * (2 * mirror * row_sum(mirror * x)[..., None] - x)

    def _mean(self) -> Floats:
        return bessel.mean_cosine(self._size, self.concentration)[0][..., None] * self._mode()

    def _variances(self) -> tuple[Floats, Floats]:
        """The variances along the mode and across it."""
        weight = functools.partial(bessel.log_mean_weight, self._size)
        along = derivative(derivative(weight))(self.concentration)
        log = bessel.log_mean_weight(self._size + 2, self.concentration) - weight(
            self.concentration
        )
        return along[..., None], jnp.exp(log)[..., None] / self._size

    def _variance(self) -> Floats:
        (along, across), squares = self._variances(), self._mode() ** 2
        return along * squares + across * sum_of_others(squares)

    def _covariance(self) -> Floats:
        (along, across), mode = self._variances(), self._mode()
        outer = ((along - across) * mode)[..., None] * mode[..., None, :]
        return linalg.with_diagonal(linalg.symmetric_part(outer), self._variance())

    def _entropy(self) -> Floats:
        shortfall = bessel.mean_cosine(self._size, self.concentration)[1]
        return self.concentration * shortfall - self._log_peak()


@register_kl(VonMisesFisher, VonMisesFisher)
def _kl(p: VonMisesFisher, q: VonMisesFisher) -> Floats:
    return between_directions(p._size, p.concentration, q.concentration, q._fall(p.mean_direction))
