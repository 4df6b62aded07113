"""What the two estimators share: reading their data, training, and being saved."""

import numbers
from collections.abc import Callable, Iterable
from typing import Any

import equinox as eqx
import jax
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from vernal.core.counts import positive_count
from vernal.data import frames
from vernal.data.arrays import as_array, refuse_unloaded
from vernal.data.schema import Encoded, Schema, TableLike
from vernal.data.weights import read_weights
from vernal.distributions import Distribution
from vernal.ensemble.batching import predict
from vernal.ensemble.members import Ensemble
from vernal.estimators.optimizer import SelfRegularizing, rewound
from vernal.estimators.recipe import Recipe, has_more_to_learn
from vernal.estimators.saving import SavedEstimator
from vernal.train.fit import fit
from vernal.train.run import Run

RandomState = int | np.integer | np.random.RandomState | None
Columns = Iterable[str | int] | None


class EnsembleEstimator(BaseEstimator):
    members: int
    width: int
    depth: int
    steps: int | None
    categorical: Columns
    random_state: RandomState
    progress: bool

    model_: Ensemble
    history_: dict[str, np.ndarray]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @property
    def schema_(self) -> Schema:
        """The `data.Schema` that says how each column is encoded."""
        return self.model_.members.schema

    @property
    def n_features_in_(self) -> int:
        """The number of columns in training."""
        return len(self.schema_.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns in training, if they were all text."""
        if not all(isinstance(name, str) for name in self.schema_.columns):
            raise AttributeError("The columns in training had no names.")
        return np.array(self.schema_.columns, object)

    def predict_distribution(self, X: TableLike) -> Distribution:
        """Predict the mixture of the members' distributions, with a batch axis of rows."""
        check_is_fitted(self)
        table = X if isinstance(X, Encoded) else _checked_table(X, self)
        if isinstance(table, np.ndarray) and table.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Give all columns, in their order."
            )
        return predict(self.model_, self.schema_._encode(table, "X"))

    def _read(
        self, X: Any, y: Any, sample_weight: Any, exposure: Any = None
    ) -> tuple[Schema, Encoded, np.ndarray | slice, Any]:
        """The schema, the rows that count, their places in `X`, and their weights."""
        table, kept, weights = _checked_table(X, self), slice(None), None
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if (count := len(y) if hasattr(y, "__len__") else len(np.asarray(y))) != len(table):
            raise ValueError(f"X has {len(table)} rows but y has {count}. Give a target for each.")
        if sample_weight is not None:
            weights = _read_sample_weight(sample_weight, count)
            if not weights.all():
                kept = np.flatnonzero(weights)
                table, weights = frames.rows_at(table, kept), weights[kept]
        if len(table) < 2:
            raise ValueError("There is 1 sample to learn from. Give at least 2 rows.")
        schema = Schema(table, categorical=self.categorical, exposure=exposure)
        return schema, schema._encode(table, "X"), kept, weights

    def _trained(
        self, make: Callable[..., Any], data: tuple[Any, ...], objective: Any, recipe: Recipe
    ) -> Run[Ensemble]:
        """`make(key=, width=, depth=, noise=)` makes one member."""
        if self.steps is not None:
            recipe = recipe._replace(steps=positive_count(self.steps, "steps"), more_steps=0)
        seed = check_random_state(self.random_state).randint(2**31, dtype=np.int64)
        init_key, key = jax.random.split(jax.random.key(seed))
        ensemble = Ensemble(
            lambda key: make(key=key, width=self.width, depth=self.depth, noise=recipe.noise),
            positive_count(self.members, "members"),
            key=init_key,
        )

        def train(start: Any, steps: int) -> Run[Ensemble]:
            return fit(
                start,
                data if data[2] is not None else data[:2],
                key=key,
                optimizer=SelfRegularizing(*np.array([steps, len(data[0]), recipe.gap], "f")),
                objective=objective,
                steps=steps,
                batch_size=recipe.batch_size,
                validation=recipe.validation,
                progress=self.progress,
            )

        run = train(ensemble, recipe.steps)
        if not (recipe.more_steps and has_more_to_learn(run)):
            return run
        more = train(rewound(run.train_state), recipe.more_steps)
        return min(run, more, key=lambda own: own.history["validation_loss"].min(0).mean())

    def _keep(self, model: Ensemble, schema: Schema, run: Run[Ensemble]) -> None:
        """The model was trained with a blank schema, so that a refit or a fold compiles nothing."""
        members = model.members.replace(encoder=model.members.encoder.replace(schema=schema))
        model = model.replace(members=members)
        self.model_, self.history_ = eqx.nn.inference_mode(model), run.history

    def _scored_targets(self, y: Any) -> Any:
        """The targets as the predicted distribution has them."""
        raise NotImplementedError

    def _as_saved(self) -> SavedEstimator:
        params = self.get_params(deep=False)
        if not isinstance(self.random_state, numbers.Integral):
            params["random_state"] = None
        if not isinstance(self.categorical, str | int | None):
            params["categorical"] = np.array([*self.categorical], object).tolist()
        fitted = {name: value for name, value in vars(self).items() if name not in params}
        return SavedEstimator(type(self), params, fitted)


def _checked_table(X: Any, estimator: Any) -> Any:
    refuse_unloaded(X, "X")
    frames.reject_records(X, "X")
    if isinstance(X, Encoded):
        raise TypeError("These rows are encoded. To learn its schema, fit needs the table itself.")
    if frames.is_frame(X):
        return X
    if hasattr(X, "iloc"):
        raise ValueError(
            "X is a series. Reshape your data: frame[[name]] for one column, or frame.iloc[[0]] "
            "for one row."
        )
    if np.ma.is_masked(X):
        X = np.where(X.mask, None, X.data)
    # NumPy would turn the numbers in a list into text, if there is any text beside them.
    given = np.array(X, object) if isinstance(X, list | tuple) else X
    options: dict[str, Any] = {"dtype": None, "ensure_all_finite": False, "input_name": "X"}
    return check_array(given, estimator=estimator, **options)


def _read_sample_weight(given: Any, rows: int) -> np.ndarray:
    weights = as_array(given, "sample_weight")
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    if not weights.any():
        raise ValueError("Every weight in sample_weight is zero. Give some row a positive weight.")
    return read_weights(weights, (rows,), "sample_weight")
