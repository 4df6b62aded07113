"""Initialising many copies of a module as one, whose arrays have a leading axis."""

import warnings
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax.lax import map as sequential_map

from vernal.core.partition import partition
from vernal.core.placement import is_in_trace
from vernal.core.programs import Program, compiled, shapes_of, trace
from vernal.core.stacking import stack
from vernal.core.trees import is_traced


def make_stacked(make: Any, count: int, key: Any) -> Any:
    """`stack(make(k) for k in split(key, count))`, compiled as one loop where `make` allows."""
    if not _is_function(make):
        raise TypeError(
            f"Expected a function that makes a module from a key, not a {type(make).__name__}. "
            "Pass `lambda key: Model(..., key=key)`."
        )

    try:
        return _in_one_loop(make, count, key)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
        return stack(map(make, jax.random.split(key, count)))


def _in_one_loop(make: Any, count: int, key: Any) -> Any:
    # Statistics of the data are often single numbers, and must not make a new program.
    program, constants, copy = trace(lambda key: make(key), shapes_of(key), hoists_numbers=True)
    if is_in_trace() or any(map(is_traced, [key, *constants])):
        # The caller may differentiate this, and a cached program may have other derivative rules.
        return copy.join(_make_all(program, count, constants, key))
    # Light optimisation halves the time to compile, for the same bits.
    make_all = compiled(_make_all, program, count, xla_backend_optimization_level=1)
    return copy.join(make_all(constants, key))


def _make_all(program: Program, count: int, constants: list[Any], key: Any) -> list[Any]:
    # A loop compiles in half the time of a vmap, and runs once.
    return sequential_map(lambda key: program(constants, key), jax.random.split(key, count))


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
