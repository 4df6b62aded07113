"""Cutting a long formula into several loops, on a CPU.

XLA fuses a whole sampler into one loop, in which each operation waits for the last. A CPU overlaps
the passes of a short loop, so a few short ones take less time. No value changes.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax.lax import bitcast_convert_type, optimization_barrier, platform_dependent
from jaxtyping import Array

from vernal.core.trees import is_symbolic

_FITS_IN_CACHE = 2**16  # Elements. Storing more between loops costs memory, and gains little.


def has_stages() -> bool:
    """JAX 0.10 drops the barriers, and cuts a formula at its logarithms and quotients instead."""
    return jax.default_backend() == "cpu" and jax.__version_info__ >= (0, 12)


def _is_worth_storing(value: Array) -> bool:
    return has_stages() and not is_symbolic(value.size) and value.size <= _FITS_IN_CACHE


def staged(value: Array) -> Array:
    """The value, stored by one loop for the next to read."""
    return optimization_barrier(value) if _is_worth_storing(value) else value


def staged_words(first: Array, second: Array) -> tuple[Array, Array]:
    """A loop has one result, so two words stored apart would run their cipher twice."""
    if not _is_worth_storing(first):
        return first, second
    return platform_dependent(first, second, cpu=_as_one_number, default=lambda *words: words)


def _as_one_number(*words: Array) -> Any:
    # A CPU moves the bits of a float as they are, whether or not they spell a number.
    pair = staged(jax.lax.complex(*(bitcast_convert_type(word, jnp.float32) for word in words)))
    return tuple(bitcast_convert_type(part, jnp.uint32) for part in (pair.real, pair.imag))
