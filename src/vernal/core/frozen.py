"""Freezing a layer that one did not write."""

from jaxtyping import PyTree

from vernal.core.annotations import KeyLike
from vernal.core.arrays import stop_gradient
from vernal.core.calling import call, conventional
from vernal.core.module import Module, frozen_field


class Frozen(Module):
    """A layer that training leaves as it is. It is called like the layer; updates are discarded.

    Freezing does not change a layer's mode: for a BatchNorm that should use its running
    statistics, freeze `eqx.nn.inference_mode(layer)`.

    Args:
        layer: Any module or function.

    >>> params, _, _ = vn.partition(vn.Frozen(eqx.nn.Linear(2, 3, key=key)))
    >>> jax.tree.leaves(params)
    []
    """

    layer: PyTree = frozen_field()

    def __call__(self, *args: PyTree, key: KeyLike | None = None, **kwargs: PyTree) -> PyTree:
        """What the layer returns, with this unchanged in place of its new self."""
        # For `jax.grad` and `eqx.filter_grad`, which do not read field markers.
        layer = stop_gradient(self.layer)
        output, _ = call(layer, *args, key=key, **kwargs)
        return conventional(output, self)
