"""Predicting in the units of the targets, from a network whose outputs are near 1."""

import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from vernal import distributions as dist
from vernal.core.trees import is_traced

_FAR_FROM_ONE = 1e3  # Beyond this factor the default optimiser was seen to fall short.

# For families of positive values: the parameter that sets their size, and its change for a factor.
_SIZES: dict[type, tuple[str, Callable[[Any, Any], Any]]] = {
    dist.Exponential: ("rate", jnp.divide),
    dist.Gamma: ("rate", jnp.divide),
    dist.Geometric: ("logits", lambda logits, factor: logits - jnp.log(factor)),
    dist.HalfCauchy: ("scale", jnp.multiply),
    dist.HalfNormal: ("scale", jnp.multiply),
    dist.InverseGamma: ("rate", jnp.multiply),
    dist.LogNormal: ("loc", lambda loc, factor: loc + jnp.log(factor)),
    dist.NegativeBinomial: ("logits", lambda logits, factor: logits + jnp.log(factor)),
    dist.Poisson: ("rate", jnp.multiply),
    dist.Weibull: ("scale", jnp.multiply),
}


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


def units_of(y: Any, family: Any) -> tuple[Array, Array]:
    """The shift and the scale for `in_units`."""
    if family._is_location_scale:
        return standardization(y)
    size = _typical_size(y)
    if family in _SIZES:
        return jnp.zeros_like(size), jnp.asarray(size)
    if not is_traced(size) and (np.maximum(size, 1 / size) > _FAR_FROM_ONE).any():
        warnings.warn(
            f"y is typically {size} in size, and Regressor cannot change the units of a "
            f"{family.__name__}, so training may fall short. Rescale y, or choose another family.",
            stacklevel=2,
        )
    return jnp.zeros_like(size), jnp.ones_like(size)


def in_units(prediction: Any, shift: Array, scale: Array) -> Any:
    """The prediction for `shift + scale * y`. Counts get `scale` times their mean."""

    def has_units(node: Any) -> bool:
        return type(node) in _SIZES or getattr(node, "_is_location_scale", False)

    def converted(node: Any) -> Any:
        if type(node) not in _SIZES:
            return node._in_units(shift, scale) if has_units(node) else node
        name, change = _SIZES[type(node)]
        return node.replace(**{name: change(node._parameters()[name], scale)})

    return jax.tree.map(converted, prediction, is_leaf=has_units)


def _typical_size(y: Any) -> Any:
    """The median size in each column, zeros aside: a mean would follow a heavy tail."""
    xp = jnp if is_traced(y) else np
    sizes = xp.where((y == 0).all(0), 1, xp.where(y == 0, xp.nan, abs(y)))
    return xp.nanmedian(sizes, 0).astype(y.dtype)
