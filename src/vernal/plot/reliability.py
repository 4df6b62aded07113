"""Calibration curves."""

import numpy as np

from vernal.core.annotations import Count, Numeric
from vernal.distributions import Distribution
from vernal.metrics.calibration import calibration_curve
from vernal.metrics.inputs import read_pair
from vernal.metrics.labels import class_count
from vernal.plot.axes import Axes, axes_or_new

_DIAGONAL = "calibrated"


def calibration(
    pred: Distribution,
    y: Numeric,
    *,
    bins: Count = 15,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a calibration curve (reliability diagram) of observed against predicted frequencies.

    It is the curve that `metrics.calibration_error` summarises. For labels, a point's area grows
    with the number of rows in its bin. To compare predictions, draw each on the same `ax` with a
    `label`.

    Args:
        pred: The predicted distribution, with a batch axis of rows.
        y: The observed targets, one for each row.
        bins: The number of points on the curve.
        label: The name of the prediction in the legend.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    >>> ax = vn.plot.calibration(dist.Bernoulli(probs=0.75), [1, 1, 0, 0], label="raw")
    >>> ax.get_legend_handles_labels()[1]
    ['calibrated', 'raw (error 0.250)']
    """
    pred, y = read_pair(pred, y, "calibration")
    curve, classes = calibration_curve(pred, y, bins), class_count(pred)
    predicted, observed, weights = (np.asarray(a)[np.asarray(curve.weights) > 0] for a in curve)

    ax = axes_or_new(ax)
    if not any(line.get_label() == _DIAGONAL for line in ax.lines):
        ax.plot([0, 1], [0, 1], "--", color="0.5", linewidth=1, label=_DIAGONAL)
    name = f"{label or 'prediction'} (error {float(curve.error()):.3f})"
    (line,) = ax.plot(predicted, observed, label=name)
    sizes = 8 + 120 * weights / weights.max() if classes else 12
    ax.scatter(predicted, observed, sizes, color=line.get_color(), zorder=3)

    if not classes:
        ax.set(xlabel="level of the predicted quantile", ylabel="share of targets below it")
    elif classes == 2:
        ax.set(xlabel="predicted probability of 1", ylabel="share of labels that are 1")
    else:
        ax.set(xlabel="probability of the predicted label", ylabel="accuracy")
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect="equal")
    ax.legend(loc="upper left")
    return ax
