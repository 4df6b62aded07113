"""A loop's carry: any pytree outside, a fixed list of arrays inside."""

from collections.abc import Callable
from typing import Any

import jax

from vernal.core.batched import broadcast_like, full_shapes
from vernal.core.comparison import common_shapes, conform, first_difference
from vernal.core.module import numbers_to_arrays
from vernal.core.scopes import find_override
from vernal.core.skeleton import split
from vernal.core.trees import has_shape

_FIXES = {
    "structure": "Return the same containers, fields and parameters that the body received.",
    "static value": "Only arrays can change: make it an array, or keep it as it is.",
    "shape": "Start with the final shape, and return what grows as a per-step output.",
    "dtype": "Cast the result with astype, or start with the dtype that the body returns.",
}


class Carry:
    def __init__(self, caller: str, initial: Any, root: str = "carry") -> None:
        self._caller, self._root = caller, root
        self.arrays, self._skeleton = split(initial)
        self.grown_shapes: Any = None

    def join(self, arrays: list[Any]) -> Any:
        return self._skeleton.join(arrays)

    def next_arrays(self, arrays: list[Any], returned: Any) -> list[Any]:
        return self.matched(arrays, numbers_to_arrays(returned))

    def matched(self, arrays: list[Any], after: Any) -> list[Any]:
        """The arrays of what the body returned, once it is seen to match what it was given."""
        before = self.join(arrays)
        if difference := first_difference(before, after):
            raise TypeError(
                f"{self._caller}: {difference.explain(self._root, 'going in', 'coming out')}. "
                + _FIXES[difference.kind]
            )
        shapes = common_shapes(before, after)
        conformed = conform(after, shapes)
        if array_types(arrays) != array_types(conformed):
            self.grown_shapes = shapes
        return conformed


def fully_broadcast(tree: Any) -> Any:
    return jax.tree.map(broadcast_like, tree, full_shapes(tree))


def array_types(tree: Any) -> list[Any]:
    return [(leaf.shape, leaf.dtype) for leaf in split(tree, has_shape)[0]]


def has_one_try(name: str) -> bool:
    """Whether `lax.<name>` may run as Python, or is a replacement, which is called just once."""
    return bool(find_override(f"lax.{name}") or jax.config.jax_disable_jit)  # pyright: ignore


def run_loop(name: str, initial: Any, loop: Callable[[Carry], Any]) -> Any:
    """Run `loop`, which calls `lax.<name>`, on the most compact carry that keeps its type.

    A body may broadcast a size-1 axis or upcast a weak dtype. JAX then raises, and the loop starts
    again with that type. An error of our own would be no better: it would leak the trace.
    """
    initial = numbers_to_arrays(initial)
    if has_one_try(name):
        initial = fully_broadcast(initial)
    while True:
        carry = Carry(f"filter_{name}", initial)
        try:
            return loop(carry)
        except TypeError:
            if carry.grown_shapes is None:
                raise
        initial = carry.join(conform(initial, carry.grown_shapes))
