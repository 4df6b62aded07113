"""The masked autoregressive layer."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import scan
from jaxtyping import Array

from vernal.bijectors.base import Bijector
from vernal.bijectors.conditioner import Conditioner
from vernal.bijectors.hooks import WithLogDet
from vernal.bijectors.layer import Layer
from vernal.core.annotations import Count, KeyLike
from vernal.core.calling import checked_key
from vernal.core.counts import count_from, positive_count
from vernal.core.kernels import standard_promotion
from vernal.special.elementary import Floats
from vernal.special.varying import varying_like


class MaskedAutoregressive(Layer):
    """A flow layer that transforms each coordinate conditionally on the earlier coordinates of y.

    This is the masked autoregressive flow of Papamakarios et al. (2017). The inverse, and therefore
    the density, takes one pass of the network, while sampling takes one pass for each coordinate.
    Wrapping the layer in `Inverse` swaps those costs, and gives the inverse autoregressive flow of
    Kingma et al. (2016). At initialisation, the layer applies `template` to every coordinate.

    Args:
        size: The number of coordinates.
        template: The elementwise bijector whose parameters the network predicts, such as
            `Affine()`. The default is a `RationalQuadraticSpline`.
        key: The random key for the initial weights.
        condition_size: The length of the conditioning vector that `given` passes to the network.
        width: The size of each hidden layer. It should be at least `size`.
        depth: The number of hidden layers.
        activation: The elementwise function that follows each hidden layer.

    Attributes:
        network: The masked network that predicts the parameters of the template.
        condition: The conditioning vector that `given` has set, or None.

    >>> layer = bijectors.MaskedAutoregressive(2, bijectors.Affine(1.0, 2.0), key=key)
    >>> print(layer.forward([5.0, 0.0]).round(4))
    [11.  1.]
    """

    def __init__(
        self,
        size: Count,
        template: Bijector | None = None,
        *,
        key: KeyLike,
        condition_size: Count = 0,
        width: Count = 64,
        depth: Count = 2,
        activation: Callable[[Array], Array] = jax.nn.relu,
    ) -> None:
        self._set_up(template, positive_count(size, "size"), condition_size)
        # A unit's order is the number of coordinates that it may see.
        seen = [*range(1, self.size + 1)] * (1 + self._has_angles) + [0] * self.condition_size
        least = int(not self.condition_size and self.size > 1)
        units = np.linspace(least, self.size, positive_count(width, "width"), endpoint=False)
        outputs = np.tile(np.arange(self.size), self._template.size)
        layers = seen, *[units] * count_from(0, depth, "depth"), outputs
        orders = tuple(tuple(map(int, layer)) for layer in layers)
        self.network = Conditioner([*map(len, orders)], activation, checked_key(key), orders)

    def _inverse_and_log_det(self, y: Floats) -> WithLogDet:
        y = self._coordinates_first(y)
        x, log_det = self._mapped("_inverse_and_log_det", self.network(self._inputs(y)), y)
        return jnp.moveaxis(x, 0, -1), log_det

    def _forward_and_log_det(self, x: Floats) -> WithLogDet:
        @standard_promotion()
        def fill_in(y: Floats, step: tuple[Any, Floats]) -> tuple[Floats, Floats]:
            place, own = step

            def pick(array: Floats) -> Floats:
                return array.reshape(self._template.size, self.size, *array.shape[1:])[:, place]

            outputs = self.network(self._inputs(y), pick)
            value, log_det = self._mapped("_forward_and_log_det", outputs, own[None])
            return y.at[place].set(value[0]), log_det

        x = self._coordinates_first(x)
        start = varying_like(jnp.zeros_like(x), lambda: (self.network, self.condition))
        y, log_dets = scan(fill_in, start, (np.arange(self.size, dtype=np.int32), x))
        return jnp.moveaxis(y, 0, -1), log_dets.sum(0)
