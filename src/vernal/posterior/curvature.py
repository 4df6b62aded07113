"""A first scale for each parameter, and the largest curvature that is left.

Both come from differences of gradients, which any model has, and which see a kink too.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.lax import fori_loop, scan

FIRST_SCALE = 0.01
_ROUNDS, _PROBES = 8, 4  # A round halves the log of the ratio between the scales' errors.
PROBES = _ROUNDS * _PROBES
_REACH = 0.1  # Of a probe, in scales.
_MOST_CHANGE = 10  # Of a scale in a round, so that one without curvature grows by steps.

Gradient = Callable[[Any, Any], Any]
"""The gradient of the log density at a position, on the batch with this number below `PROBES`."""


def _bent(gradient: Gradient, position: Any, scales: Any, direction: Any, batch: Any) -> Any:
    """The scaled Hessian times a direction."""
    ends = jnp.stack([position, position + _REACH * scales * direction])
    here, there = jax.vmap(gradient, (0, None))(ends, batch)
    return scales * (here - there) / _REACH


def even_scales(gradient: Gradient, position: Any, scales: Any, key: Any) -> Any:
    """Scales under which each row of the Hessian has a norm of about 1 (Ruiz 2001)."""

    def probe(index: Any, carry: tuple[Any, Any]) -> tuple[Any, Any]:
        scales, squares = carry
        signs = jax.random.rademacher(jax.random.fold_in(key, index), scales.shape, scales.dtype)
        squares += _bent(gradient, position, scales, signs, index) ** 2 / _PROBES
        factors = jnp.nan_to_num(squares**-0.25).clip(1 / _MOST_CHANGE, _MOST_CHANGE)
        continues = (index + 1) % _PROBES > 0
        return jnp.where(continues, scales, scales * factors), jnp.where(continues, squares, 0)

    return fori_loop(0, PROBES, probe, (scales, jnp.zeros_like(scales)))[0]


def largest_curvature(gradient: Gradient, position: Any, scales: Any, key: Any) -> Any:
    """By power iteration."""

    def probe(direction: Any, index: Any) -> tuple[Any, Any]:
        bent = _bent(gradient, position, scales, direction / jnp.linalg.norm(direction), index)
        return bent, jnp.linalg.norm(bent)

    first = jax.random.rademacher(key, scales.shape, scales.dtype)
    return scan(probe, first, jnp.arange(PROBES))[1][PROBES // 2 :].mean()
