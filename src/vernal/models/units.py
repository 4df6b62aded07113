"""Predicting in the units of the targets, from a network whose outputs are near 1."""

import warnings
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from vernal.core.kernels import standard_promotion
from vernal.core.trees import is_traced
from vernal.distributions import Distribution
from vernal.distributions.structure import describe
from vernal.distributions.units import Units

_FAR_FROM_ONE = 1e3  # Beyond this factor the default optimiser was seen to fall short.


def standardization(data: Any) -> tuple[Array, Array]:
    """The mean and standard deviation of each column; a constant column is only shifted."""
    dtype = data.dtype
    xp, data = (jnp, data) if is_traced(data) else (np, data.astype(np.float64))
    is_constant = (data == data[0]).all(0)
    mean = xp.where(is_constant, data[0], data.mean(0))
    # Below the spacing of the floats, a standard deviation would magnify rounding alone.
    spacing = jnp.finfo(dtype).eps * xp.abs(mean) + jnp.finfo(dtype).tiny
    scale = xp.where(is_constant, 1, xp.maximum(data.std(0), spacing))
    return jnp.asarray(mean, dtype), jnp.asarray(scale, dtype)


def units_of(y: Any, prediction: Distribution) -> tuple[Array, Array]:
    """The shift and the scale for `in_units`, for predictions like this one."""
    if prediction._units is Units.SHIFT_AND_SCALE:
        return standardization(y)
    size = _typical_size(y)
    if prediction._units is Units.SCALE:
        return jnp.zeros_like(size), jnp.asarray(size)
    if not is_traced(size) and (np.maximum(size, 1 / size) > _FAR_FROM_ONE).any():
        warnings.warn(
            f"y is typically {size} in size, and Regressor cannot change the units of a "
            f"{describe(prediction)}, so training may fall short. Rescale y, or choose "
            "another family. One of your own needs a _scaled hook.",
            stacklevel=2,
        )
    return jnp.zeros_like(size), jnp.ones_like(size)


@standard_promotion()
def in_units(prediction: Distribution, shift: Array, scale: Array) -> Distribution:
    """The prediction for `shift + scale * y`. Counts get `scale` times their mean."""
    units = prediction._units
    scaled = prediction._scaled(scale) if units >= Units.SCALE else prediction
    return scaled._shifted(shift) if units is Units.SHIFT_AND_SCALE else scaled


def _typical_size(y: Any) -> Any:
    """The median size in each column, zeros aside: a mean would follow a heavy tail."""
    xp = jnp if is_traced(y) else np
    sizes = xp.where((y == 0).all(0), 1, xp.where(y == 0, xp.nan, abs(y)))
    return xp.nanmedian(sizes, 0).astype(y.dtype)
