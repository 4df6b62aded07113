"""`EnsembleClassifier`."""

import functools
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d

from vernal.core.annotations import Numeric, Self
from vernal.data.classes import refuse_missing
from vernal.data.schema import TableLike
from vernal.estimators.base import Columns, EnsembleEstimator, RandomState
from vernal.estimators.recipe import Recipe
from vernal.models.classifier import Classifier
from vernal.objectives import nll


class EnsembleClassifier(ClassifierMixin, EnsembleEstimator):
    """A scikit-learn classifier that is an ensemble of `nn.Classifier`s.

    The table may have text, dates and missing values.

    Args:
        members: The number of networks.
        width: The size of each hidden layer.
        depth: The number of hidden layers.
        steps: The number of training steps. By default it grows with the number of rows.
        categorical: Columns to treat as categorical whatever their dtype, such as numeric codes.
        random_state: An integer makes `fit` repeatable.
        progress: Whether `fit` shows a progress bar.

    Attributes:
        model_: The trained `Ensemble`.
        history_: The losses, as in `Run.history`.

    >>> X, y = [[i, "ab"[i % 2]] for i in range(40)], ["even", "odd"] * 20
    >>> model = vn.estimators.EnsembleClassifier(random_state=0).fit(X, y)
    >>> model.predict([[7, "b"]]).tolist()
    ['odd']
    """

    def __init__(
        self,
        *,
        members: int = 5,
        width: int = 128,
        depth: int = 2,
        steps: int | None = None,
        categorical: Columns = None,
        random_state: RandomState = None,
        progress: bool = False,
    ) -> None:
        self.members, self.width, self.depth, self.steps = members, width, depth, steps
        self.categorical, self.random_state, self.progress = categorical, random_state, progress

    def fit(self, X: TableLike, y: Numeric, sample_weight: Numeric | None = None) -> Self:
        """Train the ensemble, and return the estimator.

        Args:
            X: The training table: a data frame, an array or a list of rows.
            y: A label of any type for each row.
            sample_weight: A weight for each row. A row of weight 0 is left out.
        """
        schema, rows, kept, weights = self._read(X, y, sample_weight)
        refuse_missing(given := column_or_1d(_labels(y), warn=True), "y", kept)
        labels = given[kept]
        if labels.dtype == object and len({isinstance(label, str) for label in labels}) > 1:
            raise TypeError("y has both numbers and text. Convert its labels to one of the two.")
        if labels.dtype == object and not isinstance(labels[0], str):
            labels = np.array(labels.tolist())
        if labels.dtype.kind in "fc":
            assert_all_finite(labels, input_name="y")
            check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y has the one class {classes.tolist()}. Give at least 2.")
        blank, rows = schema._blank(rows)
        make = functools.partial(Classifier, rows, len(classes), schema=blank)
        recipe = Recipe.for_rows(len(rows), has_labels=True)
        run = self._trained(make, (rows, codes.astype(np.int32), weights), nll, recipe)
        self._keep(run.model, schema, run)
        # As a list, since an array can be saved only if it holds numbers.
        self._classes_ = classes.tolist(), classes.dtype == object
        return self

    @property
    def classes_(self) -> Shaped[np.ndarray, " classes"]:
        """The labels, sorted. Probabilities and distributions are in this order."""
        labels, are_objects = self._classes_
        return np.array(labels, object if are_objects else None)

    def predict_log_proba(self, X: TableLike) -> Float[np.ndarray, "rows classes"]:
        """Predict each row's log-probability of each class, in the order of `classes_`."""
        mixture: Any = self.predict_distribution(X)
        logits = np.asarray(mixture.components.logits, np.float64)
        each = logits - np.logaddexp.reduce(logits, -1, keepdims=True)
        return np.logaddexp.reduce(each, 1) - np.log(each.shape[1])

    def predict_proba(self, X: TableLike) -> Float[np.ndarray, "rows classes"]:
        """Predict each row's probability of each class, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: TableLike) -> Shaped[np.ndarray, " rows"]:
        """Predict the most probable label of each row."""
        best = self.predict_log_proba(X).argmax(1)
        return self.classes_[best]

    def _scored_targets(self, y: Any) -> np.ndarray:
        places = {label: place for place, label in enumerate(self.classes_.tolist())}
        labels = column_or_1d(_labels(y)).tolist()
        if unknown := [label for label in labels if label not in places]:
            raise ValueError(f"y holds {unknown[0]!r}, but the classes are {list(places)}.")
        return np.array([places[label] for label in labels])


def _labels(y: Any) -> np.ndarray:
    """NumPy would turn a NaN in a list of text into the label "nan"."""
    array = np.asarray(y)
    return (
        np.array(y, object) if isinstance(y, list | tuple) and "nan" in array.astype(str) else array
    )
