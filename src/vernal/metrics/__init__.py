"""Scores of a prediction against targets, the sources of its uncertainty, and recalibration."""

from vernal.metrics.calibration import calibration_error, pit
from vernal.metrics.conformal import Conformal, fit_conformal
from vernal.metrics.energy import energy_score
from vernal.metrics.quantiles import interval_score, pinball_loss
from vernal.metrics.ranked import crps
from vernal.metrics.scores import accuracy, brier, coverage, interval_width, nll, rmse
from vernal.metrics.summary import evaluate
from vernal.metrics.temperature import apply_temperature, fit_temperature
from vernal.metrics.uncertainty import decompose_entropy, decompose_variance

__all__ = [
    "Conformal",
    "accuracy",
    "apply_temperature",
    "brier",
    "calibration_error",
    "coverage",
    "crps",
    "decompose_entropy",
    "decompose_variance",
    "energy_score",
    "evaluate",
    "fit_conformal",
    "fit_temperature",
    "interval_score",
    "interval_width",
    "nll",
    "pinball_loss",
    "pit",
    "rmse",
]


def __dir__() -> list[str]:
    return __all__
