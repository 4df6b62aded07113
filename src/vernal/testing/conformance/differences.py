"""Testing a claimed derivative by finite differences over a ladder of steps."""

import numpy as np

from vernal.testing.conformance.findings import Numbers
from vernal.testing.conformance.members import SLOTS, Parameter

# No one step suits every scale, so the slots hold a ladder of them, each taken both ways.
SIZES = 4.0 ** -np.arange(1.5, 1.5 + SLOTS // 2)
STEPS = np.outer(SIZES, [1, -1]).ravel()
# The relative error of a value. Float64 gets the same, as formulas may be approximations.
_NOISE = 8 * float(np.finfo(np.float32).eps)

NOT_FINITE = "An untaken branch of jnp.where may be NaN or infinite. Give it safe inputs too."

# A parameter, and its value after each step.
Ladder = tuple[Parameter, Numbers]


def disagreement(
    changes: Numbers, predicted: Numbers, size: float, sensitivity: float
) -> tuple[float, float] | None:
    """The derivatives by autodiff and by differences, if the latter settle on another value."""
    found, claimed = _windows(changes), _windows(predicted)
    noise = 3 * _NOISE * sensitivity / SIZES[1:]
    magnitude = abs(found).mean(1)
    # Differences across a jump, or too long for a linear approximation, grow as the steps shrink.
    is_refuted = np.ptp(found, axis=1) <= magnitude / 3 + noise
    if np.isfinite(claimed).all():
        residuals, magnitude = found - claimed, np.maximum(magnitude, abs(claimed).mean(1))
        allowed = 3 * np.ptp(residuals, axis=1) + noise + magnitude / 100
        is_refuted &= abs(residuals.mean(1)) > allowed
    # Compare at the finest steps whose effect is well clear of rounding.
    k = np.flatnonzero(_NOISE * size / SIZES[1:] < magnitude / 100).max(initial=1)
    if not is_refuted[k - 1 : k + 1].all():
        return None
    return float(claimed[k].mean()), float(found[k].mean())


def _windows(changes: Numbers) -> Numbers:
    """Both one-sided derivatives at two steps in a row. Kinks and curvature spread them out."""
    derivatives = (changes / STEPS).reshape(-1, 2)
    return np.hstack([derivatives[:-1], derivatives[1:]])
