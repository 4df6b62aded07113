"""The hooks of a distribution that holds a network, or other arrays, in ordinary fields."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from vernal.core.batched import Shape
from vernal.parameters.networks import mapped_axes, over_batch
from vernal.special.elementary import Floats

_AT_EVENTS = ("_log_prob", "_prob", "_cdf", "_sf", "_log_cdf", "_log_sf")


class OverBatch:
    """Each hook is written for one element, and called here for a whole batch."""

    def __init__(self, distribution: Any) -> None:
        self._d, self._rank = distribution, len(distribution.event_shape)

    def __getattr__(self, hook: str) -> Callable[[Floats], Any]:
        if hook not in _AT_EVENTS:
            raise AttributeError(hook)
        return lambda x: over_batch(self._d, hook, [(x, self._rank)], 0)

    def _log_tails(self, x: Floats) -> tuple[Floats, Floats]:
        return over_batch(self._d, "_log_tails", [(x, self._rank)], (0, 0))

    def _icdf(self, q: Floats) -> Floats:
        return over_batch(self._d, "_icdf", [(q, 0)], 0)

    def _isf(self, q: Floats) -> Floats:
        return over_batch(self._d, "_isf", [(q, 0)], 0)

    def _interval(self, tail: Floats) -> Floats:
        return jnp.stack(over_batch(self._d, "_interval", [(tail, 0)], (0, 0)))

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        return over_batch(self._d, lambda d, q: d._rough_quantile(q, upper), [(q, 0)], 0)

    def _marginals(self) -> Any:
        return over_batch(self._d, "_marginals", [], self._rank)

    def _point_masses(self) -> list[Floats]:
        places = over_batch(
            self._d, lambda d: jnp.stack(jnp.broadcast_arrays(*d._point_masses()), -1), [], 1
        )
        return list(jnp.moveaxis(places, -1, 0))

    def _partial_moments(self, low: Floats, high: Floats) -> Any:
        return over_batch(self._d, "_partial_moments", [(low, 0), (high, 0)], (0, 0, 0, 0))

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Array:
        return self._draw("_sample", key, shape, self._rank)

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Array, Floats]:
        return self._draw("_sample_and_log_prob", key, shape, (self._rank, 0))

    def _draw(self, hook: str, key: PRNGKeyArray, shape: Shape, ranks: Any) -> Any:
        axes = mapped_axes(self._d, shape)
        mapped = tuple(size if axis in axes else 1 for axis, size in enumerate(shape))
        rest = tuple(size for axis, size in enumerate(shape) if axis not in axes)
        keys = jax.random.split(key, mapped) if axes else key

        def draw(d: Any, keys: Any) -> Any:
            return getattr(d, hook)(keys.reshape(key.shape), rest)

        return over_batch(self._d, draw, [(keys, key.ndim)], ranks)
