"""Freezing a whole layer."""

from jaxtyping import PyTree

from vernal.core.annotations import KeyLike
from vernal.core.arrays import stop_gradient
from vernal.core.calling import call, conventional
from vernal.core.module import Module, frozen_field


class Frozen(Module):
    """Wrap a layer so that training changes neither its parameters nor its state.

    The wrapper is called like the layer, and discards any updates to the layer's state. Freezing
    does not switch a layer to inference mode. For a BatchNorm that should use its running
    statistics, freeze `eqx.nn.inference_mode(layer)`.

    Args:
        layer: Any module or function.

    >>> params, _, _ = vn.partition(vn.Frozen(eqx.nn.Linear(2, 3, key=key)))
    >>> jax.tree.leaves(params)
    []
    """

    layer: PyTree = frozen_field()

    def __call__(self, *args: PyTree, key: KeyLike | None = None, **kwargs: PyTree) -> PyTree:
        """Call the layer. If it is stateful, return its output and this unchanged wrapper."""
        # For `jax.grad` and `eqx.filter_grad`, which do not read field markers.
        layer = stop_gradient(self.layer)
        output, _ = call(layer, *args, key=key, **kwargs)
        return conventional(output, self)
