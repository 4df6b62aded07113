"""Targets that are known only to lie in an interval."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Shaped

from vernal.core.annotations import Numeric, Self, Size
from vernal.core.indexing import Index
from vernal.core.module import Module
from vernal.core.trees import is_traced
from vernal.data.arrays import as_array


class Between(Module):
    """Censored targets: each lies between `low` and `high`, ends included.

    Pass it in place of `y` to `fit`, `objectives.nll` or `metrics.nll`, which then score the
    probability of each interval. An interval with equal ends is an exact observation, and is scored
    by `log_prob`.

    Args:
        low: The lower ends. Use -inf for left censoring.
        high: The upper ends. Use inf for right censoring. Either end may be a scalar, which is
            broadcast to all rows.

    >>> time, has_failed = jnp.array([2.0, 5.0]), jnp.array([True, False])
    >>> y = vn.data.Between(time, jnp.where(has_failed, time, jnp.inf))
    >>> round(float(metrics.nll(dist.Exponential(1.0), y)), 4)
    3.5
    """

    low: Shaped[Array | np.ndarray, "..."]
    high: Shaped[Array | np.ndarray, "..."]

    def __init__(self, low: Numeric, high: Numeric) -> None:
        ends = as_array(low, "low"), as_array(high, "high")
        shapes = {end.shape for end in ends} - {()}
        if len(shapes) > 1:
            raise ValueError(
                f"low has shape {ends[0].shape} but high has shape {ends[1].shape}. Give both ends "
                "for each target, or one number for all of them."
            )
        shape = max(shapes, default=())
        xp: Any = jnp if any(map(is_traced, ends)) else np
        self.low, self.high = (e if e.shape == shape else xp.full(shape, e) for e in ends)

    @property
    def shape(self) -> tuple[Size, ...]:
        """The shape of the targets, which `low` and `high` share."""
        return self.low.shape

    def __len__(self) -> int:
        return len(self.low)

    def __getitem__(self, index: Index | Numeric) -> Self:
        """Select the intervals of these rows."""
        rows: Any = index
        return type(self)(self.low[rows], self.high[rows])


def is_between(node: Any) -> bool:
    return isinstance(node, Between)
