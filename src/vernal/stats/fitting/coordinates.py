"""Unconstrained, dimensionless coordinates in which the support always contains the data.

There is one for each parameter. Those of `scale` and `loc` cover only the values that the data
allow, so a search meets no barrier where an end of the support reaches an extreme of the data.
"""

import math
from typing import Any

import numpy as np

from vernal.constraints import real
from vernal.parameters.declaration import declarations
from vernal.stats.fitting.arguments import Request
from vernal.stats.fitting.form import Form

_IMAGINARY_STEP = 1e-30
_EPS = float(np.finfo(float).eps)
# A share of the data's spread. It stands for one ULP at 0, which would be subnormal.
_LEAST_GAP = 1e-35

# What a parameter may range over: the ends, and for a side without one a centre and a unit.
Range = tuple[Any, Any, Any, Any]


class Coordinates:
    def __init__(self, family: Any, request: Request) -> None:
        self.form: Form = family._form
        self.names, self.fixed, data = request.names, request.fixed, request.data
        self._is_positive = {n: d.constraint is not real for n, d in declarations(family).items()}
        self.centre = self.fixed.get("loc", float(np.median(data)))
        distances = abs(data - self.centre)
        if self.form.is_circular:
            scale = self.fixed["scale"]
            turns = np.exp(1j * data / scale)
            self.centre = self.fixed.get("loc", scale * float(np.angle(turns.mean())))
            distances = scale * abs(np.angle(turns * np.exp(-1j * self.centre / scale)))
        self.unit = float(np.median(distances) or distances.mean() or self.fixed.get("scale", 0))
        if not self.unit:
            raise ValueError(
                f"{request.label}: every value is {data[0]:g}, so the best scale would be 0. Give "
                "data that vary, or fix fscale."
            )
        self.extremes = np.array([data[0], data[-1]])
        self.ulps = np.maximum(np.spacing(abs(self.extremes)), _LEAST_GAP * self.unit)
        self.low, self.high, self._ends = self.form.low, self.form.high, []
        if self.form.has_ends_as_shapes:
            self.low, self.high = map(self.fixed.get, self.names, (self.low, self.high))
            self._ends = self.names[:2]
        self.is_free = np.array([n not in self.fixed and n not in self._ends for n in self.names])
        self._check_support_can_hold_data(request.label)

    def _check_support_can_hold_data(self, label: str) -> None:
        (least, most), (lowest, highest) = self.extremes, self._scales(self.extremes)
        scale = self.fixed.get("scale")
        fits = lowest <= highest and highest > 0 and lowest < math.inf
        if scale is not None:  # The limits are quotients, which may have been rounded either way.
            fits = lowest * (1 - 4 * _EPS) <= scale <= highest * (1 + 4 * _EPS)
        if not fits:
            given = ", ".join(f"{name}={value:g}" for name, value in self.fixed.items())
            raise ValueError(
                f"{label}: the data range from {least:g} to {most:g}, which lies outside the "
                f"support when {given}. Drop the values outside it, or fix fewer parameters."
            )

    def _scales(self, extremes: np.ndarray) -> tuple[float, float]:
        """The least and the greatest scale at which the support can hold the data."""
        if "loc" not in self.fixed:
            return float(np.ptp(extremes)) / (self.high - self.low), math.inf
        lowest, highest = 0.0, math.inf
        below, above = extremes - self.fixed["loc"]
        for end, room in ((self.low, below), (-self.high, -above)):  # scale * end <= room.
            if end > 0:
                highest = min(highest, room / end)
            elif end < 0:
                lowest = max(lowest, room / end)
            elif room < 0:
                lowest = math.inf
        return lowest, highest

    def _range(self, name: str, known: dict[str, Any], extremes: np.ndarray) -> Range:
        if name == "scale":
            lowest, highest = self._scales(extremes)
            return lowest, highest if highest < math.inf else None, 0.0, self.unit
        if name == "loc":
            lowest, highest = (
                extreme - known["scale"] * end if math.isfinite(end) else None
                for extreme, end in ((extremes[1], self.high), (extremes[0], self.low))
            )
            return lowest, highest, self.centre, self.unit
        if name == self.form.peak:  # Its coordinate is its place among the data.
            return (
                None,
                None,
                (self.centre - known["loc"]) / known["scale"],
                self.unit / known["scale"],
            )
        return 0.0 if self._is_positive[name] else None, None, 0.0, 1.0

    def parameters(self, point: np.ndarray, margins: Any = (0, 0)) -> np.ndarray:
        """The parameters at a point. The support contains the data, with these margins."""
        extremes, known = self.extremes + np.multiply([-1, 1], margins), {}
        for name, coordinate in reversed(list(zip(self.names, point, strict=True))):
            if name in self.fixed:
                known[name] = self.fixed[name] + 0 * coordinate
            elif name in self._ends:  # The tightest are the likeliest.
                side = self._ends.index(name)
                end = (extremes[side] - known["loc"]) / known["scale"]
                known[name] = end * (1 + 4 * _EPS * np.sign(end.real) * (2 * side - 1))
            else:
                known[name] = value = _within(coordinate, *self._range(name, known, extremes))
                if name == self.form.peak != "loc":
                    inner = np.clip(value.real, self.low, self.high)
                    known[name] = np.where(value.real == inner, value, inner)
        return np.array([known[name] for name in self.names])

    def with_jacobian(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By the complex step of Squire and Trapp (1998), which is exact and compiles nothing.

        The least value stays one ULP clear of the support's end, where there may be a pole.
        """
        margins = (self.ulps[0] * ("loc" not in self.fixed), 0)
        found = self.parameters(point[:, None] + 1j * _IMAGINARY_STEP * np.eye(len(point)), margins)
        return np.real(found)[:, 0], np.imag(found) / _IMAGINARY_STEP

    def moved_to(self, point: np.ndarray, values: dict[str, float]) -> np.ndarray:
        """`point`, changed to give those of these values that are free and within their ranges."""
        point = point.copy()
        for index, name in reversed(list(enumerate(self.names))):
            if name in values and self.is_free[index]:
                known = dict(zip(self.names, self.parameters(point), strict=True))
                coordinate = _inverse(values[name], *self._range(name, known, self.extremes))
                point[index] = coordinate if np.isfinite(coordinate) else point[index]
        return point

    def towards_ends(self) -> list[tuple[int, int]]:
        """Each coordinate and direction that leads an end of the support onto the data."""
        count, (lowest, highest) = len(self.names), self._scales(self.extremes)
        has_low, has_high = math.isfinite(self.low), math.isfinite(self.high)
        ways = {
            (count - 1, -1): lowest > 0 or highest < math.inf,
            (count - 1, 1): lowest > 0 and highest < math.inf,
            (count - 2, -1): has_low or has_high,
            (count - 2, 1): has_low and has_high,
        }
        return [way for way, exists in ways.items() if exists and self.is_free[way[0]]]


def _within(coordinate: Any, low: Any, high: Any, centre: Any, unit: Any) -> Any:
    if low is None:
        return centre + unit * coordinate if high is None else high - unit * np.exp(coordinate)
    if high is None:
        return low + unit * np.exp(coordinate)
    # From the nearer end, which the result then reaches exactly.
    is_high = coordinate.real < 0
    odds = np.exp(np.where(is_high, coordinate, -coordinate))
    gap = (high - low) * odds / (1 + odds)
    return np.where(is_high, high - gap, low + gap)


def _inverse(value: float, low: Any, high: Any, centre: Any, unit: Any) -> float:
    if low is None:
        return (value - centre) / unit if high is None else np.log((high - value) / unit)
    return np.log((value - low) / unit if high is None else (high - value) / (value - low))
