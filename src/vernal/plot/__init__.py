"""Pictures of a run and of its predictions. matplotlib is imported by the first call."""

from vernal.plot.history import training_curves
from vernal.plot.intervals import bands
from vernal.plot.reliability import calibration

__all__ = ["bands", "calibration", "training_curves"]


def __dir__() -> list[str]:
    return __all__
