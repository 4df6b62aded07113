"""The centre and the spread of a column, whatever a few wild values in it hold."""

from typing import Any

import numpy as np

# Values are wild if a wide gap parts them from the rest. A long tail has no such gap. More than a
# few may be a second peak that a model should learn, so they take a wider gap.
FEW, _GAP_FOR_FEW = 0.01, 5
MANY, _GAP_FOR_MANY = 0.1, 50
_HANDFUL = 5
_LEAST_ROWS = 10
# No tame input lies more than this many spreads from the centre, and no value of a flag this many.
_FURTHEST, _FURTHEST_FLAG = 8, 1


def is_tame(xp: Any, values: Any, share: float = FEW) -> Any:
    """For each value, whether it is not wild in its column. `xp` is NumPy or `jax.numpy`.

    At most this `share` of them is wild, or a handful.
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
    """The mean and standard deviation of each column's tame values; 0 if they are all equal.

    An input's spread is widened if need be, so that a rare value does not swamp a network.
    """
    kept = is_tame(xp, values, share)
    low, high = xp.where(kept, values, xp.inf).min(0), xp.where(kept, values, -xp.inf).max(0)
    center = xp.where(low == high, low, values.mean(0, where=kept))
    spread = xp.where(low == high, 0, values.std(0, where=kept))
    if not is_input:
        return center, spread
    is_flag = ((values == low) | (values == high) | ~kept).all(0)
    reach = xp.maximum(high - center, center - low)
    return center, xp.maximum(spread, reach / xp.where(is_flag, _FURTHEST_FLAG, _FURTHEST))
