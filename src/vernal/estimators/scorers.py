"""Scores of whole distributions, for `scoring=` in scikit-learn's searches."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from vernal import metrics
from vernal.core.annotations import Numeric
from vernal.data.between import Between
from vernal.data.schema import TableLike
from vernal.estimators.base import EnsembleEstimator


def crps_scorer(
    estimator: BaseEstimator, X: TableLike, y: Numeric, sample_weight: Numeric | None = None
) -> float:
    """A scikit-learn scorer: the negative mean CRPS, so that greater is better.

    Args:
        estimator: A fitted `EnsembleRegressor`, or a pipeline or search that ends in one.
        X: The table.
        y: Its targets.
        sample_weight: A weight for each row.
    """
    return -float(metrics.crps(*_scored(estimator, X, y), weights=sample_weight))


def nll_scorer(
    estimator: BaseEstimator,
    X: TableLike,
    y: Numeric | Between,
    sample_weight: Numeric | None = None,
) -> float:
    """A scikit-learn scorer: the mean log-likelihood (the negative NLL), so that greater is better.

    Args:
        estimator: A fitted `EnsembleRegressor` or `EnsembleClassifier`, or a pipeline or search
            that ends in one.
        X: The table.
        y: Its targets, which may be censored, or its labels.
        sample_weight: A weight for each row.
    """
    return -float(metrics.nll(*_scored(estimator, X, y), weights=sample_weight))


def _scored(estimator: Any, X: Any, y: Any) -> tuple[Any, Any]:
    if isinstance(estimator, EnsembleEstimator):
        return estimator.predict_distribution(X), estimator._scored_targets(y)
    if isinstance(estimator, Pipeline):
        return _scored(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X, y)
    if hasattr(estimator, "best_estimator_"):
        return _scored(estimator.best_estimator_, X, y)
    raise TypeError(
        f"This scorer needs a predicted distribution, which a {type(estimator).__name__} does not "
        "give. Pass an EnsembleRegressor or EnsembleClassifier, or a Pipeline that ends in one."
    )
