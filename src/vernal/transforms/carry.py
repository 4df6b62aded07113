"""A loop's carry: any pytree outside, a fixed list of arrays inside."""

from collections.abc import Callable
from typing import Any

import jax

from vernal.core.agreement import common_dtype, common_shapes, first_difference
from vernal.core.batched import broadcast_like
from vernal.core.module import numbers_to_arrays
from vernal.core.skeleton import split

_FIXES = {
    "structure": "Return a carry with the same containers and fields as the initial one.",
    "static value": "Only arrays can change: make it an array, or keep it as it is.",
    "shape": "Start with the final shape, and return what grows as a per-step output.",
    "dtype": "Cast the result with astype, or start with the dtype that the body returns.",
}


class _TooCompactError(Exception):
    """The body widened a size-1 axis of a `Batched` value, so the loop must start wider."""

    def __init__(self, carry: "Carry", shapes: Any) -> None:
        self.carry, self.shapes = carry, shapes


class Carry:
    def __init__(self, caller: str, initial: Any) -> None:
        self._caller = caller
        self.arrays, self._skeleton = split(initial)

    def join(self, arrays: list[Any]) -> Any:
        return self._skeleton.join(arrays)

    def next_arrays(self, arrays: list[Any], returned: Any) -> list[Any]:
        """The arrays of what the body returned, once it is seen to match what it was given."""
        before, after = self.join(arrays), numbers_to_arrays(returned)
        if difference := first_difference(before, after):
            raise TypeError(
                f"{self._caller}: {difference.explain('carry', 'going in', 'coming out')}. "
                + _FIXES[difference.kind]
            )
        shapes = common_shapes(before, after)
        widened = split(jax.tree.map(broadcast_like, after, shapes))[0]
        if any(old.shape != new.shape for old, new in zip(arrays, widened, strict=True)):
            raise _TooCompactError(self, shapes)
        return list(map(cast_to_match, widened, arrays))


def cast_to_match(array: Any, other: Any) -> Any:
    dtype = common_dtype(array, other)
    return array if array.dtype == dtype else array.astype(dtype)


def run_loop(caller: str, initial: Any, loop: Callable[[Carry], Any]) -> Any:
    """Run `loop` on the most compact carry that its body leaves unchanged in shape."""
    initial = numbers_to_arrays(initial)
    while True:
        carry = Carry(caller, initial)
        try:
            return loop(carry)
        except _TooCompactError as signal:
            if signal.carry is not carry:
                raise
            initial = jax.tree.map(broadcast_like, initial, signal.shapes)
