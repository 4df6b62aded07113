"""JAX's higher-order functions in plain Python. Each hands on to `lax` what Python cannot do.

As JAX does, they give their bodies arrays for numbers, and reject a carry that changes its type.
"""

import numbers
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vernal import lax
from vernal.core.comparison import first_difference
from vernal.core.scopes import Function
from vernal.core.trees import is_none, is_traced


def scan(
    f: Function,
    init: Any,
    xs: Any = None,
    length: Any = None,
    reverse: bool = False,
    *args: Any,
    **options: Any,
) -> Any:
    count = _length(xs, 0, length)
    if not count:
        return lax.scan(f, init, xs, length, reverse, *args, **options)
    carry, xs, ys = _arrays(init), _arrays(xs), [None] * count
    for index in reversed(range(count)) if reverse else range(count):
        returned, ys[index] = f(carry, _slice(xs, 0, index))
        carry = _next_carry(carry, returned)
    return carry, _stack(ys, 0)


def map_(f: Function, xs: Any, **options: Any) -> Any:
    if not (count := _length(xs, 0)):
        return lax.map(f, xs, **options)
    return _stack([f(_slice(xs, 0, index)) for index in range(count)], 0)


def while_loop(cond_fun: Function, body_fun: Function, init_val: Any) -> Any:
    carry = _arrays(init_val)
    while not is_traced(continues := cond_fun(carry)):
        if not continues:
            return carry
        carry = _next_carry(carry, body_fun(carry))
    return lax.while_loop(cond_fun, body_fun, carry)


def fori_loop(lower: Any, upper: Any, body_fun: Function, init_val: Any, **options: Any) -> Any:
    if is_traced(lower) or is_traced(upper) or upper <= lower:
        return lax.fori_loop(lower, upper, body_fun, init_val, **options)
    carry, first = _arrays(init_val), jnp.asarray(lower)
    for offset in range(upper - lower):
        carry = _next_carry(carry, body_fun(first + offset, carry))
    return carry


def cond(pred: Any, true_fun: Function, false_fun: Function, *operands: Any, **old: Any) -> Any:
    if old or is_traced(pred) or np.ndim(pred):
        return lax.cond(pred, true_fun, false_fun, *operands, **old)
    return _arrays((true_fun if pred else false_fun)(*_arrays(operands)))


def switch(index: Any, branches: Sequence[Function], *operands: Any, **old: Any) -> Any:
    if old or is_traced(index) or np.ndim(index):
        return lax.switch(index, branches, *operands, **old)
    return _arrays(branches[min(max(index, 0), len(branches) - 1)](*_arrays(operands)))


def associative_scan(fn: Function, elems: Any, reverse: bool = False, axis: int = 0) -> Any:
    if not (count := _length(elems, axis)):
        return lax.associative_scan(fn, elems, reverse, axis)
    axis %= np.ndim(jax.tree.leaves(elems)[0])
    totals: list[Any] = []
    for index in reversed(range(count)) if reverse else range(count):
        element = _slice(elems, axis, np.array([index]))
        totals.append(fn(totals[-1], element) if totals else element)
    ordered = totals[::-1] if reverse else totals
    return jax.tree.map(lambda *pieces: jnp.concatenate(pieces, axis), *ordered)


def vmap(
    fun: Function,
    in_axes: Any = 0,
    out_axes: Any = 0,
    axis_name: Any = None,
    axis_size: Any = None,
    *args: Any,
    **options: Any,
) -> Function:
    by_jax = lax.vmap(fun, in_axes, out_axes, axis_name, axis_size, *args, **options)
    # Collectives need all slices at once, and only tracing shows that a result is not mapped.
    if axis_name is not None or None in jax.tree.leaves(out_axes, is_none):
        return by_jax

    def looped(*positional: Any, **named: Any) -> Any:
        inputs = (positional, named)
        axes = (tuple(in_axes) if isinstance(in_axes, list) else in_axes, 0)
        if not (count := _length(inputs, axes, axis_size)):
            return by_jax(*positional, **named)
        slices = (_slice(inputs, axes, index) for index in range(count))
        return _stack([fun(*one[0], **one[1]) for one in slices], out_axes)

    return looped


def eagerly(fun: Function, **options: Any) -> Function:
    has_static = any(
        options.get(f"static_arg{kind}") not in (None, ()) for kind in ("nums", "names")
    )
    kinds = np.ndarray | np.generic if has_static else np.ndarray | np.generic | numbers.Number

    def as_jax(tree: Any) -> Any:
        return jax.tree.map(lambda x: jnp.asarray(x) if isinstance(x, kinds) else x, tree)

    return lambda *args, **kwargs: as_jax(fun(*as_jax(args), **as_jax(kwargs)))


def _arrays(tree: Any) -> Any:
    return jax.tree.map(jnp.asarray, tree)


def _next_carry(carry: Any, returned: Any) -> Any:
    returned = _arrays(returned)
    if difference := first_difference(carry, returned):
        raise TypeError(
            f"A loop's carry must keep its type, but "
            f"{difference.explain('carry', 'going in', 'coming out')}."
        )
    return returned


def _per_axis(function: Function, axes: Any, *trees: Any) -> Any:
    """`function(axis, *subtrees)` at each entry of a prefix tree of axes."""
    return jax.tree.map(function, axes, *trees, is_leaf=is_none)


def _length(tree: Any, axes: Any, given: Any = None) -> int | None:
    """The one length of the mapped axes. With none, or several, JAX is to give the error."""
    lengths: set[int | None] = set() if given is None else {int(given)}

    def note(axis: Any, subtree: Any) -> None:
        if axis is not None:
            shapes = map(np.shape, jax.tree.leaves(subtree))
            lengths.update(s[axis] if -len(s) <= axis < len(s) else None for s in shapes)

    _per_axis(note, axes, tree)
    return lengths.pop() if len(lengths) == 1 else None


def _slice(tree: Any, axes: Any, index: Any) -> Any:
    def take(axis: Any, subtree: Any) -> Any:
        if axis is None:
            return subtree
        return jax.tree.map(
            lambda x: jnp.asarray(x)[(*[slice(None)] * (axis % x.ndim), index)], subtree
        )

    return _per_axis(take, axes, tree)


def _stack(results: list[Any], axes: Any) -> Any:
    def join(axis: int, *subtrees: Any) -> Any:
        return jax.tree.map(lambda *xs: jnp.stack(_arrays(xs), axis), *subtrees)

    return _per_axis(join, axes, *results)


REPLACEMENTS: dict[str, Function] = {
    "lax.scan": scan,
    "lax.map": map_,
    "lax.while_loop": while_loop,
    "lax.fori_loop": fori_loop,
    "lax.cond": cond,
    "lax.switch": switch,
    "lax.associative_scan": associative_scan,
    "vmap": vmap,
    "jit": eagerly,
    "checkpoint": eagerly,
}
