"""A loop's carry: any pytree outside, a fixed list of arrays inside."""

from collections.abc import Callable
from typing import Any

import jax

from vernal.core.agreement import common_shapes, conform, first_difference
from vernal.core.batched import broadcast_like, full_shapes
from vernal.core.module import numbers_to_arrays
from vernal.core.scopes import find_override
from vernal.core.skeleton import split

_FIXES = {
    "structure": "Return the same containers and fields as came in.",
    "static value": "Only arrays can change: make it an array, or keep it as it is.",
    "shape": "Start with the final shape, and return what grows as a per-step output.",
    "dtype": "Cast the result with astype, or start with the dtype that the body returns.",
}


class _TooCompactError(Exception):
    """The body widened a size-1 axis of a `Batched` value, so the loop must start wider."""

    def __init__(self, carry: "Carry", shapes: Any) -> None:
        self.carry, self.shapes = carry, shapes


class Carry:
    def __init__(self, caller: str, initial: Any, root: str = "carry") -> None:
        self._caller, self._root = caller, root
        self.arrays, self._skeleton = split(initial)

    def join(self, arrays: list[Any]) -> Any:
        return self._skeleton.join(arrays)

    def next_arrays(self, arrays: list[Any], returned: Any) -> list[Any]:
        """The arrays of what the body returned, once it is seen to match what it was given."""
        before, after = self.join(arrays), numbers_to_arrays(returned)
        if difference := first_difference(before, after):
            raise TypeError(
                f"{self._caller}: {difference.explain(self._root, 'going in', 'coming out')}. "
                + _FIXES[difference.kind]
            )
        shapes = common_shapes(before, after)
        widened = conform(after, shapes)
        if any(old.shape != new.shape for old, new in zip(arrays, widened, strict=True)):
            raise _TooCompactError(self, shapes)
        return widened


def fully_widened(tree: Any) -> Any:
    return jax.tree.map(broadcast_like, tree, full_shapes(tree))


def run_loop(name: str, initial: Any, loop: Callable[[Carry], Any]) -> Any:
    """Run `loop`, which calls `lax.<name>`, on the most compact carry that keeps its shape."""
    initial = numbers_to_arrays(initial)
    if find_override(f"lax.{name}"):  # A replacement is called once, so there is no second try.
        initial = fully_widened(initial)
    while True:
        carry = Carry(f"filter_{name}", initial)
        try:
            return loop(carry)
        except _TooCompactError as signal:
            if signal.carry is not carry:
                raise
            initial = jax.tree.map(broadcast_like, initial, signal.shapes)
