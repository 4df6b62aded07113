"""Batch axes taken as axes of one event."""

import math
from typing import Any, cast

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from vernal import constraints
from vernal.constraints.base import Product
from vernal.core.annotations import Count, Self
from vernal.core.batched import Shape
from vernal.core.module import field
from vernal.distributions.base import Distribution, checked_distribution
from vernal.distributions.hooks import Standardized
from vernal.distributions.wrapper import Wrapper
from vernal.special.elementary import Floats, log1mexp
from vernal.special.rows import log_sum_exp, row_max, row_sum

# Above this log cdf, 1 - cdf is the sum of the coordinates' sf, to within float64 rounding.
_NEARLY_CERTAIN = -1e-17


def log_sf_of_product(log_cdf: Floats, log_sfs: Floats) -> Floats:
    """log(1 - cdf) of independent coordinates, whose own `log_sf` lie along the last axis."""
    is_far = log_cdf > _NEARLY_CERTAIN
    return jnp.where(is_far, log_sum_exp(log_sfs), log1mexp(jnp.where(is_far, -1, log_cdf)))


class Independent(Wrapper):
    """The joint distribution of the last `n` batch axes of `base`, the same as `base.to_event(n)`.

    Args:
        base: A batch of distributions, which are independent of each other.
        n: How many of its last batch axes become axes of one event.

    >>> d = dist.Independent(dist.Normal(jnp.zeros((5, 3)), 1.0), 1)
    >>> d.batch_shape, d.event_shape
    ((5,), (3,))
    """

    n: int = field(static=True)
    _masks_itself = True

    def __init__(self, base: Distribution, n: Count) -> None:
        self.base, self.n = base, int(n) if isinstance(n, np.integer) else cast(int, n)
        self._check_parts()

    def _check_parts(self) -> None:
        checked_distribution(self.base, "Independent")
        if not isinstance(self.n, int):
            raise TypeError(
                f"n counts the batch axes to join, so it must be an integer, not {self.n!r}."
            )

    def _prepare(self) -> None:
        self._check_parts()
        if not 0 <= self.n <= len(self.base.batch_shape):
            raise ValueError(
                f"Cannot make an event of {self.n} axes from a {type(self.base).__name__} of "
                f"batch_shape {self.base.batch_shape}. Give n from 0 to the number of batch axes."
            )
        super()._prepare()

    def _core_ranks(self) -> dict[str, int]:
        return {"base": self.n}

    def _dtype_leaves(self) -> list[Any]:
        return self.base._dtype_leaves()

    @property
    def _joined_shape(self) -> Shape:
        return self.base.batch_shape[len(self.batch_shape) :]

    @property
    def _joined_axes(self) -> tuple[int, ...]:
        return tuple(range(-self.n, 0))

    @property
    def event_shape(self) -> Shape:
        return self._joined_shape + self.base.event_shape

    @property
    def support(self) -> constraints.Constraint:
        return Product(self.base.support, self.n)

    @property
    def _is_discrete(self) -> bool:
        return self.base._is_discrete

    @property
    def _has_atoms(self) -> bool:
        return self.base._has_atoms

    def _atom_count(self, x: Floats) -> Any:
        counts = jnp.asarray(self.base._atom_count(x))
        shape = jnp.broadcast_shapes(counts.shape, self._joined_shape)
        return jnp.broadcast_to(counts, shape).sum(self._joined_axes)

    def _log_prob(self, x: Floats) -> Floats:
        log_probs = self._joined(self.base.log_prob(x))
        total = row_sum(log_probs)
        # An impossible coordinate outweighs a singular one.
        return jnp.where(jnp.isnan(total) & (row_max(log_probs) == jnp.inf), -jnp.inf, total)

    def _log_between(self, low: Floats, high: Floats) -> Floats:
        return row_sum(self._joined(self.base._log_between(low, high)))

    def _joined(self, values: Floats) -> Floats:
        cut = values.ndim - self.n
        return values.reshape(*values.shape[:cut], math.prod(values.shape[cut:]))

    def _inside(self, draws: Array, dtype: Any = None) -> Array:
        return self.base._inside(draws, dtype)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Array:
        return self.base._hooks._sample(key, shape + self._joined_shape)

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Array, Floats]:
        x, log_prob = self.base._hooks._sample_and_log_prob(key, shape + self._joined_shape)
        return x, jnp.broadcast_to(log_prob, shape + self._joined_shape).sum(self._joined_axes)

    def _log_cdf(self, x: Floats) -> Floats:
        return self.base.log_cdf(x).sum(self._joined_axes)

    def _log_sf(self, x: Floats) -> Floats:
        return log_sf_of_product(self._log_cdf(x), self._joined(self.base.log_sf(x)))

    def _marginals(self) -> Distribution:
        return self.base._coordinates()

    def _mean(self) -> Floats:
        return self.base.mean()

    def _variance(self) -> Floats:
        return self.base.variance()

    def _stddev(self) -> Floats:
        return self.base.stddev()

    def _skewness_and_kurtosis(self) -> Standardized:
        return self.base.skewness(), self.base.kurtosis()

    def _covariance(self) -> Floats:
        count, size = math.prod(self._joined_shape), math.prod(self.base.event_shape)
        blocks = self.base.covariance().reshape(*self.batch_shape, count, size, 1, size)
        diagonal = jnp.where(jnp.eye(count, dtype=bool)[:, None, :, None], blocks, 0)
        return diagonal.reshape(self.batch_shape + self.event_shape * 2)

    def _mode(self) -> Array:
        return self.base.mode()

    def _entropy(self) -> Floats:
        return self.base.entropy().sum(self._joined_axes)

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(base=self.base._scaled(factor))

    def _shifted(self, offset: Floats) -> Self:
        return self.replace(base=self.base._shifted(offset))

    def _exposed(self, factor: Floats) -> Self:
        return self.replace(base=self.base._exposed(factor))
