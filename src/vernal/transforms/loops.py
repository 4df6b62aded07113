"""Filtered loops."""

from collections.abc import Callable
from typing import Any

import jax

from vernal.core.axes import Mapped
from vernal.core.module import numbers_to_arrays
from vernal.core.skeleton import Packed
from vernal.transforms.carry import Carry, run_loop


def filter_scan(
    f: Callable[[Any, Any], Any],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[Any, Any]:
    """`lax.scan` for any pytrees: arrays are traced, all other leaves pass through.

    Position says what becomes of a module's weights. In `xs` each step has its own; in the carry
    they are shared and their state evolves; closed over they are shared and fixed.

    >>> mlp = eqx.nn.MLP(2, 1, 4, 1, key=key)
    >>> mlp, ys = vn.filter_scan(lambda m, x: (m, m(x)), mlp, jnp.ones((3, 2)))
    >>> ys.shape
    (3, 1)
    """
    steps = Mapped(xs, 0, "xs")
    length = steps.size("filter_scan", "length", length)

    def loop(carry: Carry) -> tuple[Any, Any]:
        def body(arrays: list[Any], slices: list[Any]) -> tuple[list[Any], Packed]:
            result = f(carry.join(arrays), steps.join(slices))
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise TypeError(
                    f"filter_scan: the body returned a {type(result).__name__} that is not a "
                    "pair. Return (carry, y), with y=None if there is no output."
                )
            return carry.next_arrays(arrays, result[0]), Packed(numbers_to_arrays(result[1]))

        last, ys = jax.lax.scan(
            body, carry.arrays, steps.arrays, length=length, reverse=reverse, unroll=unroll
        )
        return carry.join(last), ys.unpack()

    return run_loop("filter_scan", init, loop)
