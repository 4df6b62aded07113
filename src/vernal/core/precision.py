"""The precision that Vernal computes in."""

import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike


def at_least_float32(dtype: DTypeLike) -> np.dtype:
    """float64 stays. Half precision cannot hold a count, nor the steps of most formulas."""
    if dtype == np.float32:
        return np.dtype(np.float32)
    dtype = jnp.result_type(dtype)
    is_wide = jnp.issubdtype(dtype, jnp.inexact) and dtype.itemsize > 4
    return dtype if is_wide else np.dtype(np.float32)
