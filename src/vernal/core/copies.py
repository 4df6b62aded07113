"""Initialising many copies of a module as one, whose arrays have a leading axis."""

import warnings
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax import jit
from jax.lax import map as sequential_map

from vernal.core.partition import partition
from vernal.core.skeleton import Packed
from vernal.core.stacking import stack
from vernal.core.trees import is_traced


def make_stacked(make: Any, count: int, key: Any) -> Any:
    """`stack(make(k) for k in split(key, count))`, compiled as one loop where `make` allows."""
    if not _is_function(make):
        raise TypeError(
            f"Expected a function that makes a module from a key, not a {type(make).__name__}. "
            "Pass `lambda key: Model(..., key=key)`."
        )

    def make_all(key: Any) -> Packed:
        # A loop compiles in half the time of a vmap, and runs once.
        return sequential_map(lambda key: Packed(make(key)), jax.random.split(key, count))

    # Light optimisation halves that again, for the same bits. Only an outermost jit can ask for it.
    is_outermost = not is_traced(jax.device_put(0))
    options = {"xla_backend_optimization_level": 1} if is_outermost else None
    try:
        return jit(make_all, compiler_options=options)(key).unpack()
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
        return stack(map(make, jax.random.split(key, count)))


def _is_function(value: Any) -> bool:
    """Equinox's partials, methods and transformed functions are modules, but not models."""
    is_wrapper = isinstance(value, eqx.Partial) or hasattr(value, "__wrapped__")
    return callable(value) and (is_wrapper or not isinstance(value, eqx.Module))


def warn_if_identical(copies: Any, who: str, maker: str) -> None:
    params = jax.tree.leaves(partition(copies)[0])
    if not params or any(map(is_traced, params)) or len(params[0]) < 2:
        return
    pairs = [np.asarray(p)[:2] for p in params]
    looks_random = any(len(np.unique(pair[0])) > 2 for pair in pairs)
    if looks_random and all(np.array_equal(*pair) for pair in pairs):
        warnings.warn(
            f"The {who} start with identical weights. {maker} is traced "
            "once: draw all its randomness from the key that it is given.",
            stacklevel=2,
        )
