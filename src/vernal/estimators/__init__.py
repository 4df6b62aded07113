"""Ensembles for tables behind scikit-learn's interface, with a recipe that needs no tuning."""

from vernal.core.extras import require as _require

_require("sklearn", "estimators", "vernal.estimators needs scikit-learn")

from vernal.estimators.classifier import EnsembleClassifier  # noqa: E402
from vernal.estimators.regressor import EnsembleRegressor  # noqa: E402
from vernal.estimators.scorers import crps_scorer, nll_scorer  # noqa: E402

__all__ = ["EnsembleClassifier", "EnsembleRegressor", "crps_scorer", "nll_scorer"]


def __dir__() -> list[str]:
    return __all__
