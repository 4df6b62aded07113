"""BlackJAX's diagnostics, in one compiled call."""

from typing import Any

import jax.numpy as jnp
from blackjax.diagnostics import effective_sample_size, rhat
from jax import jit, vmap

from vernal.core.kernels import standard_promotion


@jit
@standard_promotion()
def mixing_of(values: Any) -> tuple[Any, Any, Any]:
    """The first three fields of `Diagnostics`, for values of shape (chains, draws, rows)."""
    alone, rows = values[:, None], values.shape[2:]
    between, within = rhat(values).reshape(rows), vmap(rhat)(alone).reshape(-1, *rows)
    ess = vmap(effective_sample_size)(alone).sum(0).reshape(rows)
    return between, within, jnp.where(jnp.isnan(between), jnp.nan, ess)
