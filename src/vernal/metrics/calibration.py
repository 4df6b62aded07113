"""Whether events happen as often as a prediction says."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.random import uniform
from jaxtyping import Array, Float

from vernal.core.annotations import Count, KeyLike, Numeric
from vernal.core.calling import checked_key
from vernal.core.counts import positive_count
from vernal.core.kernels import numeric_kernel
from vernal.distributions import Distribution
from vernal.distributions.structure import describe
from vernal.metrics.inputs import read_pair
from vernal.metrics.labels import class_count, class_probs
from vernal.metrics.scores import spoiled_if_unknown
from vernal.special.elementary import Floats


class Curve(NamedTuple):
    """Predicted against observed frequencies, and the share of the error that each point has."""

    predicted: Any
    observed: Any
    weights: Any

    def error(self) -> Floats:
        return (self.weights * abs(self.observed - self.predicted)).sum()


def pit(pred: Distribution, y: Numeric, *, key: KeyLike | None = None) -> Float[Array, "..."]:
    """The probability integral transform `cdf(y)` of each target: uniform if `pred` is right.

    At a point mass, such as any count, the cdf jumps, and only a random point of the jump is
    uniform. A prediction with point masses therefore needs `key`.

    Args:
        pred: The predicted distribution, with a batch axis of rows.
        y: The observed targets, one for each row.
        key: The source of the random point of a jump.

    >>> print(metrics.pit(dist.Uniform(0.0, 4.0), [1.0, 3.0]))
    [0.25 0.75]
    """
    pred, y = read_pair(pred, y, "pit")
    if key is None and pred._has_atoms:
        raise ValueError(
            f"A {describe(pred)} has point masses, so cdf(y) is not uniform even if it is right. "
            "Pass key= to draw a point of each jump, or use calibration_error, which needs no key."
        )
    return _pit(pred, y, None if key is None else checked_key(key))


@numeric_kernel
def _pit(pred: Distribution, y: Floats, key: Any) -> Floats:
    top, jump = _cdf_and_jump(pred, y)
    return top - jump * uniform(key, y.shape, y.dtype) if pred._has_atoms else top


def _cdf_and_jump(pred: Distribution, y: Floats) -> tuple[Floats, Floats]:
    pred = pred._coordinates()
    top = pred.cdf(y)
    if not pred._has_atoms:
        return top, jnp.zeros_like(top)
    return top, jnp.minimum(jnp.where(pred._atom_count(y) > 0, pred.prob(y), 0), top)


def calibration_error(pred: Distribution, y: Numeric, *, bins: Count = 15) -> Float[Array, ""]:
    """The mean gap between predicted and observed frequencies; 0 is best.

    For labels it is the expected calibration error over `bins` equal bins: of the probability of 1
    if there are two classes, and otherwise of the most probable label. For numbers it is the gap
    between a level and the share of `pit` values up to it, averaged over `bins` evenly spaced
    levels. A target on a point mass is spread evenly over its jump.

    Args:
        pred: The predicted distribution, with a batch axis of rows.
        y: The observed targets, one for each row.
        bins: The number of bins, or of levels.

    >>> float(metrics.calibration_error(dist.Bernoulli(probs=0.75), [1, 1, 0, 0]))
    0.25
    """
    return calibration_curve(*read_pair(pred, y, "calibration_error"), bins).error()


def calibration_curve(pred: Distribution, y: Floats, bins: Any) -> Curve:
    curve = _curve_of_labels if class_count(pred) else _curve_of_numbers
    return curve(pred, y, positive_count(bins, "bins"))


@numeric_kernel
def _curve_of_labels(pred: Distribution, y: Floats, bins: int) -> Curve:
    probs = class_probs(pred)
    is_binary = probs.shape[-1] == 2
    confidence, label = (probs[..., 1], 1) if is_binary else (probs.max(-1), probs.argmax(-1))
    hits = spoiled_if_unknown((y == label).astype(y.dtype), probs, y).ravel()
    edges = jnp.asarray([edge / bins for edge in range(1, bins)], y.dtype)
    # A bin includes its upper edge, as in scikit-learn.
    is_in = (confidence.reshape(-1, 1) > edges).sum(1) == jnp.arange(bins)[:, None]
    counts, predicted, hits = (
        jnp.where(is_in, values, 0).sum(1)
        for values in (jnp.ones_like(hits), confidence.ravel(), hits)
    )
    sizes = jnp.maximum(counts, 1)
    return Curve(predicted / sizes, hits / sizes, counts / y.size)


@numeric_kernel
def _curve_of_numbers(pred: Distribution, y: Floats, bins: int) -> Curve:
    top, jump = (values.ravel() for values in _cdf_and_jump(pred, y))
    levels = (jnp.arange(bins, dtype=y.dtype) + 0.5) / bins
    excess = top - levels[:, None]
    share_of_jump = jnp.clip(1 - excess / jnp.where(jump > 0, jump, 1), 0, 1)
    below = jnp.where(jump > 0, share_of_jump, (excess <= 0).astype(y.dtype))
    observed = jnp.where(jnp.isnan(top), jnp.nan, below).mean(1)
    return Curve(levels, observed, jnp.full_like(levels, 1 / bins))
