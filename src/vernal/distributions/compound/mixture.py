"""Finite mixtures."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints
from vernal.core.batched import Shape
from vernal.core.module import copy_with
from vernal.distributions import evaluation
from vernal.distributions.base import Distribution
from vernal.distributions.discrete.categorical import Categorical
from vernal.special.elementary import Floats, divide, sqrt_or_zero


class Mixture(Distribution):
    """Draw k from `mixing`, then x from `components[..., k]`: its last batch axis is mixed over.

    Components may be mixtures themselves. Moments, tails and quantiles are exact.

    >>> d = dist.Mixture(dist.Categorical(probs=[1, 1]), dist.Normal([-3.0, 3.0], 4.0))
    >>> float(d.mean()), float(d.stddev())
    (0.0, 5.0)
    """

    mixing: Categorical
    components: Distribution

    def __init__(self, mixing: Any, components: Any) -> None:
        self.mixing, self.components = mixing, components

    def _prepare(self) -> None:
        if not isinstance(self.mixing, Categorical):
            raise TypeError(
                f"Mixture: mixing must be a Categorical, not {self.mixing!r}. "
                "Wrap weights as Categorical(probs=weights)."
            )
        if not isinstance(self.components, Distribution):
            raise TypeError(
                f"Mixture: components must be one distribution, not {self.components!r}. "
                "Join a list with vn.stack(components, axis=-1)."
            )
        if self.components.batch_shape[-1:] not in ((1,), (self.mixing.num_classes,)):
            raise ValueError(
                f"Mixture: mixing has {self.mixing.num_classes} weights, but components has "
                f"batch_shape {self.components.batch_shape}. Put the components on the last "
                "batch axis, one for each weight."
            )
        super()._prepare()

    def _core_ranks(self) -> dict[str, int]:
        return {"mixing": 0, "components": 1}

    def _consumed_shape(self, name: str, own: Shape) -> Shape:
        return (self.mixing.num_classes,) if name == "components" else own

    def _width_leaves(self) -> list[Any]:
        return self.components._width_leaves()

    @property
    def event_shape(self) -> Shape:
        return self.components.event_shape

    @property
    def support(self) -> constraints.Constraint:
        return self.components.support._hull(-1)

    @property
    def reparameterized(self) -> bool:
        return False

    @property
    def probs(self) -> Float[Array, "..."]:
        """For a mixture of categoricals, such as an ensemble's: the probability of each label."""
        return self._as_categorical().probs

    @property
    def logits(self) -> Float[Array, "..."]:
        """The log of `probs`."""
        return self._as_categorical().logits

    def _is_categorical(self) -> bool:
        inner = self.components
        return (
            inner._is_categorical()
            if isinstance(inner, Mixture)
            else isinstance(inner, Categorical)
        )

    def _as_categorical(self) -> Categorical:
        if not self._is_categorical():
            raise AttributeError(
                "Only a mixture of Categoricals has probs and logits. For the weights of the "
                "components, read mixing.probs."
            )
        count = self.support.bounds[1] + 1
        labels = jnp.arange(count).reshape(count, *[1] * len(self.batch_shape))
        logits = jnp.moveaxis(self.log_prob(labels), 0, -1)
        return copy_with(self.mixing, {"_logits": logits, "_probs": None})

    def _for_each_component(self, x: Floats) -> Floats:
        return jnp.expand_dims(x, -1 - len(self.event_shape))

    def _mixing_over(self, rank: int) -> Categorical:
        """`mixing` with `rank` more batch axes of size 1, to line up with those of an event."""
        return self.mixing[(..., *[None] * rank)]

    def _average(self, values: Floats, rank: int) -> Floats:
        """Average over the components values that have `rank` axes after the component's."""
        return self._mixing_over(rank)._average(jnp.moveaxis(values, -1 - rank, -1))

    def _log_prob(self, x: Floats) -> Floats:
        return self.mixing._log_average(self.components.log_prob(self._for_each_component(x)))

    def _prob(self, x: Floats) -> Floats:
        return self.mixing._average(self.components.prob(self._for_each_component(x)))

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Array:
        choice_key, draw_key = jax.random.split(key)
        draws = self.components._sample(draw_key, (*shape, self.mixing.num_classes))
        return self._chosen(draws, self.mixing._sample(choice_key, shape))

    def _sample_and_log_prob(self, key: PRNGKeyArray, shape: Shape) -> tuple[Array, Floats]:
        choice_key, draw_key = jax.random.split(key)
        count, choice = self.mixing.num_classes, self.mixing._sample(choice_key, shape)
        draws, unrounded = self.components._sample_and_log_prob(draw_key, (*shape, count))
        x = self._chosen(draws, choice)
        rounded = self.components.log_prob(self._for_each_component(x))
        is_chosen = jnp.arange(count) == choice[..., None]
        return x, self.mixing._log_average(jnp.where(is_chosen, unrounded, rounded))

    def _chosen(self, draws: Array, choice: Array) -> Array:
        axis = choice.ndim
        draws = evaluation.moved_inside(draws, self.components.support, draws.dtype)
        index = jnp.expand_dims(choice, range(axis, draws.ndim))
        return jnp.take_along_axis(draws, index, axis).squeeze(axis)

    def _cdf(self, x: Floats) -> Floats:
        return self._probability(self.components.cdf(self._for_each_component(x)))

    def _sf(self, x: Floats) -> Floats:
        return self._probability(self.components.sf(self._for_each_component(x)))

    def _probability(self, values: Floats) -> Floats:
        mass, rest = self.mixing._average(values), self.mixing._average(1 - values)
        return mass / (mass + rest)  # The weights' rounding must not take it past 1.

    def _log_cdf(self, x: Floats) -> Floats:
        log_cdfs = self.components.log_cdf(self._for_each_component(x))
        return self.mixing._log_average_probability(log_cdfs)

    def _log_sf(self, x: Floats) -> Floats:
        log_sfs = self.components.log_sf(self._for_each_component(x))
        return self.mixing._log_average_probability(log_sfs)

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        return self.mixing._average(self.components._rough_quantile(q[..., None], upper))

    def _marginals(self) -> Distribution:
        rank = len(self.event_shape)
        position = len(self.batch_shape)
        components = self.components._marginals()._map_arrays(
            lambda array: jnp.moveaxis(array, position, position + rank)
        )
        return Mixture(self._mixing_over(rank), components)

    def _mean(self) -> Floats:
        return self._average(self.components.mean(), len(self.event_shape))

    def _offsets(self) -> Floats:
        return self._if_drawn(self.components.mean()) - self._for_each_component(self._mean())

    def _if_drawn(self, moments: Floats) -> Floats:
        """Zero the undefined moments of components of weight 0, which would spoil gradients."""
        is_drawn = jnp.expand_dims(self.mixing._is_possible(), range(-len(self.event_shape), 0))
        return jnp.where(is_drawn | jnp.isfinite(moments), moments, 0)

    def _variance(self) -> Floats:
        spread = self.components.variance() + self._offsets() ** 2
        return self._average(spread, len(self.event_shape))

    def _stddev(self) -> Floats:
        # In units of the largest term, because the variance may overflow or underflow.
        rank = len(self.event_shape)
        within, between = self._if_drawn(self.components.stddev()), self._offsets()
        sizes = jnp.maximum(within, abs(between))
        is_drawn = jnp.expand_dims(self.mixing._is_possible(), range(-rank, 0))
        unit = jnp.where(is_drawn & jnp.isfinite(sizes), sizes, 0).max(-1 - rank, keepdims=True)
        unit = jax.lax.stop_gradient(jnp.where(unit > 0, unit, 1))
        spread = self._average(divide(within, unit) ** 2 + divide(between, unit) ** 2, rank)
        return unit.squeeze(-1 - rank) * sqrt_or_zero(spread)

    def _covariance(self) -> Floats:
        rank, offsets = len(self.event_shape), self._offsets()
        rows = jnp.expand_dims(offsets, range(-rank, 0))
        columns = jnp.expand_dims(offsets, range(-2 * rank, -rank))
        return self._average(self.components.covariance() + rows * columns, 2 * rank)

    def _mode(self) -> Array:
        return self._as_categorical()._mode() if self._is_categorical() else super()._mode()

    def _entropy(self) -> Floats:
        return self._as_categorical()._entropy() if self._is_categorical() else super()._entropy()
