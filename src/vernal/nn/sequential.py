"""Layers applied one after another."""

from collections.abc import Iterable, Iterator

import equinox as eqx
from jaxtyping import PyTree

from vernal.core.annotations import Count, KeyLike, Model
from vernal.core.calling import call, conventional, split_key
from vernal.core.module import Module


class Sequential(Module):
    """Apply modules and plain functions in order, each with its own key if it takes one.

    It returns `(y, new_self)` if any layer holds state, and `y` otherwise.

    Args:
        layers: Modules and functions of one argument.

    >>> net = nn.Sequential([eqx.nn.Linear(2, 3, key=key), nn.BatchNorm(3), jax.nn.relu])
    >>> ys, net = vn.apply(net, jnp.eye(2))
    >>> int(net[1].count)
    1
    """

    layers: tuple[PyTree, ...]

    def __init__(self, layers: Iterable[Model]) -> None:
        self.layers = tuple(layers)
        for index, layer in enumerate(self.layers):
            if not callable(layer) or isinstance(layer, type):
                raise TypeError(
                    f"Layer {index} of a Sequential is {layer!r}. Give a module or a function."
                )
            if isinstance(layer, eqx.nn.StatefulLayer) and layer.is_stateful():
                raise TypeError(
                    f"Layer {index} of a Sequential is a {type(layer).__name__} that needs an "
                    "eqx.nn.State. Wrap it in nn.FromEquinox, or use Vernal's nn.BatchNorm."
                )

    def __call__(self, x: PyTree, *, key: KeyLike | None = None) -> PyTree:
        """Return the last layer's output, and the updated module too if any layer holds state."""
        keys, layers = split_key(key, len(self.layers)), []
        for index, layer in enumerate(self.layers):
            x, layer = call(layer, x, key=None if keys is None else keys[index])
            layers.append(layer)
        return conventional(x, self.replace(layers=tuple(layers)))

    def __getitem__(self, index: Count | slice) -> PyTree:
        """Return one layer for an integer, or a `Sequential` for a slice."""
        return Sequential(self.layers[index]) if isinstance(index, slice) else self.layers[index]

    def __iter__(self) -> Iterator[PyTree]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)
