"""The network of a flow's layer, which may be masked to be autoregressive."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.module import Module, field
from vernal.special.elementary import Floats, clip

# Inputs and outputs are clipped to this, so that a far point cannot overflow into NaN.
_LARGEST = 1e12


class Conditioner(Module):
    """A multilayer perceptron whose outputs start at 0.

    `orders` has a number for each unit of each layer, from the inputs to the outputs. A unit then
    sees only those whose number is at most its own, as in MADE (Germain et al. 2015).
    """

    layers: tuple[eqx.nn.Linear, ...]
    activation: Callable[[Any], Any] = field(static=True)
    orders: tuple[tuple[int, ...], ...] | None = field(static=True)

    def __init__(
        self,
        sizes: Sequence[int],
        activation: Callable[[Any], Any],
        key: Any,
        orders: tuple[tuple[int, ...], ...] | None = None,
    ) -> None:
        shapes = list(itertools.pairwise(sizes))
        keys = jax.random.split(key, len(shapes))
        *hidden, last = (eqx.nn.Linear(*s, key=k) for s, k in zip(shapes, keys, strict=True))
        self.layers = (*hidden, jax.tree.map(jnp.zeros_like, last))
        self.activation, self.orders = activation, orders

    def __call__(self, x: Floats, pick: Callable[[Floats], Floats] = lambda own: own) -> Floats:
        """Features lie on the first axis, so that XLA's inner loops run along the batch.

        `pick` selects some of the outputs, by indexing the first axis of the last layer's arrays.
        """
        rows = x.shape[1:]
        x = clip(x, -_LARGEST, _LARGEST).reshape(len(x), math.prod(rows))
        *hidden, (weight, bias) = self._weights()
        for own in hidden:
            x = self.activation(_affine(*own, x))
        # Adam moves all weights alike, so without this a wider network would move its map faster.
        gain = 1 / math.sqrt(max(len(x), 1))
        outputs = _affine(gain * pick(weight), pick(bias), x)
        return clip(outputs, -_LARGEST, _LARGEST).reshape(len(outputs), *rows)

    def _weights(self) -> Iterator[tuple[Any, Any]]:
        for index, layer in enumerate(self.layers):
            weight = layer.weight
            if self.orders is not None:
                sees = np.greater_equal.outer(self.orders[index + 1], self.orders[index])
                weight = jnp.where(sees, weight, 0)
            yield weight, layer.bias


def _affine(weight: Floats, bias: Floats, x: Floats) -> Floats:
    # With TF32, a GPU would lose three digits in each round trip.
    return jnp.matmul(weight, x, precision="highest") + bias[:, None]
