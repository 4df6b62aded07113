"""L-BFGS for a loss that runs on the host, and that may be infinite or have kinks.

Optax gives the directions. Its line searches need a loss that JAX can trace whole, which would
compile again for each number of rows.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from vernal.stats.fitting.likelihood import Loss

_MOST_CALLS, _MOST_TRIALS = 1500, 40  # Of the loss: in a descent, and in a line search.
_SIZE = 4  # Every point is padded to this, so that all families share the optimiser's program.
# Of any coordinate. A longer step could leap over a maximum, to where the likelihood has no bound.
_LONGEST_STEP = 2.0
_ARMIJO, _WOLFE = 1e-4, 0.9
_WALL = 1e-6  # With an infinite loss this close, a search has been stopped, and has not converged.
TOLERANCE = 1e-13  # Hundreds of ULPs of a loss near 1.


class Found(NamedTuple):
    point: np.ndarray
    value: float
    has_converged: bool
    slope: float = math.inf  # The largest entry of the final gradient, in absolute value.


def descend(
    loss: Loss, point: np.ndarray, is_free: np.ndarray, tolerance: float = TOLERANCE
) -> Found:
    """A local minimum over the free coordinates. It ends when a fresh start gains nothing."""
    (value, gradient), state = loss(point), None
    at_start, wall, last_call = value, math.inf, loss.calls + _MOST_CALLS
    if value == math.inf:
        return Found(point, value, False)
    while loss.calls < last_call:
        direction, state = _direction(np.where(is_free, gradient, 0), point, state)
        before, slope = value, gradient @ direction
        if slope < -tolerance:
            point, value, gradient, wall = _line_search(loss, point, value, gradient, direction)
        if before - value <= tolerance:
            if at_start - value <= 100 * tolerance:
                return Found(point, value, wall > _WALL, float(abs(gradient * is_free).max()))
            at_start, state = value, None
    return Found(point, value, False)


def _direction(gradient: np.ndarray, point: np.ndarray, state: Any) -> tuple[np.ndarray, Any]:
    empty, update = _lbfgs()
    padded = np.zeros((2, _SIZE))
    padded[:, : len(point)] = gradient, point
    scaled, state = update(padded, empty if state is None else state)
    return -np.asarray(scaled)[: len(point)], state


@functools.cache
def _lbfgs() -> tuple[Any, Callable[..., Any]]:
    import optax  # It is slow to import, and nothing else in `stats` needs it.

    lbfgs = optax.scale_by_lbfgs()
    empty = jax.jit(lbfgs.init)(np.zeros(_SIZE))
    return empty, jax.jit(lambda both, state: lbfgs.update(both[0], state, both[1]))


def _line_search(
    loss: Loss, point: np.ndarray, value: float, gradient: np.ndarray, direction: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray, float]:
    """Bisect for the weak Wolfe conditions, as Lewis and Overton (2013) do for losses with kinks.

    The last result is the distance to the nearest infinite loss that was met.
    """
    slope, length = gradient @ direction, abs(direction).max()
    longest, wall = _LONGEST_STEP / length, math.inf
    short, long, step, best = 0.0, math.inf, min(1.0, longest), (point, value, gradient)
    for _ in range(_MOST_TRIALS):
        trial, trial_gradient = loss(point + step * direction)
        if trial <= value + _ARMIJO * step * slope:
            short, best = step, (point + step * direction, trial, trial_gradient)
            if trial_gradient @ direction >= _WOLFE * slope or step == longest:
                break
        else:
            long, wall = step, step * length if trial == math.inf else wall
        if (long - short) * -slope < TOLERANCE / 10:
            break
        step = min(4 * step, longest) if long == math.inf else (short + long) / 2
    return best[0], best[1], best[2], wall
