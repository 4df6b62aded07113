"""Whether events happen as often as a prediction says."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.random import uniform
from jaxtyping import Array, Float

from vernal.core.annotations import Count, KeyLike, Numeric
from vernal.core.calling import checked_key
from vernal.core.counts import positive_count
from vernal.core.kernels import numeric_kernel
from vernal.data.weights import aligned
from vernal.distributions import Distribution
from vernal.distributions.by_rows import by_rows
from vernal.distributions.structure import describe
from vernal.metrics.inputs import read_pair, read_weighted
from vernal.metrics.labels import class_count, class_probs
from vernal.metrics.reductions import reduction
from vernal.metrics.scores import spoiled_if_unknown
from vernal.special.elementary import Floats


class Curve(NamedTuple):
    """Predicted against observed frequencies, and the share of the error that each point has."""

    predicted: Any
    observed: Any
    weights: Any

    def error(self) -> Floats:
        return _mean_gap(*self)


@reduction
def _mean_gap(xp: Any, predicted: Any, observed: Any, weights: Any) -> Any:
    return (weights * abs(observed - predicted)).sum()


def pit(pred: Distribution, y: Numeric, *, key: KeyLike | None = None) -> Float[Array, "..."]:
    """The probability integral transform `cdf(y)` of each target: uniform if `pred` is correct.

    At a point mass, such as any count, the CDF jumps, and the transform is uniform only if it takes
    a random point within the jump (the randomised PIT). A prediction with point masses therefore
    needs `key`.

    Args:
        pred: The predicted distribution, with a batch axis of rows.
        y: The observed targets, one for each row.
        key: The random key for the points within jumps.

    >>> print(metrics.pit(dist.Uniform(0.0, 4.0), [1.0, 3.0]))
    [0.25 0.75]
    """
    pred, y = read_pair(pred, y, "pit")
    if key is None and pred._has_atoms:
        raise ValueError(
            f"A {describe(pred)} has point masses, so cdf(y) is not uniform even if the prediction "
            "is correct. Pass key= to draw a random point within each jump, or use "
            "calibration_error, which needs no key."
        )
    key = None if key is None else checked_key(key)
    top, jump = by_rows(_cdf_and_jump, pred, y)
    return _within_jump(top, jump, key) if pred._has_atoms else top


@numeric_kernel
def _within_jump(top: Floats, jump: Floats, key: Any) -> Floats:
    return top - jump * uniform(key, top.shape, top.dtype)


@numeric_kernel
def _cdf_and_jump(pred: Distribution, y: Floats) -> tuple[Floats, Floats]:
    pred = pred._coordinates()
    top = pred.cdf(y)
    if not pred._has_atoms:
        return top, jnp.zeros_like(top)
    return top, jnp.minimum(jnp.where(pred._atom_count(y) > 0, pred.prob(y), 0), top)


def calibration_error(
    pred: Distribution, y: Numeric, *, bins: Count = 15, weights: Numeric | None = None
) -> Float[Array, ""]:
    """The mean absolute difference between predicted and observed frequencies; 0 is best.

    For labels it is the expected calibration error over `bins` bins of equal width. It uses the
    probability of class 1 if there are two classes, and otherwise that of the most probable class.
    For numbers it is the difference between a quantile level and the fraction of `pit` values up to
    that level, averaged over `bins` evenly spaced levels. A target on a point mass is spread evenly
    over its jump.

    Args:
        pred: The predicted distribution, with a batch axis of rows.
        y: The observed targets, one for each row.
        bins: The number of bins, or of quantile levels.
        weights: A weight for each row, or for each position in a row. A weight of 0 leaves its
            target out.

    >>> float(metrics.calibration_error(dist.Bernoulli(probs=0.75), [1, 1, 0, 0]))
    0.25
    """
    pred, y, weights = read_weighted(pred, y, weights, "calibration_error")
    return calibration_curve(pred, y, bins, weights).error()


def calibration_curve(pred: Distribution, y: Floats, bins: Any, weights: Any = None) -> Curve:
    bins = positive_count(bins, "bins")
    if class_count(pred):
        return _curve_of_labels(*by_rows(_confidence_and_hits, pred, y), bins, weights)
    return _curve_of_numbers(*by_rows(_cdf_and_jump, pred, y), bins, weights)


@numeric_kernel
def _confidence_and_hits(pred: Distribution, y: Floats) -> tuple[Floats, Floats]:
    probs = class_probs(pred)
    is_binary = probs.shape[-1] == 2
    confidence, label = (probs[..., 1], 1) if is_binary else (probs.max(-1), probs.argmax(-1))
    hits = spoiled_if_unknown((y == label).astype(y.dtype), probs, y)
    return jnp.broadcast_to(confidence, y.shape), hits


@reduction
def _curve_of_labels(xp: Any, confidence: Any, hits: Any, bins: int, weights: Any) -> Curve:
    edges = xp.asarray([edge / bins for edge in range(1, bins)], hits.dtype)
    # A bin includes its upper edge, as in scikit-learn.
    is_in = (confidence.reshape(-1, 1) > edges).sum(1) == xp.arange(bins)[:, None]
    weights = _for_each(xp, weights, hits)
    counts, predicted, observed = (
        xp.where(is_in & (weights != 0), values * weights, 0).sum(1)
        for values in (1, confidence.ravel(), hits.ravel())
    )
    sizes = xp.where(counts == 0, 1, counts)
    return Curve(predicted / sizes, observed / sizes, counts / weights.sum())


def _for_each(xp: Any, weights: Any, values: Any) -> Any:
    """A flat array of the weight of each value."""
    ones = xp.ones_like(values)
    return (
        ones if weights is None else ones * aligned(weights.astype(ones.dtype), ones.ndim)
    ).ravel()


@reduction
def _curve_of_numbers(xp: Any, top: Any, jump: Any, bins: int, weights: Any) -> Curve:
    weights, top, jump = _for_each(xp, weights, top), top.ravel(), jump.ravel()
    levels = (xp.arange(bins, dtype=top.dtype) + 0.5) / bins
    excess = top - levels[:, None]
    share_of_jump = xp.clip(1 - excess / xp.where(jump > 0, jump, 1), 0, 1)
    below = xp.where(jump > 0, share_of_jump, (excess <= 0).astype(top.dtype))
    below = xp.where(xp.isnan(top) & (weights != 0), xp.nan, xp.where(weights == 0, 0, below))
    observed = (below * weights).sum(1) / weights.sum()
    return Curve(levels, observed, xp.full_like(levels, 1 / bins))
