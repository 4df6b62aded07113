"""Averages of a piecewise smooth function of a standard normal variable."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient

from vernal.special.elementary import HALF_LOG_2PI, Floats
from vernal.special.quadrature import points_until

# No panel is too wide for the normal density itself. Past the last, it is below 1e-31.
_GRID = np.array([-12, -10, -7, -4, -2, 0, 2, 4, 7, 10, 12])
_NEGLIGIBLE = 1e-5

Average = Callable[[Floats], Floats]


def nodes_between(knots: Floats) -> tuple[Floats, Average]:
    """Points with two more leading axes than a batch, and what averages the values at them.

    `knots` has the batch axes and then the places where the function is not smooth. An average is
    NaN if it depends on what lies more than 10 standard deviations out.
    """
    knots = jnp.moveaxis(jnp.clip(jnp.nan_to_num(knots), _GRID[1], _GRID[-2]), -1, 0)
    grid = jnp.expand_dims(_GRID.astype(knots.dtype), range(1, knots.ndim))
    grid = jnp.broadcast_to(grid, (len(_GRID), *knots.shape[1:]))
    ends = jnp.sort(stop_gradient(jnp.concatenate([grid, knots])), axis=0)
    steps, weights = (jnp.moveaxis(a, -1, 1) for a in points_until(jnp.diff(ends, axis=0)))
    z = ends[:-1, None] + steps
    weights *= jnp.exp(-z * z / 2 - HALF_LOG_2PI)

    def average(values: Floats) -> Floats:
        panels = (weights * values).sum(1)
        outer, size = abs(panels[0]) + abs(panels[-1]), abs(panels).sum(0)
        return jnp.where(outer <= _NEGLIGIBLE * size, panels.sum(0), jnp.nan)

    return z, average
