"""Predictive bands."""

import datetime
from typing import Any

import numpy as np

from vernal.core.annotations import Numeric
from vernal.core.batched import spread
from vernal.data.arrays import as_array, checked_finite
from vernal.distributions import Distribution
from vernal.metrics.inputs import read_mass, read_pair, read_prediction
from vernal.metrics.labels import class_count
from vernal.plot.axes import Axes, axes_or_new, plain


def bands(
    pred: Distribution,
    y: Numeric | None = None,
    *,
    x: Numeric | None = None,
    mass: Numeric = (0.5, 0.9),
    ax: Axes | None = None,
) -> Axes:
    """Plot the predicted median, a shaded central interval for each `mass`, and any targets.

    Args:
        pred: The predicted distribution, with a batch axis of rows.
        y: The observed targets, one for each row.
        x: One number or date for each row, in any order. Without it, rows are sorted by their
            predicted median.
        mass: The probability of the central interval, or a list of them.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    >>> x = jnp.linspace(0, 1, 20)
    >>> ax = vn.plot.bands(dist.Normal(x, 0.1), x=x, mass=0.9)
    >>> ax.get_legend_handles_labels()[1]
    ['median', '90% interval']
    """
    pred, y_name = read_prediction(pred, "bands"), _name_of(y, "y")
    if y is not None:
        pred, y = read_pair(pred, y, "bands")
        pred = spread(pred, y.shape[: y.ndim - len(pred.event_shape)])
    if class_count(pred):
        raise TypeError("bands draws intervals, which labels do not have. Use plot.calibration.")
    shape = pred.batch_shape + pred.event_shape
    if not pred.batch_shape or shape[1:] not in ((), (1,)):
        raise ValueError(
            f"bands draws one number for each row, but the prediction has batch_shape "
            f"{pred.batch_shape} and event_shape {pred.event_shape}. Pick one member as "
            "pred.components[:, i] or one series of a forecast as pred[i], or draw a column of "
            "pred.interval(0.9) with ax.fill_between."
        )
    given: Any = mass if np.ndim(mass) else [mass]
    masses = sorted(map(read_mass, given), reverse=True)
    places = None if x is None else _read_places(x, shape[0])
    # As an interval of no mass, the median needs no program of its own.
    ends = np.array([pred.interval(each) for each in (*masses, 0.0)])
    lows, highs = ends.reshape(-1, 2, shape[0]).swapaxes(0, 1)
    order = np.argsort(lows[-1] if places is None else places, kind="stable")
    across = np.arange(shape[0]) if places is None else places[order]

    ax = axes_or_new(ax)
    (median,) = ax.plot(across, lows[-1, order], zorder=3)
    for index, each in enumerate(masses):
        style = {"color": median.get_color(), "alpha": 0.18 + 0.1 * min(index, 3), "linewidth": 0}
        label = f"{100 * each:g}% interval"
        ax.fill_between(across, lows[index, order], highs[index, order], label=label, **style)
    median.set_label("median")
    if y is not None:
        weight = min(1, (300 / shape[0]) ** 0.25)  # Many bold dots would hide the bands.
        dots: dict[str, Any] = {"markersize": 6 * weight, "alpha": weight**2, "mew": 0}
        ax.plot(across, np.ravel(y)[order], "k.", label="observed", **dots)
    ax.set(xlabel="rows, by predicted median" if x is None else _name_of(x, "x"), ylabel=y_name)
    ax.legend()
    return ax


def _name_of(column: Any, otherwise: str) -> str:
    name = getattr(column, "name", None)
    return plain(name) if isinstance(name, str) and name else otherwise


def _read_places(x: Any, rows: int) -> np.ndarray:
    """In their own dtype, since JAX never sees them and float32 would merge timestamps."""
    places = np.asarray(x)
    if places.dtype.kind == "m":
        raise TypeError('x holds durations. Divide it by a unit, such as np.timedelta64(1, "D").')
    is_dated = places.dtype.kind == "M" or all(isinstance(p, datetime.date) for p in places.flat)
    if not is_dated:  # matplotlib draws dates itself.
        places = np.asarray(checked_finite(as_array(x, "x"), "x", x))
    if places.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"x has shape {places.shape}, but must have one number for each of the {rows} rows. "
            "Pass one column, such as x[:, 0], or leave x out to sort the rows by their median."
        )
    return places.ravel()
