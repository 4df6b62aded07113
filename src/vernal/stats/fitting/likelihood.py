"""The likelihood and its gradient, from one compiled program for each family."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.kernels import numeric_kernel
from vernal.special.elementary import Floats, clip
from vernal.stats.fitting.coordinates import Coordinates

# Rows go through in chunks of this size, so a new number of them compiles nothing. A call costs
# about as much as so many rows do.
_CHUNK = 1024
_ULPS = 4
# A smaller scale, in the data's unit, has collapsed onto tied values. Its gradient would underflow.
_LEAST_SCALE = 1e-100


class Loss:
    """The mean negative log-likelihood at a point, in the data's own unit, and its gradient."""

    def __init__(self, family: Any, coordinates: Coordinates, data: np.ndarray) -> None:
        self._family, self._coordinates = family, coordinates
        self.count, self.calls = len(data), 0
        values, counts = np.unique(data, return_counts=True)
        padding = (0, -len(values) % _CHUNK)
        rows = np.stack([np.pad(values, padding, "edge"), np.pad(counts / len(data), padding)])
        self._chunks = jax.device_put(np.split(rows, rows.shape[1] // _CHUNK, axis=1))
        # Rounding must neither put a value beyond an end of the support that moves to hold it, nor
        # set its distance from a pole there.
        ends = np.array([coordinates.low, coordinates.high])
        size = abs(coordinates.extremes).max() / (np.ptp(coordinates.extremes) or math.inf)
        inner = ends * (1 + np.sign(ends) * [1, -1] * _ULPS * np.finfo(float).eps * (1 + size))
        is_movable = coordinates.is_free[-2:].any()
        self._limits = jax.device_put(inner if is_movable else ends)

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        self.calls += 1
        parameters, jacobian = self._coordinates.with_jacobian(point)
        parts = [_part(self._family, parameters, self._limits, chunk) for chunk in self._chunks]
        total = np.sum([np.asarray(part) for part in parts], 0)
        value = total[0] + np.log(parameters[-1] / self._coordinates.unit)
        total[-1] += 1 / parameters[-1]
        # The derivative in a fixed parameter may be infinite.
        gradient = np.where(jacobian == 0, 0, total[1:, None] * jacobian).sum(0)
        is_finite = np.isfinite(value) and np.isfinite(gradient).all()
        is_finite &= parameters[-1] > _LEAST_SCALE * self._coordinates.unit
        return float(value) if is_finite else math.inf, gradient


@numeric_kernel
def _part(family: Any, parameters: Any, limits: Floats, chunk: Floats) -> Floats:
    def loss(parameters: Floats) -> Floats:
        (*shapes, loc, scale), (x, weights) = parameters, chunk
        return -(weights * family(*shapes).logpdf(clip((x - loc) / scale, *limits))).sum()

    value, gradient = jax.value_and_grad(loss)(parameters)
    return jnp.append(value, gradient)
