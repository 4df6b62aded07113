"""Many bijectors of one architecture under one scan."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import checkpoint
from jax.lax import scan
from jaxtyping import PRNGKeyArray

from vernal.bijectors.base import Bijector
from vernal.bijectors.compound import checked_bijector
from vernal.bijectors.hooks import WithLogDet
from vernal.constraints import Constraint
from vernal.core.annotations import Count, KeyLike
from vernal.core.batched import Shape, broadcast_shapes
from vernal.core.calling import checked_key
from vernal.core.copies import make_stacked, warn_if_identical
from vernal.core.counts import positive_count
from vernal.core.kernels import standard_promotion
from vernal.core.module import field
from vernal.core.skeleton import split
from vernal.special.elementary import Floats
from vernal.special.varying import varying_like


class Stack(Bijector):
    """A sequence of layers with one architecture, which is compiled once whatever its depth.

    `forward` applies layer 0 first. A mask is part of the architecture, so all layers share it. End
    each layer with a `Permute` to vary which coordinates are transformed.

    Args:
        make_layer: A function from a key to one layer, whose codomain must equal its domain. It is
            traced once, so all its randomness must come from that key.
        depth: The number of layers.
        key: The random key. Layer i is `make_layer(jax.random.split(key, depth)[i])`.
        remat: Whether to recompute each layer's intermediate values in the backward pass, to save
            memory.

    Attributes:
        layers: One bijector, whose last batch axis holds the layers.

    >>> def make_layer(key):
    ...     coupling = bijectors.Coupling([True, False], key=key)
    ...     return bijectors.Chain([bijectors.Permute([1, 0]), coupling])
    >>> print(bijectors.Stack(make_layer, 3, key=key).forward([1.0, 2.0]).round(4))
    [2. 1.]
    """

    layers: Bijector
    depth: int = field(static=True)
    remat: bool = field(static=True)

    def __init__(
        self,
        make_layer: Callable[[PRNGKeyArray], Bijector],
        depth: Count,
        *,
        key: KeyLike,
        remat: bool = False,
    ) -> None:
        self.depth, self.remat = positive_count(depth, "depth"), bool(remat)
        layers = checked_bijector(make_stacked(make_layer, self.depth, checked_key(key)), "Stack")
        if not split(layers)[0]:
            raise ValueError(
                "The layers of this Stack have no arrays to stack. Put them in a Chain instead."
            )
        rank = len(layers.batch_shape)
        self.layers = layers._map_arrays(lambda array: jnp.moveaxis(array, 0, rank - 1))
        warn_if_identical(layers, "layers of this Stack", "make_layer")

    def _check_sizes(self) -> None:
        sides = self.layers.domain, self.layers.codomain
        if any(split(side)[0] for side in sides) or (sides[0] == sides[1]) is not True:
            raise ValueError(
                "A Stack feeds each layer's result to the next, but these layers take values that "
                f"are {sides[0]}, and give values that are {sides[1]}. Put layers that change the "
                "support, or whose bounds are arrays, beside the Stack in a Chain. If there is a "
                "Permute, set its within= to the domain of the layers next to it."
            )

    def _core_ranks(self) -> dict[str, int]:
        return {"layers": 1}

    def _consumed_shape(self, name: str, own: Shape) -> Shape:
        return (self.depth,)

    @property
    def domain(self) -> Constraint:
        return self.layers.domain

    codomain = domain

    @property
    def _event_ranks(self) -> tuple[int, int]:
        return self.layers._event_ranks

    @property
    def _is_affine(self) -> bool:
        return self.layers._is_affine

    @property
    def _fills_the_line(self) -> bool:
        return all(step._fills_the_line for step in self.layers._steps())

    @property
    def _scores_bounds(self) -> bool:
        return all(step._scores_bounds for step in self.layers._steps())

    def _forward_shape(self, shape: Shape) -> Shape:
        return self.layers._forward_shape(shape)

    def _is_increasing(self) -> Any:
        if (each := self.layers._is_increasing()) is True:
            return True
        return (~jnp.broadcast_to(each, self.layers.batch_shape)).sum(-1) % 2 == 0

    def _forward_and_log_det(self, x: Floats) -> WithLogDet:
        return self._scanned("_forward_and_log_det", x, reverse=False)

    def _inverse_and_log_det(self, y: Floats) -> WithLogDet:
        return self._scanned("_inverse_and_log_det", y, reverse=True)

    def _scanned(self, hook: str, value: Floats, reverse: bool) -> WithLogDet:
        cut = value.ndim - self.domain.event_rank
        shape = broadcast_shapes(value.shape[:cut], self.batch_shape)
        (arrays, skeleton), axis = split(self.layers), len(self.batch_shape)
        # What the layers share, such as a condition, stays outside the loop.
        shared = {i: a.squeeze(axis) for i, a in enumerate(arrays) if a.shape[axis] == 1}
        own = {i: jnp.moveaxis(a, axis, 0) for i, a in enumerate(arrays) if i not in shared}

        @standard_promotion()
        def through_layer(carry: WithLogDet, own: dict[int, Any]) -> tuple[WithLogDet, None]:
            layer = skeleton.join(array for _, array in sorted((shared | own).items()))
            value, log_det = getattr(layer._hooks, hook)(carry[0])
            return (value, carry[1] + log_det), None

        start = jnp.broadcast_to(value, shape + value.shape[cut:]), jnp.zeros(shape, value.dtype)
        start = varying_like(start, lambda: (arrays, value))
        body = checkpoint(through_layer, prevent_cse=False) if self.remat else through_layer
        return scan(body, start, own, self.depth, reverse=reverse)[0]
