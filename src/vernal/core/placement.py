"""Moving arrays between the host and devices, which may belong to several processes."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils


def is_key(array: Any) -> bool:
    return jnp.issubdtype(array.dtype, jax.dtypes.prng_key)


def spans_processes(array: Any) -> bool:
    return isinstance(array, jax.Array) and not array.is_fully_addressable


def to_host(array: Any) -> np.ndarray:
    """The whole array, or a key's words. If it spans processes, all of them must ask together."""
    array = jax.random.key_data(array) if is_key(array) else array
    if spans_processes(array) and not array.is_fully_replicated:
        array = multihost_utils.process_allgather(array, tiled=True)
    return np.asarray(array)


def from_host(array: np.ndarray, dtype: Any, sharding: Any = None) -> jax.Array:
    """Undo `to_host` for an array of this dtype. Without a sharding, it is free to move."""
    if sharding is None:
        placed = jax.device_put(array)
    else:
        # Unlike `device_put`, this does not send the array round the processes to compare it.
        placed = jax.make_array_from_callback(array.shape, sharding, array.__getitem__)
    is_typed = jnp.issubdtype(dtype, jax.dtypes.prng_key)
    return jax.random.wrap_key_data(placed, dtype=dtype) if is_typed else placed


def moved(tree: Any, sharding: Any = None) -> Any:
    """A tree of arrays, with each laid out as `sharding` says, or else on the default device."""
    return jax.tree.map(lambda array: from_host(to_host(array), array.dtype, sharding), tree)


def from_every_process(numbers: Any) -> np.ndarray:
    """Each process's int32 numbers, along a new first axis. It waits for all of them."""
    return np.asarray(multihost_utils.process_allgather(np.asarray(numbers, np.int32)))
