"""Averaging a long formula over the few components of a mixture, one after another.

On a CPU, XLA vectorises neither along a short last axis nor inside a sum, and a CDF then
takes five times as long. In a loop over the components it runs along the rows instead.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import eval_shape, jit
from jax.lax import optimization_barrier, scan

from vernal.core.batched import broadcast_shapes
from vernal.core.skeleton import split
from vernal.distributions.base import Distribution
from vernal.special.elementary import Floats
from vernal.special.varying import varying_like

_FEW = 32


def averages(
    terms: Callable[..., list[Floats]], masses: Floats, components: Any, x: Floats, *others: Any
) -> list[Floats]:
    """The weighted sum over the components of each of `terms(component, x, *others)`."""
    rank = len(components.event_shape)
    if rank or not _suits_a_loop(components):
        each = terms(components, *(jnp.expand_dims(a, -1 - rank) for a in (x, *others)))
        return [(masses * term).sum(-1) for term in each]
    (arrays, skeleton), count = split(components), masses.shape[-1]
    shape = broadcast_shapes(components.batch_shape[:-1], masses.shape[:-1], x.shape)

    def spread(array: Any) -> Any:
        return jnp.broadcast_to(array, shape if array.size != 1 else (1,) * len(shape))

    @jit  # So that it is traced once for both calls.
    def weighted(mass: Floats, *own: Any) -> list[Floats]:
        # XLA compiles a kernel for each term of another shape, which costs more than it saves.
        own, at = optimization_barrier((tuple(map(spread, own)), x))
        return [mass * term for term in terms(skeleton.join(own), at, *others)]

    def add(totals: list[Floats], own: list[Any]) -> tuple[list[Floats], None]:
        return [total + term for total, term in zip(totals, weighted(*own), strict=True)], None

    stacked = [
        jnp.moveaxis(jnp.broadcast_to(a, (*a.shape[:-1], count)), -1, 0) for a in (masses, *arrays)
    ]
    likes = eval_shape(weighted, *(array[0] for array in stacked))
    zeros = [jnp.zeros(like.shape, like.dtype) for like in likes]
    return scan(add, varying_like(zeros, lambda: (stacked, x, others)), stacked)[0]


def _suits_a_loop(components: Any) -> bool:
    if jax.default_backend() != "cpu" or not isinstance(components, Distribution):
        return False
    shape = components.batch_shape
    are_numbers = all(array.ndim == len(shape) for array in split(components)[0])
    return 1 < shape[-1] <= _FEW and are_numbers and components._is_movable()
