"""What the walks of the CRPS integrate, and where it has corners. Arrays are (2 walks, rows)."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient

from vernal.core.skeleton import Skeleton
from vernal.distributions import Distribution
from vernal.distributions.structure import families
from vernal.parameters.conversion import is_float
from vernal.special.bounded import is_infinite
from vernal.special.elementary import Floats


def floats_of(arrays: Any) -> list[Floats]:
    return [array for array in arrays if is_float(array)]


def with_floats(skeleton: Skeleton, arrays: Any, floats: Any) -> Distribution:
    remaining = iter(floats)
    return skeleton.join([next(remaining) if is_float(array) else array for array in arrays])


def heights_at(pred: Distribution, points: Floats) -> Floats:
    """sf^2 on the upward walk, and cdf^2 on the mirrored one."""
    up, down = points[:, 0], -points[:, 1]
    points = jnp.stack([up, down - 1 if pred._is_discrete else down], 1)
    return pred._tail_mass(points, np.array([[True], [False]])) ** 2


def has_whole_corners(pred: Distribution) -> bool:
    return any(leaf._is_discrete for leaf in families(pred))


def mirrored_corners(pred: Distribution) -> Floats:
    """Where the cdf may jump or bend, along a first axis: at each part's bounds and masses."""
    (rows,) = pred.batch_shape

    def corners(d: Distribution) -> list[Floats]:
        own = [x for x in (*d.support.bounds, *d._atoms()) if not is_infinite(x)]
        full = [jnp.broadcast_to(jnp.asarray(x, pred._float_type), d.batch_shape) for x in own]
        return [x.reshape(rows, -1) for x in full] + [x for p in d._wrapped() for x in corners(p)]

    found = jnp.concatenate([jnp.zeros((rows, 0), pred._float_type), *corners(pred)], 1).T
    return jnp.stack([found, -found], 1)


def drift(corners: Floats, place: Floats, start: Floats) -> Floats:
    """Zero, but with the derivative of the corner at this place: a point mass may move."""
    is_on = (corners == place) & (place != start)
    moves = jnp.where(is_on, corners, 0)
    return (moves - stop_gradient(moves)).sum(0) / jnp.maximum(is_on.sum(0, place.dtype), 1)
