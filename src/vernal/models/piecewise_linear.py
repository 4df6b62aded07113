"""Piecewise-linear encoding, which lets a small network follow sharp changes along one column."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal.core.module import Module, frozen_field
from vernal.core.renames import renamed_from
from vernal.core.trees import is_traced
from vernal.special.elementary import divide

_MOST_BINS, _MOST_FEATURES = 32, 128
_ULPS = 8  # A bin no wider than this holds one value, and its feature is 0.
_ROWS_FOR_UNIT_HEIGHT, _GREATEST_HEIGHT = 1000, 6


def default_bins(columns: int) -> int:
    """The number of rows plays no part, so that any data with these columns give one shape."""
    bins = min(_MOST_BINS, _MOST_FEATURES // columns)
    return bins if bins > 1 else 0


@renamed_from("Ramps", revision=1)
class PiecewiseLinearEncoding(Module):
    """For each quantile bin of each column, a feature that rises across it, centred on 0.

    This is the encoding of Gorishniy, Rubachev and Babenko (2022). An optimiser learns faster from
    a feature with a larger range, so with few rows the range is small, and the fit stays smooth.
    """

    edges: Float[Array, "..."] = frozen_field()
    height: Float[Array, "..."] = frozen_field()

    def __init__(self, table: Any, bins: int) -> None:
        xp, levels = jnp if is_traced(table) else np, np.linspace(0, 1, bins + 1)
        self.edges = jnp.asarray(xp.quantile(table / 2, levels, axis=0) * 2, table.dtype)
        total = min(len(table) / _ROWS_FOR_UNIT_HEIGHT, _GREATEST_HEIGHT)
        self.height = jnp.asarray(total / max(bins, 1), table.dtype)

    def __call__(self, row: Float[Array, " columns"]) -> Float[Array, " features"]:
        # In halves, since the gap between two floats may overflow.
        starts, widths = self.edges[:-1] / 2, jnp.diff(self.edges / 2, axis=0)
        limits, bins = jnp.finfo(row.dtype), len(widths)
        is_wide = widths > _ULPS * limits.eps * abs(starts) + limits.tiny
        climbed = jnp.clip(divide(row[None] / 2 - starts, jnp.where(is_wide, widths, 1)), 0, 1)
        means = (jnp.arange(bins, 0, -1, dtype=row.dtype)[:, None] - 0.5) / bins
        return jnp.where(is_wide, self.height * (climbed - means), 0).ravel()
