"""Derivatives of elementwise functions, taken one argument at a time."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import jvp
from jax.custom_derivatives import SymbolicZero

from vernal.core.kernels import standard_promotion
from vernal.special.elementary import Floats


def by_partials(function: Callable[..., Floats], *arrays: Any, keep: Any = lambda x: x) -> Floats:
    """`function(*arrays)` for a result whose entries each depend on one entry of each array.

    Reverse mode would store every step, and sum over the batch once for each use of a shared
    array. Here each array gets one partial derivative, in forward mode, and so one sum. It is 0
    where the result is -inf, and never infinite, so that a cotangent of 0 stays 0.
    """

    @standard_promotion()
    def tangent(primals: Any, tangents: Any) -> tuple[Any, Any]:
        result, total = None, None
        for index, change in enumerate(tangents):
            if isinstance(change, SymbolicZero):
                continue
            before, own, after = primals[:index], primals[index], primals[index + 1 :]
            result, slope = jvp(
                lambda x, before=before, after=after: function(*before, x, *after),
                (own,),
                (jnp.ones_like(own),),
            )
            largest = float(jnp.finfo(slope.dtype).max)
            slope = jnp.where(result == -jnp.inf, 0, jax.lax.clamp(-largest, slope, largest))
            result, slope = keep(result), keep(slope)
            total = slope * change if total is None else total + slope * change
        return result, total

    differentiable = jax.custom_jvp(lambda *arrays: function(*arrays))
    differentiable.defjvp(tangent, symbolic_zeros=True)
    return differentiable(*arrays)
