"""Reductions over a last axis. On a CPU, XLA's own take several times as long if that is short.

They take NumPy arrays too.
"""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient

from vernal.core.trees import is_symbolic
from vernal.special.elementary import Floats, log_or_minus_inf

_SHORT = 32
_FEW_ROWS = 256


def _is_short(x: Any) -> bool:
    is_table = isinstance(x, jax.Array) and x.ndim > 1
    return is_table and 1 < x.shape[-1] <= _SHORT and jax.default_backend() == "cpu"


def row_sum(x: Any) -> Any:
    if not _is_short(x):
        return x.sum(-1)
    if x.dtype == bool:
        return sum(column.astype(jnp.int32) for column in jnp.unstack(x, axis=-1))
    return jnp.matmul(x, jnp.ones(x.shape[-1], x.dtype), precision="highest")


def row_max(x: Any) -> Any:
    """The maximum over the last axis, with no gradient."""
    if not isinstance(x, jax.Array):
        return x.max(-1, initial=-math.inf)
    x = stop_gradient(x)
    if not _is_short(x):
        return x.max(-1, initial=-math.inf)
    return functools.reduce(jnp.maximum, jnp.unstack(x, axis=-1))


def row_peak(x: Floats) -> Floats:
    """The shift that keeps `exp(x - shift)` in range. It keeps the axis."""
    shift = row_max(x)[..., None]
    return jnp.where(jnp.isfinite(shift), shift, 0)


def log_sum_exp(x: Floats) -> Floats:
    """`log(sum(exp(x)))`, with gradient 0 where every term is -inf."""
    rows = math.prod(x.shape[:-1])
    if not is_symbolic(rows) and rows <= _FEW_ROWS:
        # `row_max` would compile the formula of x once for each column, which so few do not repay.
        shift = stop_gradient(x).max(-1, initial=-math.inf)
        shift = jnp.where(jnp.isfinite(shift), shift, 0)
        return log_or_minus_inf(jnp.exp(x - shift[..., None]).sum(-1)) + shift
    shift = row_peak(x)
    return log_or_minus_inf(row_sum(jnp.exp(x - shift))) + shift[..., 0]
