"""The centre and the spread of a column, robust to a few outliers."""

from typing import Any

import numpy as np

# Values are outliers if a wide gap separates them from the rest. A long tail has no such gap. More
# than a few may be a second mode that a model should learn, so they take a wider gap.
FEW, _GAP_FOR_FEW = 0.01, 5
MANY, _GAP_FOR_MANY = 0.1, 50
_HANDFUL = 5
_LEAST_ROWS = 10
# The most spreads that an inlier may lie from the centre: in general, and in a binary column.
_FURTHEST, _FURTHEST_BINARY = 8, 1


def is_inlier(xp: Any, values: Any, share: float = FEW) -> Any:
    """For each value, whether it is an inlier in its column. `xp` is NumPy or `jax.numpy`.

    At most this `share` of them are outliers, or a handful.
    """
    rows = len(values)
    if rows < _LEAST_ROWS:
        return xp.ones(values.shape, bool)
    distances = abs(values - xp.median(values, axis=0))
    most = max(int(share * rows), min(_HANDFUL, int(MANY * rows)))
    top = xp.sort(distances, axis=0)[-most - 1 :]
    gaps = np.where(np.arange(most, 0, -1) <= max(1, FEW * rows), _GAP_FOR_FEW, _GAP_FOR_MANY)
    gaps = gaps.astype(values.dtype).reshape(-1, *[1] * (values.ndim - 1))
    is_gap = (top[:-1] > 0) & (top[1:] / gaps > top[:-1])
    return distances <= xp.where(is_gap, top[:-1], xp.inf).min(0)


def center_and_spread(
    xp: Any, values: Any, *, is_input: bool, share: float = FEW
) -> tuple[Any, Any]:
    """The mean and standard deviation of each column's inliers; 0 if they are all equal.

    An input's spread is increased if need be, so that a rare value does not swamp a network.
    """
    kept = is_inlier(xp, values, share)
    low, high = xp.where(kept, values, xp.inf).min(0), xp.where(kept, values, -xp.inf).max(0)
    center = xp.where(low == high, low, values.mean(0, where=kept))
    spread = xp.where(low == high, 0, values.std(0, where=kept))
    if not is_input:
        return center, spread
    is_binary = ((values == low) | (values == high) | ~kept).all(0)
    reach = xp.maximum(high - center, center - low)
    return center, xp.maximum(spread, reach / xp.where(is_binary, _FURTHEST_BINARY, _FURTHEST))
