"""Filtered loops."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, PyTree

from vernal import lax
from vernal.core.annotations import Count, Scalar
from vernal.core.axes import MappedArrays, sites
from vernal.core.module import numbers_to_arrays
from vernal.core.skeleton import Packed
from vernal.transforms.carry import Carry, fully_broadcast, run_loop
from vernal.transforms.transformed_function import changed_options


def filter_scan(
    f: Callable[[PyTree, PyTree], PyTree],
    init: PyTree,
    xs: PyTree = None,
    length: Count | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[PyTree, PyTree]:
    """Loop over the leading axis of `xs` with a carry, like `jax.lax.scan`, for any pytrees.

    Arrays are traced, and all other leaves pass through unchanged. How a module's weights are
    treated depends on where the module is passed. In `xs`, each step has its own weights. In the
    carry, all steps share the weights, and the module's state is updated from step to step. If `f`
    closes over the module, all steps share it and it stays fixed.

    Args:
        f: A function `f(carry, x)` that returns `(carry, y)`. The scan returns the last carry and
            the stacked values of `y`.
        init: The initial carry.
        xs: A pytree whose arrays have one slice for each step along their first axis.
        length: The number of steps. It is needed only if `xs` has no arrays.
        reverse: Whether to run from the last slice to the first.
        unroll: The number of steps in each iteration of the compiled loop. True unrolls the whole
            loop.

    >>> mlp = eqx.nn.MLP(2, 1, 4, 1, key=key)
    >>> mlp, ys = vn.filter_scan(lambda m, x: (m, m(x)), mlp, jnp.ones((3, 2)))
    >>> ys.shape
    (3, 1)
    """
    steps = MappedArrays(xs, 0, "xs")
    count = steps.size("filter_scan", "length", length)
    options = changed_options(
        length=(None if steps.arrays else count, None), reverse=(reverse, False), unroll=(unroll, 1)
    )

    def loop(carry: Carry) -> tuple[Any, Any]:
        def body(arrays: list[Any], slices: Any) -> tuple[list[Any], Packed]:
            result = f(carry.join(arrays), steps.join(slices or ()))
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise TypeError(
                    f"filter_scan: the body returned a {type(result).__name__} that is not a "
                    "pair. Return (carry, y), with y=None if there is no output."
                )
            return carry.next_arrays(arrays, result[0]), Packed(numbers_to_arrays(result[1]))

        last, ys = lax.scan(body, carry.arrays, steps.arrays or None, **options)
        return carry.join(last), ys.unpack()

    return run_loop("scan", init, loop)


def filter_map(
    f: Callable[[PyTree], PyTree], xs: PyTree, *, batch_size: int | None = None
) -> PyTree:
    """Apply a function to each slice of a pytree in turn, like `jax.lax.map`.

    It computes the same result as `filter_vmap`, but uses less memory.

    Args:
        f: The function to call on each slice. Its results are stacked.
        xs: A pytree whose arrays are sliced along their first axis.
        batch_size: The number of slices to process at a time, with `vmap`.

    >>> vn.filter_map(lambda loc: dist.Normal(loc, 1.0), jnp.zeros((5, 2))).batch_shape
    (5, 2)
    """
    steps = MappedArrays(xs, 0, "xs")
    steps.size("filter_map")

    def body(slices: list[Any]) -> Packed:
        return Packed(numbers_to_arrays(f(steps.join(slices))))

    return lax.map(body, steps.arrays, **changed_options(batch_size=(batch_size, None))).unpack()


def filter_while_loop(
    cond_fun: Callable[[PyTree], Scalar], body_fun: Callable[[PyTree], PyTree], init_val: PyTree
) -> PyTree:
    """Repeat a function while a condition holds, like `jax.lax.while_loop`, for any pytree.

    As in JAX, the loop can be differentiated in forward mode only.

    Args:
        cond_fun: A function of the carry that returns whether to continue.
        body_fun: A function of the carry that returns the next carry.
        init_val: The initial carry.

    >>> wider = lambda d: d.replace(scale=2 * d.scale)
    >>> float(vn.filter_while_loop(lambda d: d.scale < 5, wider, dist.Normal(0.0, 1.0)).scale)
    8.0
    """

    def loop(carry: Carry) -> Any:
        last = lax.while_loop(
            lambda arrays: cond_fun(carry.join(arrays)),
            lambda arrays: carry.next_arrays(arrays, body_fun(carry.join(arrays))),
            carry.arrays,
        )
        return carry.join(last)

    return run_loop("while_loop", init_val, loop)


def filter_fori_loop(
    lower: Scalar,
    upper: Scalar,
    body_fun: Callable[[Array, PyTree], PyTree],
    init_val: PyTree,
    *,
    unroll: int | bool | None = None,
) -> PyTree:
    """Loop over a range of integers, like `jax.lax.fori_loop`, with any pytree as the carry.

    The loop can be differentiated in reverse mode only if its bounds are not traced.

    Args:
        lower: The first index.
        upper: One more than the last index.
        body_fun: A function `body_fun(index, carry)` that returns the next carry.
        init_val: The initial carry.
        unroll: The number of steps in each iteration of the compiled loop. True unrolls the whole
            loop.

    >>> total, label = vn.filter_fori_loop(0, 4, lambda i, c: (c[0] + i, c[1]), (0, "sum"))
    >>> int(total), label
    (6, 'sum')
    """

    def loop(carry: Carry) -> Any:
        def body(index: Any, arrays: list[Any]) -> list[Any]:
            return carry.next_arrays(arrays, body_fun(index, carry.join(arrays)))

        options = changed_options(unroll=(unroll, None))
        return carry.join(lax.fori_loop(lower, upper, body, carry.arrays, **options))

    return run_loop("fori_loop", init_val, loop)


def filter_associative_scan(
    fn: Callable[[PyTree, PyTree], PyTree], elems: PyTree, reverse: bool = False, axis: int = 0
) -> PyTree:
    """Compute all cumulative results of an associative function, for any pytree.

    Like `jax.lax.associative_scan`, it takes a number of steps that is logarithmic in the length.

    Args:
        fn: An associative function that combines two batches of elements, elementwise.
        elems: A pytree whose arrays hold the elements along `axis`.
        reverse: Whether to accumulate from the last element to the first.
        axis: The axis to scan along. For a distribution it counts batch axes only.

    >>> add = lambda a, b: dist.Normal(a.loc + b.loc, jnp.hypot(a.scale, b.scale))
    >>> print(vn.filter_associative_scan(add, dist.Normal(jnp.ones(4), 3.0)).mean())
    [1. 2. 3. 4.]
    """
    # Slices of every array are joined end to end, so none can stay compact.
    elems = fully_broadcast(elems)
    mapped = MappedArrays(elems, axis, "elems")
    mapped.size("filter_associative_scan")
    operand = Carry("filter_associative_scan", elems, "elems")
    # JAX takes one axis for all arrays, but a negative one lands elsewhere in each.
    places = [site.axis or 0 for site in sites(elems, axis, "elems", adding=False)]
    common = [min(places)] * len(places)

    def moved(arrays: list[Any], source: list[int], destination: list[int]) -> list[Any]:
        return list(map(jnp.moveaxis, arrays, source, destination))

    def combine(first: list[Any], second: list[Any]) -> list[Any]:
        first, second = moved(first, common, places), moved(second, common, places)
        result = operand.matched(first, fn(operand.join(first), operand.join(second)))
        return moved(result, places, common)

    options = changed_options(reverse=(reverse, False), axis=(common[0], 0))
    scanned = lax.associative_scan(combine, moved(operand.arrays, places, common), **options)
    return operand.join(moved(scanned, common, places))
