"""The continuous ranked probability score."""

import math
from typing import Any

import jax.numpy as jnp
from jax import checkpoint
from jax.lax import erf
from jaxtyping import Array, Float

from vernal.core.annotations import Numeric
from vernal.core.batched import padded_to
from vernal.core.kernels import numeric_kernel
from vernal.core.trees import is_symbolic
from vernal.distributions import Distribution
from vernal.distributions.by_rows import by_rows
from vernal.metrics.blocks import in_blocks
from vernal.metrics.inputs import read_weighted
from vernal.metrics.integration import integrated_crps
from vernal.metrics.reductions import mean
from vernal.special.elementary import Floats, divide, hypot

_MOST_PAIRS = 2**21  # Of normals, in a block of rows.
_FAR = 40.0  # This many standard deviations out, the density is 0 in float64.


def crps(pred: Distribution, y: Numeric, *, weights: Numeric | None = None) -> Float[Array, ""]:
    """The mean continuous ranked probability score, over rows and coordinates.

    It is the integral over x of (cdf(x) - [y <= x])^2: a proper score in the units of `y`, which
    for a point prediction is the absolute error. Normals and their mixtures have a closed form. Any
    other prediction with a CDF is integrated adaptively, without sampling.

    Args:
        pred: The predicted distribution, with a batch axis of rows.
        y: The observed targets, one for each row.
        weights: A weight for each row, or for each position in a row. A weight of 0 leaves its
            target out.

    >>> round(float(metrics.crps(dist.Normal(0.0, 1.0), [0.0])), 4)
    0.2337
    """
    pred, y, weights = read_weighted(pred, y, weights, "crps")
    return mean(by_rows(_crps, pred, y), 1.0, weights)


@numeric_kernel
def _crps(pred: Distribution, y: Floats) -> Floats:
    pred = pred._coordinates()
    if (own := pred._crps(y)) is not None:
        scores = own
    elif (normals := pred._as_normals()) is None:
        scores = integrated_crps(pred, y)
    elif is_symbolic(y.size) or y.size * normals.shape[-1] ** 2 <= _MOST_PAIRS:
        scores = _closed_form(pred, y)
    else:
        most = max(1, _MOST_PAIRS // normals.shape[-1] ** 2)
        scores = in_blocks(lambda *block: checkpoint(lambda: _closed_form(*block))(), pred, y, most)
    return scores * jnp.where(pred._is_valid(), 1.0, jnp.nan)


def _closed_form(pred: Distribution, y: Floats) -> Floats:
    """E|X - y| - E|X - X'| / 2, in which each difference is a mixture of normals too."""
    normals: Any = padded_to(pred, y.ndim)._as_normals()
    weights, loc, scale = jnp.moveaxis(normals, -1, 1)  # XLA vectorises along the last axis.
    to_target = (weights * _mean_distance(loc - y, scale)).sum(0)
    pairs = _mean_distance(loc[:, None] - loc, hypot(scale[:, None], scale))
    return to_target - (weights[:, None] * weights * pairs).sum((0, 1)) / 2


def _mean_distance(loc: Floats, scale: Floats) -> Floats:
    """E|X| for a normal X."""
    is_far = abs(loc) > _FAR * scale
    z = divide(jnp.where(is_far, 0, loc), scale) * math.sqrt(0.5)
    return jnp.where(
        is_far, abs(loc), loc * erf(z) + scale * math.sqrt(2 / math.pi) * jnp.exp(-z * z)
    )
