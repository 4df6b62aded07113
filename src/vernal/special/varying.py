"""Starting a loop inside `jax.shard_map`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def varying_like(start: Any, inputs: Callable[[], Any]) -> Any:
    """`start`, typed as differing between devices wherever any of the `inputs()` do.

    A carry keeps its type, so it must vary from the first step. The inputs' values are not used.
    """
    if not jax.sharding.get_abstract_mesh().manual_axes:
        return start
    zero = sum(jnp.zeros_like(array, jnp.int32, ()) for array in jax.tree.leaves(inputs()))
    return jax.tree.map(lambda array: array + jnp.asarray(zero, jnp.result_type(array)), start)
