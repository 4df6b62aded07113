"""The learned part of a ready-made flow. It works in standard units."""

from typing import Any, NamedTuple

import jax
import numpy as np

from vernal.bijectors import (
    Affine,
    Bijector,
    Chain,
    Coupling,
    Inverse,
    LULinear,
    MaskedAutoregressive,
    Permute,
    RationalQuadraticSpline,
    Stack,
)
from vernal.bijectors.conditioner import Conditioner
from vernal.core.module import Module
from vernal.parameters.template import Template
from vernal.special.elementary import Floats


class Sizes(NamedTuple):
    layers: int
    bins: int
    width: int
    depth: int
    condition: int


class ScalarLayers(Module):
    """Splines and then an affine map, all predicted at once from the condition.

    The map that they give holds no network, and so has quantiles and moments.
    """

    network: Conditioner
    _template: Template

    def __init__(self, sizes: Sizes, key: Any) -> None:
        splines = [RationalQuadraticSpline(bins=sizes.bins)] * sizes.layers
        self._template = Template(Chain([Affine(), *splines]), {}, {}, is_layer=True)
        self.network = Conditioner([sizes.condition, self._template.size], jax.nn.gelu, key)

    def given(self, condition: Floats) -> Bijector:
        return self._template(self.network(condition))


def vector_layers(size: int, sizes: Sizes, is_autoregressive: bool, key: Any) -> Bijector:
    """A stack of spline layers with linear maps between them, and then an affine map if there is a
    condition: the splines cover a fixed interval, which that moves to where each row's y lies."""
    stack_key, affine_key = jax.random.split(key)
    spline = RationalQuadraticSpline(bins=sizes.bins)
    options = {"condition_size": sizes.condition, "width": sizes.width, "depth": sizes.depth}
    places = np.arange(size)

    def make_layer(key: Any) -> Bijector:
        if is_autoregressive:
            layer = MaskedAutoregressive(size, spline, key=key, activation=jax.nn.gelu, **options)
            order = places[::-1]
        else:
            layer = Coupling(places < size // 2, spline, key=key, activation=jax.nn.gelu, **options)
            order = np.roll(places, (size - 1) // 2 or 1)  # The halves differ in each layer.
        # Training runs the inverse, which is then a plain product.
        return Chain([Inverse(LULinear(size)), layer, Permute(order)])

    stack = Stack(make_layer, sizes.layers, key=stack_key)
    if not sizes.condition:
        return stack
    affine = Coupling(
        [False] * size, Affine(), key=affine_key, condition_size=sizes.condition, depth=0
    )
    return Chain([affine, stack])
