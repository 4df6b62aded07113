"""Summing up the scores of rows. Outside a trace NumPy does that, and nothing is compiled."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from vernal.core.kernels import numeric_kernel
from vernal.core.placement import is_in_trace, is_on_host, like_on_device
from vernal.core.skeleton import split
from vernal.data.weights import aligned


def reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function of arrays that takes NumPy or `jax.numpy` as its first argument."""
    compiled = numeric_kernel(function)

    @functools.wraps(function)
    def on_either(*args: Any) -> Any:
        arrays, skeleton = split(args)
        if not all(map(is_on_host, arrays)) or is_in_trace():
            return compiled(jax.numpy, *args)
        with np.errstate(all="ignore"):
            results, shape = split(function(np, *skeleton.join(map(np.asarray, arrays))))
        return shape.join(like_on_device(results, arrays))

    return on_either


def average(xp: Any, values: Any, weights: Any) -> Any:
    """The mean, with weights for the leading axes or None. It is 0 if they are all 0."""
    if weights is None:
        return values.mean()
    weights = aligned(weights.astype(values.dtype), values.ndim)
    share = weights.mean()
    return (xp.where(weights == 0, 0, values) * weights).mean() / xp.where(share == 0, 1, share)


@reduction
def mean(xp: Any, values: Any, factor: float = 1.0, weights: Any = None) -> Any:
    return factor * average(xp, values, weights)
