"""Scores that follow directly from a prediction's methods."""

import math
import warnings
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from vernal.core.annotations import HasLogProb, Numeric, Scalar
from vernal.core.kernels import numeric_kernel
from vernal.core.trees import is_traced
from vernal.data.arrays import as_array
from vernal.data.between import Between
from vernal.data.weights import aligned
from vernal.distributions import Distribution
from vernal.distributions.by_rows import by_rows
from vernal.distributions.compound.joint_base import has_tree_values
from vernal.metrics.inputs import (
    read_for_likelihood,
    read_labels,
    read_mass,
    read_prediction,
    read_score_weights,
    read_tree_for_likelihood,
    read_weighted,
)
from vernal.metrics.labels import class_probs, one_hot
from vernal.metrics.likelihood import log_likelihood
from vernal.metrics.reductions import average, mean, reduction
from vernal.special.elementary import Floats


def nll(
    pred: HasLogProb, y: Numeric | Between | PyTree, *, weights: Numeric | None = None
) -> Float[Array, ""]:
    """The mean negative log-likelihood of a row, in nats. A vector is scored jointly.

    An `Empirical` gives zero probability to any value that was not drawn, so its NLL is usually
    infinite. Outside `jit`, that comes with a warning. Score draws with `crps` instead.

    Args:
        pred: The predicted distribution, with a batch axis of rows. It may be another library's
            distribution.
        y: The observed targets, one for each row, or a `data.Between` for censored ones. For a
            `dist.Joint`, a pytree of those.
        weights: A weight for each row, or for each position in a row. A weight of 0 leaves its
            target out.

    >>> round(float(metrics.nll(dist.Normal([0.0, 1.0], 1.0), [0.0, 1.0])), 4)
    0.9189
    """
    if has_tree_values(pred):
        pred, y, weights = read_tree_for_likelihood(pred, y, weights)
    else:
        pred, y, weights = read_for_likelihood(pred, y, weights, "nll")
    score = mean(log_likelihood(pred, y, weights), -1.0, weights)
    _warn_of_unseen_targets(pred, score)
    return score


def _warn_of_unseen_targets(pred: Any, score: Any) -> None:
    is_sample = isinstance(pred, Distribution) and not pred._has_likelihood
    if is_sample and not is_traced(score) and math.isinf(score):
        warnings.warn(
            "The NLL is infinite. The prediction is or contains an Empirical, which gives zero "
            "probability to any target that is not among its draws. Score it with metrics.crps "
            "or metrics.evaluate.",
            stacklevel=3,
        )


def rmse(pred: Distribution, y: Numeric, *, weights: Numeric | None = None) -> Float[Array, ""]:
    """The root mean squared error of the predicted mean, over all rows and coordinates.

    Args:
        pred: The predicted distribution, with a batch axis of rows.
        y: The observed targets, one for each row.
        weights: A weight for each row, or for each position in a row. A weight of 0 leaves its
            target out.

    >>> float(metrics.rmse(dist.Normal([0.0, 1.0], 1.0), [2.0, -1.0]))
    2.0
    """
    pred, y, weights = read_weighted(pred, y, weights, "rmse")
    return _rmse(pred.mean(), y, weights)


@reduction
def _rmse(xp: Any, means: Any, y: Any, weights: Any) -> Any:
    errors = means - y
    if weights is not None:
        errors = xp.where(aligned(weights, errors.ndim) == 0, 0, errors)
    # In units of a power of 2 near the largest, because squares may overflow or underflow.
    # The floor has no gradient.
    largest = abs(errors).max()
    unit = xp.exp2(xp.clip(xp.floor(xp.log2(xp.where(largest > 0, largest, 1))), -120, 120))
    square = average(xp, (errors * (1 / unit)) ** 2, weights)
    return xp.where(square == 0, 0, unit * xp.sqrt(xp.where(square == 0, 1, square)))


def coverage(
    pred: Distribution, y: Numeric, mass: Scalar = 0.9, *, weights: Numeric | None = None
) -> Float[Array, ""]:
    """The fraction of targets in `pred.interval(mass)`, ends included, over rows and coordinates.

    The interval of a discrete distribution has a probability above `mass`, so a correct prediction
    of counts has a coverage above `mass`.

    Args:
        pred: The predicted distribution, with a batch axis of rows.
        y: The observed targets, one for each row.
        mass: The probability of the central interval.
        weights: A weight for each row, or for each position in a row. A weight of 0 leaves its
            target out.

    >>> float(metrics.coverage(dist.Normal(0.0, 1.0), [-1.0, 0.0, 1.0, 2.0]))
    0.75
    """
    pred, y, weights = read_weighted(pred, y, weights, "coverage")
    return share_inside(y, *pred.interval(read_mass(mass)), weights)


@reduction
def share_inside(xp: Any, y: Any, low: Any, high: Any, weights: Any) -> Any:
    is_known = xp.isfinite(y) & ~xp.isnan(low) & ~xp.isnan(high)
    is_inside = ((low <= y) & (y <= high)).astype(y.dtype)
    return average(xp, xp.where(is_known, is_inside, xp.nan), weights)


def interval_width(
    pred: Distribution, mass: Scalar = 0.9, *, weights: Numeric | None = None
) -> Float[Array, ""]:
    """The mean width of `pred.interval(mass)`, over rows and coordinates. It takes no targets.

    Args:
        pred: The predicted distribution, with a batch axis of rows.
        mass: The probability of the central interval.
        weights: A weight for each row, or for each position in a row. A weight of 0 leaves its
            target out.

    >>> float(metrics.interval_width(dist.Uniform(0.0, [2.0, 6.0]), 0.5))
    2.0
    """
    pred = read_prediction(pred, "interval_width")
    rows = pred.batch_shape or (() if weights is None else as_array(weights, "weights").shape[:1])
    weights = read_score_weights(weights, rows + pred.event_shape)
    return mean_width(*pred.interval(read_mass(mass)), weights if pred.batch_shape else None)


@reduction
def mean_width(xp: Any, low: Any, high: Any, weights: Any) -> Any:
    return average(xp, high - low, weights)


def accuracy(pred: Distribution, y: Numeric, *, weights: Numeric | None = None) -> Float[Array, ""]:
    """The fraction of labels that equal the most probable class. A tie goes to the lowest label.

    Args:
        pred: The predicted distribution of labels, with a batch axis of rows.
        y: The true labels, numbered from 0.
        weights: A weight for each row, or for each position in a row. A weight of 0 leaves its
            target out.

    >>> float(metrics.accuracy(dist.Bernoulli(probs=[0.9, 0.2]), [1, 1]))
    0.5
    """
    pred, y, weights = read_labels(pred, y, weights, "accuracy")
    return mean(by_rows(_hits, pred, y), 1.0, weights)


@numeric_kernel
def _hits(pred: Distribution, y: Floats) -> Floats:
    probs = class_probs(pred)
    return spoiled_if_unknown((probs.argmax(-1) == y).astype(y.dtype), probs, y)


def brier(pred: Distribution, y: Numeric, *, weights: Numeric | None = None) -> Float[Array, ""]:
    """The mean squared error of the class probabilities. scikit-learn: `brier_score_loss`.

    With two classes it is the squared error of the probability of class 1, and ranges from 0 to 1.
    With more it is summed over the classes, and ranges from 0 to 2.

    Args:
        pred: The predicted distribution of labels, with a batch axis of rows.
        y: The true labels, numbered from 0.
        weights: A weight for each row, or for each position in a row. A weight of 0 leaves its
            target out.

    >>> float(metrics.brier(dist.Bernoulli(probs=[0.5, 1.0]), [0, 1]))
    0.125
    """
    pred, y, weights = read_labels(pred, y, weights, "brier")
    return mean(by_rows(_brier, pred, y), 1.0, weights)


@numeric_kernel
def _brier(pred: Distribution, y: Floats) -> Floats:
    probs = class_probs(pred)
    count = probs.shape[-1]
    squares = ((probs - one_hot(y, count).astype(y.dtype)) ** 2).sum(-1)
    return spoiled_if_unknown(squares, probs, y) / (2 if count == 2 else 1)


def spoiled_if_unknown(values: Floats, probs: Floats, y: Floats) -> Floats:
    """NaN where a traced label or prediction is invalid: a comparison would pass it as a miss."""
    is_known = one_hot(y, probs.shape[-1]).any(-1) & ~jnp.isnan(probs).any(-1)
    # Not a product: XLA turns one with a converted boolean into a selection, which drops the NaN.
    return jnp.where(is_known, values, jnp.nan)
