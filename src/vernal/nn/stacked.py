"""Many copies of a layer under one scan."""

from collections.abc import Callable, Iterator
from typing import Any

from jaxtyping import PRNGKeyArray, PyTree

from vernal.core.annotations import Count, KeyLike, Model, Remat
from vernal.core.calling import call, checked_key, conventional, split_key
from vernal.core.comparison import first_difference
from vernal.core.copies import make_stacked, warn_if_identical
from vernal.core.counts import positive_count
from vernal.core.module import Module, field, numbers_to_arrays
from vernal.core.partition import combine, updatable_state
from vernal.core.skeleton import split
from vernal.transforms.loops import filter_scan
from vernal.transforms.staging import filter_checkpoint


class Stacked(Module):
    """Apply `depth` layers of one architecture in order, compiled once however many there are.

    Each layer has its own weights and state, and gets its own key in a call. `layers` is one layer
    whose arrays have a leading axis of `depth`. Arguments after the first are passed to every layer
    unchanged.

    Args:
        make_layer: A function that makes one layer from a key. It is traced once. All its
            randomness must come from that key, and the layer must hold its arrays in a module or an
            `eqx.Partial`, not in a closure.
        depth: The number of layers.
        key: Layer i is `make_layer(jax.random.split(key, depth)[i])`.
        remat: Whether to recompute each layer's intermediates in the backward pass instead of
            storing them. Pass True, or one of `jax.checkpoint_policies`.

    >>> block = lambda k: nn.Sequential([eqx.nn.Linear(4, 4, key=k), nn.BatchNorm(4), jnp.tanh])
    >>> ys, blocks = vn.apply(nn.Stacked(block, 12, key=key), jnp.eye(4))
    >>> ys.shape, blocks.layers[1].running_mean.shape
    ((4, 4), (12, 4))
    """

    layers: PyTree
    depth: int = field(static=True)
    remat: Remat = field(static=True)

    def __init__(
        self,
        make_layer: Callable[[PRNGKeyArray], Model],
        depth: Count,
        *,
        key: KeyLike,
        remat: Remat = False,
    ) -> None:
        self.depth, self.remat = positive_count(depth, "depth"), checked_remat(remat)
        self.layers = make_stacked(make_layer, self.depth, checked_key(key))
        warn_if_identical(self.layers, "layers of this Stacked", "make_layer")

    def __call__(
        self, x: PyTree, *args: PyTree, key: KeyLike | None = None, **kwargs: PyTree
    ) -> PyTree:
        """Return the last layer's output, and the updated module too if the layers hold state."""

        def through_layer(x: Any, layer_and_key: tuple[Any, Any]) -> tuple[Any, Any]:
            layer, key = layer_and_key
            y, layer = call(layer, x, *args, key=key, **kwargs)
            if difference := first_difference(x, numbers_to_arrays(y)):
                raise TypeError(
                    f"Stacked feeds each layer's output to the next, but "
                    f"{difference.explain('x', 'going in', 'coming out')}. Put layers that "
                    "change it before or after the stack, in an nn.Sequential."
                )
            return y, updatable_state(layer)

        steps = (self.layers, split_key(key, self.depth))
        y, state = filter_scan(with_remat(through_layer, self.remat), x, steps, self.depth)
        return conventional(y, self.replace(layers=combine(state, self.layers)))

    def __len__(self) -> int:
        return self.depth

    def __getitem__(self, index: Count | slice) -> PyTree:
        """Return one layer for an integer, or a `Stacked` for a slice."""
        chosen = range(self.depth)[index]
        arrays, skeleton = split(self.layers)
        layers = skeleton.join(array[index] for array in arrays)
        return (
            self.replace(layers=layers, depth=len(chosen)) if isinstance(chosen, range) else layers
        )

    def __iter__(self) -> Iterator[PyTree]:
        return (self[index] for index in range(self.depth))


def checked_remat(remat: Any) -> Any:
    if not (isinstance(remat, bool) or callable(remat)):
        raise TypeError(f"remat is {remat!r}. Give True, False or one of jax.checkpoint_policies.")
    return remat


def with_remat(body: Callable[..., Any], remat: Any) -> Callable[..., Any]:
    if not remat:
        return body
    # A scan already keeps the compiler from merging the two passes.
    return filter_checkpoint(body, prevent_cse=False, policy=None if remat is True else remat)
