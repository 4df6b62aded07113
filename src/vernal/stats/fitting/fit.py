"""`fit`: from its arguments to parameters whose support contains the data, or to an error."""

import math
import warnings
from typing import Any

import jax
import numpy as np

from vernal.stats.fitting.arguments import Request
from vernal.stats.fitting.coordinates import Coordinates
from vernal.stats.fitting.likelihood import Loss
from vernal.stats.fitting.search import search

# Of the data's range: the most that a support is widened by, for float32 to find the data in it.
_MOST_MARGIN = 1e-5
_DOUBLINGS = 8


def fit(family: Any, request: Request) -> tuple[float, ...]:
    with np.errstate(all="ignore"), jax.debug_nans(False), jax.debug_infs(False):
        coordinates = Coordinates(family, request)
        with jax.enable_x64(True), jax.transfer_guard("allow"):
            found = search(Loss(family, coordinates, request.data), coordinates, request)
        if found.value == math.inf:
            raise ValueError(
                f"{request.label} found no parameters at which every value has a finite density "
                f"above 0. The data range from {request.data[0]:g} to {request.data[-1]:g}. Drop "
                "those that lie on or outside an end of the support, or fix fewer parameters."
            )
        parameters, is_unbounded = _holding_the_data(family, coordinates, request, found.point)
    if family._form.is_circular and "loc" not in request.fixed:
        parameters[-2] = math.remainder(parameters[-2], 2 * math.pi * parameters[-1])
    shown = ", ".join(f"{n}={v:.6g}" for n, v in zip(request.names, parameters, strict=True))
    if is_unbounded:
        _warn(
            f"{request.label}: the likelihood has no maximum, since the density is infinite at an "
            f"end of the support. The result ({shown}) puts that end next to the data. If you know "
            "where the support ends, fix that parameter, as with floc=0."
        )
    elif not found.has_converged:
        _warn(
            f"{request.label} did not converge, and stopped at {shown}. The likelihood may have no "
            "maximum for these data. Fix a parameter, or try another family."
        )
    return tuple(map(float, parameters))


def _warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=4)


def _holding_the_data(
    family: Any, coordinates: Coordinates, request: Request, point: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The parameters, widened until rounding leaves no value out, and whether one was on a pole."""
    extremes, margins = coordinates.extremes, np.zeros(2)
    *shapes, loc, scale = coordinates.parameters(point)
    ends = np.array(shapes if family._form.has_ends_as_shapes else family._form[:2])
    ulp = np.fmax(coordinates.ulps, np.spacing(abs(scale * ends)))
    is_on = abs((extremes - loc) / scale - ends) * scale <= 2**_DOUBLINGS * ulp
    if not is_on.any():
        return coordinates.parameters(point), False

    def log_densities(parameters: Any, x: np.ndarray, dtype: Any) -> np.ndarray:
        with jax.enable_x64(dtype == np.float64):
            frozen = family(*np.asarray(parameters, dtype))
            return np.asarray(frozen.logpdf(x.astype(dtype)))

    has_pole = is_on & (log_densities([*shapes, 0, 1], ends, np.float64) == math.inf)
    for doubling in range(_DOUBLINGS):
        parameters = coordinates.parameters(point, margins)
        is_held = np.isfinite(log_densities(parameters, extremes, np.float64))
        # Other libraries compare the standard variable with its ends.
        gaps = ((extremes - parameters[-2]) / parameters[-1] - ends) * [1, -1]
        is_held &= family._form.has_ends_as_shapes | (gaps > 0) | (gaps == 0) & ~has_pole
        if is_held.all():
            break
        margins = np.where(is_held, margins, 2**doubling * ulp)
    for doubling in range(_DOUBLINGS if request.is_single else 0):
        parameters = coordinates.parameters(point, margins)
        is_lost = is_on & (log_densities(parameters, extremes, np.float32) == -math.inf)
        ulp = np.spacing(np.float32(np.maximum(abs(extremes), abs(extremes - loc))))
        wider = np.where(is_lost, margins + 2**doubling * ulp / 2, margins)
        if not is_lost.any() or not wider.max() <= _MOST_MARGIN * np.ptp(extremes):
            break
        margins = wider
    return coordinates.parameters(point, margins), bool(has_pole.any())
