"""Turning what a user passes into arrays of one float dtype."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.comparison import is_weak
from vernal.core.kernels import standard_promotion
from vernal.core.precision import at_least_float32
from vernal.core.trees import is_traced


def as_numbers(value: Any, name: str) -> Any:
    """A Python number, or a NumPy or JAX array of real numbers. Concrete values stay concrete."""
    if type(value) in (bool, int, float):
        return value
    array = value
    if not isinstance(value, jax.Array):
        try:
            is_abstract = isinstance(value, list | tuple) and any(
                map(is_traced, jax.tree.leaves(value))
            )
            array = jnp.asarray(value) if is_abstract else np.asarray(value)
        except ValueError as error:
            raise ValueError(f"{name} is not rectangular. Give rows of equal length.") from error
    if not _is_real(array.dtype):
        raise TypeError(f"{name} must be real numbers, not {value!r}. Pass a number or an array.")
    return array


@functools.cache
def _is_real(dtype: Any) -> bool:
    return any(jnp.issubdtype(dtype, kind) for kind in (jnp.floating, jnp.integer, bool))


def chosen_dtype(values: list[Any]) -> Any:
    """The promoted dtype of the float arrays, or None: numbers and lists have no dtype."""
    dtypes = {x.dtype for x in jax.tree.leaves(values) if is_float(x) and not is_weak(x)}
    return _promoted(frozenset(dtypes), jax.enable_x64.value) if dtypes else None


def float_type(arrays: list[Any]) -> Any:
    """The dtype of a result that is computed from these float arrays."""
    dtype = chosen_dtype(arrays)
    return jnp.result_type(float) if dtype is None else dtype


@functools.cache
def _promoted(dtypes: frozenset[Any], _has_x64: bool) -> Any:
    with standard_promotion():
        return jnp.result_type(*map(jax.dtypes.canonicalize_dtype, dtypes))


def as_float(numbers: Any, chosen: Any) -> Any:
    """Cast the result of `as_numbers`. If `chosen` is None, scalars stay weakly typed."""
    if chosen is None and not hasattr(numbers, "dtype"):
        return float(numbers)
    if chosen is None and is_float(numbers) and is_weak(numbers):
        return numbers
    dtype = jnp.result_type(float) if chosen is None else chosen
    if isinstance(numbers, jax.Array):
        return numbers if numbers.dtype == dtype and not is_weak(numbers) else numbers.astype(dtype)
    with np.errstate(over="ignore"):
        return np.asarray(numbers, dtype)


def as_count(numbers: Any, name: str) -> Any:
    """Cast the result of `as_numbers` for an integer parameter. Floats stay, to be checked."""
    if isinstance(numbers, float) or is_float(numbers):
        return numbers
    dtype = jnp.result_type(int)
    if isinstance(numbers, jax.Array):
        return numbers.astype(dtype) if numbers.dtype == bool else numbers
    if np.any((numbers < np.iinfo(dtype).min) | (numbers > np.iinfo(dtype).max)):
        raise ValueError(
            f"{name} is {numbers}, which does not fit in {dtype}. Turn on x64 with "
            "jax.config.update('jax_enable_x64', True)."
        )
    return np.asarray(numbers, dtype)


def is_float(leaf: Any) -> bool:
    dtype = getattr(leaf, "dtype", None)
    return isinstance(dtype, np.dtype) and _is_floating(dtype)


_is_floating = functools.cache(lambda dtype: jnp.issubdtype(dtype, jnp.floating))


def as_argument(value: Any, name: str, float_type: Any) -> tuple[Any, Any]:
    """A method's argument as floats, and its own dtype. If that is None, the family's applies."""
    numbers = as_numbers(value, name)
    chosen = chosen_dtype([value if isinstance(value, list | tuple) else numbers])
    # Half precision cannot hold a label or a count.
    return as_float(numbers, at_least_float32(float_type) if chosen is None else chosen), chosen


def on_device(numbers: Any) -> jax.Array:
    if isinstance(numbers, jax.Array):
        return numbers
    # Without a dtype, JAX compiles a program for each new shape.
    return jnp.asarray(numbers, jnp.result_type(numbers) if np.ndim(numbers) else None)
