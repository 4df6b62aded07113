"""Elementwise functions that are differentiated through one partial derivative for each argument.

Reverse mode would store every step of a formula, and sum over the batch once for each use of a
shared array. Here each array gets one partial derivative, and so one sum.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import jvp
from jax.custom_derivatives import SymbolicZero

from vernal.core.kernels import standard_promotion
from vernal.special.elementary import Floats

Partial = Callable[[], Any]


class Sloped(NamedTuple):
    """A value, and how to compute its partial derivatives. Only those asked for are traced."""

    value: Any
    partials: Sequence[Partial | None]  # None for an argument that only helps the value's accuracy.
    # A cheaper test than `value == -inf`, for which each partial would compute the value again.
    is_impossible: Any = None


def with_partials(formula: Callable[..., Sloped]) -> Callable[..., Floats]:
    """The value of a formula of arrays, with the derivatives that the formula states.

    They are 0 where the value is -inf, and never infinite, so that a cotangent of 0 stays 0.
    Higher derivatives are those of the partials, so the value itself needs no guards for them.
    """

    @standard_promotion()
    def rule(primals: Any, tangents: Any) -> tuple[Any, Any]:
        value, partials, is_impossible = formula(*primals)
        is_impossible = value == -jnp.inf if is_impossible is None else is_impossible
        terms = [
            _term(partial(), change, is_impossible)
            for partial, change in zip(partials, tangents, strict=True)
            if partial and not isinstance(change, SymbolicZero)
        ]
        total = functools.reduce(jnp.add, terms) if terms else jnp.zeros_like(value)
        # The value keeps its own derivative: inside a scan, JAX 0.10 forgets the rule of `known`.
        return known(value, *primals), jnp.broadcast_to(total, value.shape)

    # The function again, for a caller that has its value and need not trace it twice.
    known = jax.custom_jvp(lambda value, *arrays: value)
    known.defjvp(lambda primals, tangents: rule(primals[1:], tangents[1:]), symbolic_zeros=True)

    function = jax.custom_jvp(functools.wraps(formula)(lambda *arrays: formula(*arrays).value))
    function.defjvp(rule, symbolic_zeros=True)
    return function


def _term(partial: Floats, change: Floats, is_impossible: Any) -> Floats:
    largest = jnp.finfo(partial.dtype).max  # Of its dtype, since `clamp` promotes nothing.
    partial = jnp.where(is_impossible, 0, jax.lax.clamp(-largest, partial, largest))
    # No partial is infinite now. But in reverse mode this choice comes last before the sum, and
    # makes XLA's CPU backend store one array for it, and not each factor of a product.
    return partial * jnp.where(partial == jnp.inf, 0, change)


def forward_partials(function: Callable[..., Floats], *arrays: Any) -> list[Partial]:
    """The partial derivatives of an elementwise function, each by forward mode."""

    def partial(index: int) -> Floats:
        before, own, after = arrays[:index], arrays[index], arrays[index + 1 :]
        return jvp(lambda x: function(*before, x, *after), (own,), (jnp.ones_like(own),))[1]

    return [functools.partial(partial, index) for index in range(len(arrays))]


def derivative(function: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """The derivative of an elementwise function."""
    return lambda x: forward_partials(function, x)[0]()


def by_partials(function: Callable[..., Floats], *arrays: Any) -> Floats:
    """`function(*arrays)`, for a formula whose partials are left to forward mode."""

    @with_partials
    def sloped(*arrays: Any) -> Sloped:
        return Sloped(function(*arrays), forward_partials(function, *arrays))

    return sloped(*arrays)
