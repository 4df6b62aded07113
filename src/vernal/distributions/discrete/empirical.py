"""The distribution of a set of draws."""

import math
from typing import Any

import jax.numpy as jnp
from jax.lax import stop_gradient
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.distributions.averaging import Rule, shape_of
from vernal.distributions.computed_support import ComputedSupport
from vernal.distributions.discrete.categorical import at_label
from vernal.parameters.declaration import Parameter, parameter
from vernal.special.elementary import Floats
from vernal.special.logs import on_step


class Empirical(ComputedSupport):
    """The empirical distribution of a set of samples, which lets you score them as a forecast.

    Each sample has equal probability, so `log_prob` is the log of the fraction of samples that
    equal x. Every quantile is one of the samples, as with NumPy's method "inverted_cdf". `sample`
    resamples independently for each element of the batch.

    Args:
        samples: The draws, along the last axis.

    >>> d = dist.Empirical([3.0, 1.0, 2.0, 2.0])
    >>> float(d.median()), float(d.prob(2.0)), float(d.cdf(2.5))
    (2.0, 0.5, 0.75)
    """

    samples: Parameter[Float[Array, "*batch draws"]] = parameter(constraints.real_vector)

    def _check_sizes(self) -> None:
        if not self._count:
            raise ValueError("Empirical: samples is empty. Give the draws along its last axis.")

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.samples.min(-1), self.samples.max(-1))

    @property
    def _count(self) -> int:
        return self.samples.shape[-1]

    @property
    def _has_atoms(self) -> bool:
        return True

    @property
    def _has_likelihood(self) -> bool:
        return False

    def _atom_count(self, x: Floats) -> Any:
        return 1 * (self.samples == x[..., None]).any(-1)

    def _share(self, mask: Array) -> Floats:
        return mask.sum(-1).astype(self.samples.dtype) / self._count

    def _prob(self, x: Floats) -> Floats:
        return self._share(self.samples == x[..., None])

    def _log_prob(self, x: Floats) -> Floats:
        return jnp.log(self._prob(x))

    def _log_between(self, low: Floats, high: Floats) -> Floats:
        is_inside = (low[..., None] <= self.samples) & (self.samples <= high[..., None])
        return jnp.log(self._share(is_inside))

    def _cdf(self, x: Floats) -> Floats:
        return self._share(self.samples <= x[..., None])

    def _sf(self, x: Floats) -> Floats:
        return self._share(self.samples > x[..., None])

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return at_label(self.samples, random.below(key, jnp.uint32(self._count), shape))

    def _icdf(self, q: Floats) -> Floats:
        return at_label(self.samples.sort(-1), jnp.ceil(on_step(q, -1) * self._count) - 1)

    def _isf(self, q: Floats) -> Floats:
        above = jnp.minimum(jnp.floor(on_step(q, 1) * self._count), self._count - 1)
        return at_label(self.samples.sort(-1), self._count - 1 - above)

    def _quadrature(self, low: Any, high: Any) -> Rule:
        points = jnp.moveaxis(self.samples, -1, 0)
        rule = Rule(points, jnp.full_like(points, -math.log(self._count)))
        return rule.full(shape_of(self, low, high)).between(low, high)

    def _mean(self) -> Floats:
        return self.samples.mean(-1)

    def _variance(self) -> Floats:
        return self.samples.var(-1)

    def _ties(self) -> tuple[Floats, Array]:
        """The draws in order, and how many are equal to each."""
        ordered = self.samples.sort(-1)
        search = jnp.vectorize(
            lambda row: jnp.searchsorted(row, row, "right") - jnp.searchsorted(row, row),
            signature="(n)->(n)",
        )
        return ordered, search(stop_gradient(ordered))

    def _mode(self) -> Floats:
        ordered, counts = self._ties()
        return at_label(ordered, counts.argmax(-1))

    def _entropy(self) -> Floats:
        return jnp.log(self._count / self._ties()[1].astype(self.samples.dtype)).mean(-1)

    def _crps(self, y: Floats) -> Floats:
        """Twice the mean pinball loss of the ordered draws, in which no terms cancel."""
        errors = self.samples.sort(-1) - y[..., None]
        levels = (jnp.arange(self._count, dtype=errors.dtype) + 0.5) / self._count
        return 2 * (errors * jnp.where(errors > 0, 1 - levels, -levels)).mean(-1)

    def _scaled(self, factor: Floats) -> Self:
        return self.replace(samples=self.samples * jnp.asarray(factor)[..., None])

    def _shifted(self, offset: Floats) -> Self:
        return self.replace(samples=self.samples + jnp.asarray(offset)[..., None])
