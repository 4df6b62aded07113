"""Ensembles for tables behind scikit-learn's interface, with a recipe that needs no tuning."""

try:
    import sklearn  # noqa: F401
except ImportError as error:
    raise ImportError(
        "vernal.estimators needs scikit-learn. Install it with: pip install 'vernal[estimators]'"
    ) from error

from vernal.estimators.classifier import EnsembleClassifier
from vernal.estimators.regressor import EnsembleRegressor
from vernal.estimators.scorers import crps_scorer, nll_scorer

__all__ = ["EnsembleClassifier", "EnsembleRegressor", "crps_scorer", "nll_scorer"]
