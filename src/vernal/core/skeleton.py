"""The one way Vernal takes a pytree through JAX: arrays on one side, all else on the other."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import equinox as eqx
import jax


class _Slot:
    """Where an array was."""


@jax.tree_util.register_static
class Skeleton:
    """A pytree without its arrays. It has no leaves and is hashable, so any transform takes it."""

    def __init__(self, treedef: Any, leaves: tuple[Any, ...]) -> None:
        self._treedef = treedef
        self._leaves = leaves

    def join(self, arrays: Iterable[Any]) -> Any:
        """Put arrays back, in the order `split` gave them."""
        supply = iter(arrays)
        return self._treedef.unflatten([next(supply) if x is _Slot else x for x in self._leaves])

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Skeleton)
            and self._treedef == other._treedef
            and all(map(same_static, self._leaves, other._leaves))
        )

    def strict_hash(self) -> int:
        """A hash of the structure and every static leaf; a TypeError if one has none."""
        return hash((self._treedef, self._leaves))

    def __hash__(self) -> int:
        try:
            return self.strict_hash()
        except TypeError:
            return hash(self._treedef)

    def __deepcopy__(self, memo: Any) -> "Skeleton":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # As a tree: a copied treedef loses the identity of the sentinels that Equinox keeps in it.
        return _skeleton_of, (self._treedef.unflatten(self._leaves),)

    def __repr__(self) -> str:
        return f"Skeleton({len(self._leaves)} leaves)"


def _skeleton_of(tree: Any) -> Skeleton:
    return split(tree)[1]


def split(tree: Any, is_array: Callable[[Any], bool] = eqx.is_array) -> tuple[list[Any], Skeleton]:
    leaves, treedef = jax.tree.flatten(tree)
    arrays = []
    for place, leaf in enumerate(leaves):
        if is_array(leaf):
            arrays.append(leaf)
            leaves[place] = _Slot
    return arrays, Skeleton(treedef, tuple(leaves))


def same_static(a: Any, b: Any) -> bool:
    """Equality that tells 1 from 1.0 and True, which trace differently."""
    return a is b or (type(a) is type(b) and (a == b) is True)


@jax.tree_util.register_pytree_node_class
class Packed:
    """Any pytree, presented to JAX as one whose leaves are all arrays."""

    def __init__(self, tree: Any, is_array: Callable[[Any], bool] = eqx.is_array) -> None:
        self.arrays, self.skeleton = split(tree, is_array)

    def unpack(self) -> Any:
        return self.skeleton.join(self.arrays)

    def tree_flatten(self) -> tuple[list[Any], Skeleton]:
        return self.arrays, self.skeleton

    @classmethod
    def tree_unflatten(cls, skeleton: Skeleton, arrays: Iterable[Any]) -> "Packed":
        packed = object.__new__(cls)
        packed.arrays, packed.skeleton = list(arrays), skeleton
        return packed


def kernel(function: Callable[..., Any], jit: Callable[..., Any] = jax.jit) -> Callable[..., Any]:
    """Jit library code whose arguments and result may have leaves of any kind.

    The default `jit` is bound at import, so no override reaches it.
    """
    compiled = packed_kernel(function, jit)
    return functools.wraps(function)(lambda *args: compiled(Packed(args)).unpack())


def packed_kernel(
    function: Callable[..., Any], jit: Callable[..., Any]
) -> Callable[[Packed], Packed]:
    """A `kernel` for a caller that has packed the arguments already."""

    def on_packed(arguments: Packed) -> Packed:
        return Packed(function(*arguments.unpack()))

    on_packed.__name__ = function.__name__
    return jit(on_packed)
