"""The rational-quadratic spline."""

import math
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal import constraints
from vernal.bijectors.elementwise import Increasing
from vernal.bijectors.hooks import WithLogDet
from vernal.constraints import Constraint, domains
from vernal.core.annotations import Count, Numeric, Scalar
from vernal.core.counts import count_from
from vernal.core.module import field
from vernal.core.trees import is_traced
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import spline
from vernal.special.elementary import Floats

Boundary = Literal["linear", "bounded", "circular"]

USUAL_BINS, USUAL_REACH = 8, 4.0
_SLOPES_BEYOND_BINS = {"linear": -1, "bounded": 1, "circular": 0}


class RationalQuadraticSpline(Increasing):
    """A smooth increasing map of [low, high] onto itself, with an exact inverse.

    In each bin the map is a ratio of two quadratics, as in the neural spline flows of Durkan et al.
    (2019). Parameters that are omitted are all 1, so the default is the identity.

    Args:
        widths: The relative sizes of the K bins in x, all above 0.
        heights: The relative sizes of the K bins in y, all above 0.
        slopes: The derivatives at the knots, all above 0. Their number depends on `boundary`.
        bins: The number of bins K, if no parameter determines it. The default is 8.
        low: The start of the first bin, in both x and y. It is a scalar, and is never learned.
        high: The end of the last bin, which is also a fixed scalar.
        boundary: With "linear", the map continues as y = x outside the interval, and takes the K -
            1 slopes at the inner knots. With "bounded", the interval is its whole domain, and it
            takes K + 1 slopes. "circular" is for angles: the map is bounded, and takes K slopes, of
            which the first is used at both ends.

    >>> spline = bijectors.RationalQuadraticSpline([1, 1], [3, 1], low=0, high=2)
    >>> print(spline.forward([1.0, 5.0]))
    [1.5 5. ]
    """

    widths: Parameter[Float[Array, "*#batch bins"]] = parameter(
        domains.positive_vector, predicted=domains.bin_sizes
    )
    heights: Parameter[Float[Array, "*#batch bins"]] = parameter(
        domains.positive_vector, predicted=domains.bin_sizes
    )
    slopes: Parameter[Float[Array, "*#batch knots"]] = parameter(
        domains.positive_vector, predicted=domains.knot_slopes
    )
    low: float = field(static=True, default=-USUAL_REACH)
    high: float = field(static=True, default=USUAL_REACH)
    boundary: Boundary = field(static=True, default="linear")
    _scores_bounds = True

    def __init__(
        self,
        widths: Numeric | None = None,
        heights: Numeric | None = None,
        slopes: Numeric | None = None,
        *,
        bins: Count | None = None,
        low: Scalar = -USUAL_REACH,
        high: Scalar = USUAL_REACH,
        boundary: Boundary = "linear",
    ) -> None:
        self.low, self.high, self.boundary = *_checked_interval(low, high), boundary
        extra = _extra_slopes(boundary)
        self.widths, self.heights, self.slopes = with_ones(widths, heights, slopes, bins, extra)

    def _check_sizes(self) -> None:
        _checked_interval(self.low, self.high)
        check_counts(self, _extra_slopes(self.boundary))

    @property
    def domain(self) -> Constraint:
        is_linear = self.boundary == "linear"
        return constraints.real if is_linear else constraints.interval(self.low, self.high)

    codomain = domain

    @property
    def _is_periodic(self) -> bool:
        return self.boundary == "circular"

    def _knots(self) -> Floats:
        return spline.edges(self.widths, self.low, self.high)

    def _forward_and_log_det(self, x: Floats) -> WithLogDet:
        return self._through(spline.forward, x)

    def _inverse_and_log_det(self, y: Floats) -> WithLogDet:
        return self._through(spline.inverse, y)

    def _pull_back(self, y: Floats) -> WithLogDet:
        return self._inverse_and_log_det(y)  # It is exact on a bound.

    def _through(self, formula: Any, point: Floats) -> WithLogDet:
        bins = spline.Bins(self.widths, self.heights, self.slopes, self.low, self.high)
        is_outside = (point < self.low) | (point > self.high)
        value, log_det = formula(bins, jnp.where(is_outside, self.low, point))
        return jnp.where(is_outside, point, value), jnp.where(is_outside, 0, log_det)


def with_ones(widths: Any, heights: Any, slopes: Any, bins: Any, extra: int) -> list[Any]:
    """The three parameters, with ones in place of None. K bins have K + `extra` slopes."""
    given = (widths, 0), (heights, 0), (slopes, extra)
    counts = [np.shape(values)[-1] - more for values, more in given if np.ndim(values)]
    count = count_from(2, [*counts, USUAL_BINS][0] if bins is None else bins, "bins")
    if counts and counts[0] != count:
        raise ValueError(
            f"The parameters of this spline have {counts[0]} bins, but bins={count}. Drop bins=, "
            "or make the two agree."
        )
    return [[1.0] * (count + more) if values is None else values for values, more in given]


def check_counts(owner: Any, extra: int) -> None:
    widths, heights, slopes = (a.shape[-1] for a in (owner.widths, owner.heights, owner.slopes))
    if (heights, slopes) != (widths, widths + extra):
        raise ValueError(
            f"{type(owner).__name__} has {widths} widths, {heights} heights and {slopes} slopes. "
            f"With these widths, give {widths} heights and {widths + extra} slopes."
        )


def _extra_slopes(boundary: Any) -> int:
    if boundary not in _SLOPES_BEYOND_BINS:
        raise ValueError(f"boundary is {boundary!r}. Choose one of {[*_SLOPES_BEYOND_BINS]}.")
    return _SLOPES_BEYOND_BINS[boundary]


def _checked_interval(low: Any, high: Any) -> tuple[float, float]:
    if any(is_traced(end) or np.ndim(end) for end in (low, high)):
        raise TypeError(
            "low and high of a spline must be plain numbers, not arrays or traced values. For an "
            "interval that varies, put the spline in a Chain with an Affine."
        )
    if not -math.inf < low < high < math.inf:
        raise ValueError(
            f"A spline needs finite bounds with low < high, but got low={low} and high={high}."
        )
    return float(low), float(high)
