"""Split-conformal intervals."""

import fractions
import math
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal.core.annotations import Numeric, Scalar
from vernal.core.module import Module, field, frozen_field
from vernal.core.trees import is_traced
from vernal.distributions import Distribution
from vernal.metrics.inputs import by_name, read_mass, read_pair, read_prediction
from vernal.metrics.labels import class_count
from vernal.metrics.reductions import reduction

_ULPS = 4  # A target tied with the margin must not round to the outside of its interval.
_LARGEST_DENOMINATOR, _FLOAT32_ROUNDING = 10**6, 6e-8


class Conformal(Module):
    """What `fit_conformal` returns: a correction to a model's central intervals.

    Attributes:
        margin: How far each end moves outwards, as a multiple of the width of the model's own
            interval. It is negative if the model's intervals were too wide. A vector target has a
            margin for each coordinate.
        mass: The coverage that is guaranteed.
    """

    margin: Float[Array, "..."] = frozen_field(converter=jnp.asarray)
    mass: float = field(static=True)

    def interval(self, pred: Distribution) -> tuple[Float[Array, "..."], Float[Array, "..."]]:
        """Return the corrected interval for each row of a new prediction by the same model."""
        pred = _read_numbers(pred, "Conformal.interval")
        shape, own = pred.batch_shape + pred.event_shape, self.margin.shape
        if own and shape[-len(own) :] != own:
            raise ValueError(
                f"This Conformal was fitted to targets of shape {own}, but the prediction is of "
                f"shape {shape}. Pass a prediction by the same model."
            )
        return _widened(*pred.interval(self.mass), self.margin)


def fit_conformal(pred: Distribution, y: Numeric, mass: Scalar = 0.9) -> Conformal:
    """Fit split-conformal intervals, which cover a new target with probability at least `mass`.

    The guarantee holds for any model. `pred` and `y` must come from rows that played no part in
    training or choosing the model, and that are exchangeable with the new ones. A row's conformity
    score is how far `y` lies outside `pred.interval(mass)`, divided by the width of that interval.
    The margin is the score of rank ceil((rows + 1) * mass), so 90% takes at least 9 rows. The
    coverage is marginal: it holds on average over rows, and for each coordinate separately.

    Args:
        pred: The predicted distribution, with a batch axis of rows.
        y: The observed targets, one for each row.
        mass: The probability of the central interval.

    >>> pred = dist.Uniform(-2.0, 2.0)  # Its central half is from -1 to 1.
    >>> conformal = metrics.fit_conformal(pred, [0.0, 3.0, -5.0], 0.5)
    >>> [round(float(end), 4) for end in conformal.interval(pred)]
    [-3.0, 3.0]
    """
    pred, y = read_pair(_read_numbers(pred, "fit_conformal"), by_name(pred, y), "fit_conformal")
    if is_traced(mass):
        raise TypeError("mass decides a rank, so it cannot be traced. Pass a Python number.")
    mass = float(read_mass(mass))
    y = y[None] if y.shape == pred.event_shape else y
    share = _as_meant(mass)
    rank = math.ceil((len(y) + 1) * share)
    if rank > len(y):
        raise ValueError(
            f"A {100 * mass:g}% conformal interval needs at least {math.ceil(share / (1 - share))} "
            f"calibration rows, but there are {len(y)}: only an infinite interval would be sure to "
            f"cover so often. Give more rows, or a mass of at most {len(y)}/{len(y) + 1}."
        )
    return Conformal(_margin(*pred.interval(mass), y, rank), mass)


def _as_meant(mass: float) -> fractions.Fraction:
    """In floats, 6 * (5 / 6) and 10 * (1 - 0.7) need not be whole, and a rank would be one off."""
    written = fractions.Fraction(str(mass))
    simple = written.limit_denominator(_LARGEST_DENOMINATOR)
    return simple if 0 < simple < 1 and abs(simple - written) <= _FLOAT32_ROUNDING else written


def _unit(xp: Any, low: Any, high: Any) -> Any:
    """An interval within a point mass has no width to measure by."""
    return xp.where(high > low, high - low, 1)


@reduction
def _margin(xp: Any, low: Any, high: Any, y: Any, rank: int) -> Any:
    scores = xp.maximum(low - y, y - high) / _unit(xp, low, high)
    # Sorting would put NaN last, and hide it.
    return xp.where(xp.isnan(scores).any(0), xp.nan, xp.sort(scores, axis=0)[rank - 1])


@reduction
def _widened(xp: Any, low: Any, high: Any, margin: Any) -> tuple[Any, Any]:
    shift = margin * _unit(xp, low, high)
    shift += _ULPS * xp.finfo(margin.dtype).eps * abs(shift)
    shift = xp.maximum(shift, (low - high) / 2)
    return low - shift, high + shift


def _read_numbers(pred: Any, caller: str) -> Distribution:
    pred = read_prediction(pred, caller)
    if class_count(pred):
        raise TypeError(
            f"{caller} makes intervals, which class labels do not have. To recalibrate a "
            "classifier, use fit_temperature."
        )
    return pred
