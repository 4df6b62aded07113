"""Proper scores of quantiles and of central intervals."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal.core.annotations import Numeric, Scalar
from vernal.core.trees import is_traced
from vernal.distributions import Distribution
from vernal.metrics.inputs import read_mass, read_weighted
from vernal.metrics.reductions import average, reduction
from vernal.parameters.conversion import as_numbers


def pinball_loss(
    pred: Distribution, y: Numeric, q: Numeric, *, weights: Numeric | None = None
) -> Float[Array, ""]:
    """The mean pinball loss of the quantile `pred.icdf(q)`. scikit-learn: `mean_pinball_loss`.

    A target above the quantile costs `q` times its distance, and one below it `1 - q` times.

    Args:
        pred: The predicted distribution, with a batch axis of rows.
        y: The observed targets, one for each row.
        q: A quantile level between 0 and 1, or a list of levels to average over.
        weights: A weight for each row, or for each position in a row. A weight of 0 leaves its
            target out.

    >>> float(metrics.pinball_loss(dist.Uniform(0.0, 4.0), [1.0, 5.0], 0.75))
    1.0
    """
    pred, y, weights = read_weighted(pred, y, weights, "pinball_loss")
    levels = as_numbers(q, "q")
    xp: Any = jnp if is_traced(levels) else np
    levels = xp.asarray(levels)
    is_valid = is_traced(levels) or (levels.size and np.all((levels > 0) & (levels < 1)))
    if levels.ndim > 1 or not is_valid:
        raise ValueError(
            f"q must be a level between 0 and 1, or a list of them, not {q}. For the median, "
            "pass 0.5."
        )
    levels = levels.astype(y.dtype).reshape(-1, *[1] * y.ndim)
    return _pinball(pred.icdf(levels), y, levels, weights)


@reduction
def _pinball(xp: Any, quantiles: Any, y: Any, levels: Any, weights: Any) -> Any:
    errors = y - quantiles
    return average(xp, xp.maximum(levels * errors, (levels - 1) * errors).mean(0), weights)


def interval_score(
    pred: Distribution, y: Numeric, mass: Scalar = 0.9, *, weights: Numeric | None = None
) -> Float[Array, ""]:
    """The mean interval score (Winkler, 1972) of `pred.interval(mass)`, in the units of `y`.

    It is the interval's width, plus `2 / (1 - mass)` times the distance of a target outside it.

    Args:
        pred: The predicted distribution, with a batch axis of rows.
        y: The observed targets, one for each row.
        mass: The probability of the central interval.
        weights: A weight for each row, or for each position in a row. A weight of 0 leaves its
            target out.

    >>> float(metrics.interval_score(dist.Uniform(0.0, 4.0), [2.0, 4.0], 0.5))
    4.0
    """
    (pred, y, weights), mass = read_weighted(pred, y, weights, "interval_score"), read_mass(mass)
    penalty = 2 / (1 - mass)
    penalty = penalty if is_traced(mass) else np.asarray(penalty, y.dtype)
    return _interval_score(*pred.interval(mass), y, penalty, weights)


@reduction
def _interval_score(xp: Any, low: Any, high: Any, y: Any, penalty: Any, weights: Any) -> Any:
    outside = xp.maximum(xp.maximum(low - y, y - high), 0)
    return average(xp, high - low + penalty * outside, weights)
