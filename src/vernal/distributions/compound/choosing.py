"""Drawing from one of several components, chosen anew for each draw."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from vernal.core.batched import Shape
from vernal.core.skeleton import split
from vernal.distributions.base import Distribution

_COPIES_PER_DRAW = 4  # Copying this many parameters costs about as much as drawing one number.


def draw_chosen(
    components: Any, count: int, choice: Array, key: PRNGKeyArray, *, with_log_prob: bool = False
) -> tuple[Array, Any]:
    """A draw for each `choice` among the `count` along the last batch axis, and its log_prob."""

    def draw(d: Any, shape: Shape) -> tuple[Array, Any]:
        if with_log_prob:
            x, log_prob = d._hooks._sample_and_log_prob(key, shape)
        else:
            x, log_prob = d._hooks._sample(key, shape), None
        return d._inside(x), log_prob if log_prob is None else jnp.broadcast_to(log_prob, shape)

    if is_cheaper_to_gather(components, count * math.prod(components.event_shape)):
        return draw(gathered(components, choice), choice.shape)
    return jax.tree.map(lambda a: pick(a, choice), draw(components, (*choice.shape, count)))


def is_cheaper_to_gather(components: Any, numbers_drawn: int) -> bool:
    """Whether copying the chosen component costs less than a draw from every component.

    It does not for a few components with a matrix each, say, nor for different families.
    """
    if not isinstance(components, Distribution):
        return False
    rank = len(components.batch_shape)
    shapes = [leaf.shape for leaf in split(components)[0]]
    copied = sum(math.prod(shape[rank:]) for shape in shapes if shape[rank - 1] > 1)
    return copied <= _COPIES_PER_DRAW * numbers_drawn


def gathered(components: Any, choice: Array) -> Any:
    """The chosen component for each `choice`, as one distribution."""
    padding = range(choice.ndim + 1 - len(components.batch_shape))
    return components._map_arrays(lambda a: pick(jnp.expand_dims(a, padding), choice))


def pick(array: Array, choice: Array) -> Array:
    """Pick along the axis that follows those of `choice`. What all share is not copied."""
    if array.shape[choice.ndim] > 1:
        index = jnp.expand_dims(choice, range(choice.ndim, array.ndim))
        array = jnp.take_along_axis(array, index, choice.ndim)
    return array.squeeze(choice.ndim)
