"""Moving arrays between the host and devices, which may belong to several processes."""

from typing import Any

import jax
import jax.core
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.extend.core import get_opaque_trace_state
from jax.sharding import NamedSharding

from vernal.core.trees import is_traced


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


def is_in_trace() -> bool:
    """Whether even an operation on concrete arrays would be staged out, as it is under `jit`."""
    return get_opaque_trace_state() != _OUTSIDE_ANY_TRANSFORM and is_traced(_nothing())


_nothing = jax.jit(lambda: 0)
with jax.core.eval_context():
    _OUTSIDE_ANY_TRANSFORM = get_opaque_trace_state()


def is_on_one_device(array: Any) -> bool:
    """Whether an array is concrete, and not spread over a mesh."""
    if is_traced(array):
        return False
    if not isinstance(array, jax.Array):
        return True
    return not isinstance(array.sharding, NamedSharding) and array.sharding.num_devices == 1


def is_on_host(array: Any) -> bool:
    """Whether NumPy can read an array where it lies."""
    if not isinstance(array, jax.Array):
        return True
    if not is_on_one_device(array) or is_key(array):
        return False
    return all(device.platform == "cpu" for device in array.devices())


def like_on_device(arrays: list[Any], sources: list[Any], *, lazily: bool = False) -> list[Any]:
    """Put the NumPy arrays among these where a jitted function of the `sources` would.

    `lazily` leaves to the next jitted call those that may go anywhere.
    """
    concrete = (a for a in sources if isinstance(a, jax.Array) and is_on_one_device(a))
    device = next((a.sharding for a in concrete if a.committed), None)
    if lazily and device is None:
        return arrays
    placed = jax.device_put([None if isinstance(a, jax.Array) else a for a in arrays], device)
    return [old if new is None else new for old, new in zip(arrays, placed, strict=True)]
