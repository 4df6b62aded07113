"""`EnsembleRegressor`."""

import warnings
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from vernal.core.annotations import Numeric, Scalar, Self
from vernal.core.counts import positive_count
from vernal.data import columns
from vernal.data.arrays import as_array
from vernal.data.between import Between
from vernal.data.schema import TableLike
from vernal.data.targets import read_targets
from vernal.distributions import Distribution, Normal
from vernal.estimators.base import Columns, EnsembleEstimator, RandomState
from vernal.estimators.calibration import calibrated
from vernal.estimators.recipe import Recipe, RobustNLL
from vernal.metrics.inputs import read_mass
from vernal.models.regressor import Regressor
from vernal.nn.head import Head

_COMPONENTS = 5
_MOST_ZEROS = 0.9
_FURTHEST_START = 1.5  # Components start apart, in standard units, or they would stay together.


class EnsembleRegressor(RegressorMixin, EnsembleEstimator):
    """A scikit-learn regressor that predicts distributions with an ensemble of `nn.Regressor`s.

    The table may have text, dates and missing values.

    Args:
        family: The distribution class or template to predict, as for `nn.Regressor`. By default a
            mixture of normals, which can be skewed or multimodal, and whose scale is calibrated on
            held-out rows.
        components: The number of components in each member's mixture. The default is 5, or no
            mixture if `family` is given.
        exposure: A column of `X`, such as the years that a policy ran, which multiplies the mean.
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

    >>> X, y = [[i % 7, "ab"[i % 2]] for i in range(200)], [0.0, 10.0] * 100
    >>> model = vn.estimators.EnsembleRegressor(random_state=0).fit(X, y)
    >>> model.predict([[3, "b"]]).round().tolist()
    [10.0]
    """

    def __init__(
        self,
        *,
        family: type[Distribution] | Distribution | None = None,
        components: int | None = None,
        exposure: str | int | None = None,
        members: int = 5,
        width: int = 128,
        depth: int = 2,
        steps: int | None = None,
        categorical: Columns = None,
        random_state: RandomState = None,
        progress: bool = False,
    ) -> None:
        self.family, self.components, self.exposure = family, components, exposure
        self.members, self.width, self.depth, self.steps = members, width, depth, steps
        self.categorical, self.random_state, self.progress = categorical, random_state, progress

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: TableLike, y: Numeric | Between, sample_weight: Numeric | None = None) -> Self:
        """Train the ensemble, and return the estimator.

        Args:
            X: The training table: a data frame, an array or a list of rows.
            y: A number or a vector for each row, or a `data.Between` for censored targets.
            sample_weight: A weight for each row. A row of weight 0 is left out.
        """
        schema, rows, kept, weights = self._read(X, y, sample_weight, self.exposure)
        (blank, rows), targets = schema._blank(rows), _read_targets(y, kept)
        components = self.components
        if self.family is None:
            components = _COMPONENTS if components is None else components
            _warn_of_zeros(targets)

        def make(**options: Any) -> Regressor:
            family = Normal if self.family is None else self.family
            network = Regressor(
                rows, targets, schema=blank, family=family, components=components, **options
            )
            network = network.replace(_target_columns=columns.targets_of(y))
            return _with_components_apart(network) if self.family is None else network

        if self.exposure is not None and not _sums_events(self.family):
            # A rate's precision grows with exposure. So weighted, predictions sum to the targets.
            exposures = blank._own_arrays(rows)["exposure"][:, 0]
            weights = exposures if weights is None else exposures * weights
        recipe = Recipe.for_rows(len(rows), has_labels=False)
        run = self._trained(make, (rows, targets, weights), RobustNLL(), recipe)
        model = run.model
        if self.family is None and not isinstance(targets, Between):
            model = calibrated(run, rows, targets, weights, recipe.validation)
        self._keep(model, schema, run)
        return self

    def predict(self, X: TableLike) -> Float[np.ndarray, "rows ..."]:
        """Predict the mean of each row's distribution."""
        return np.array(self.predict_distribution(X).mean(), np.float64)

    def predict_interval(
        self, X: TableLike, mass: Scalar = 0.9
    ) -> tuple[Float[np.ndarray, "rows ..."], Float[np.ndarray, "rows ..."]]:
        """Predict the lower and upper ends of each row's central interval of probability `mass`."""
        low, high = self.predict_distribution(X).interval(read_mass(mass))
        return np.array(low, np.float64), np.array(high, np.float64)

    def predict_quantiles(self, X: TableLike, q: Numeric) -> Float[np.ndarray, "rows ..."]:
        """Predict each row's quantile at the level `q`. Several levels give a last axis."""
        levels = np.asarray(as_array(q, "q"), np.float64)
        if levels.ndim > 1 or not levels.size or not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"q must be a level from 0 to 1, or a list of those, not {q!r}.")
        each = self.predict_distribution(X)._coordinates()
        quantiles = np.stack([each.icdf(level) for level in levels.ravel().tolist()], -1)
        return quantiles.reshape(each.batch_shape + levels.shape).astype(np.float64)

    def score(
        self, X: TableLike, y: Numeric | Between, sample_weight: Numeric | None = None
    ) -> float:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Return the R² of the predicted mean.

        To evaluate the whole distribution, use `crps_scorer` or `nll_scorer`.
        """
        if isinstance(y, Between):
            raise TypeError("Censored targets have no R². Score them with nll_scorer.")
        return float(super().score(X, self._scored_targets(y), sample_weight))

    def _scored_targets(self, y: Any) -> Any:
        return _flat(columns.in_order(y, columns.expected_targets(self.model_), "y"))


def _flat(y: Any) -> Any:
    """One column is one target, and no vector."""
    if isinstance(y, Between):
        return y[:, 0] if y.shape[1:] == (1,) else y
    array = as_array(y, "y")
    return array[:, 0] if array.shape[1:] == (1,) else y


def _read_targets(y: Any, kept: Any) -> Any:
    """The targets of the kept rows, in their own dtype. An error gives the original row number."""
    given: Any = y if isinstance(y, Between) else np.asarray(as_array(y, "y"))
    if np.iscomplexobj(jax.tree.leaves(given)[0]):
        raise ValueError(
            "Complex data not supported: give the real and imaginary parts of y as columns."
        )
    counts = np.zeros(len(given))
    counts[kept] = 1
    read_targets(y if hasattr(y, "shape") else given, "y", counts)
    return _flat(given[kept])


def _sums_events(family: Any) -> bool:
    if family is None:
        return False
    example = eqx.filter_eval_shape(lambda: Head(family, 1, key=jax.random.key(0))(np.zeros(1)))
    return example._sums_events


def _warn_of_zeros(y: Any) -> None:
    """A normal can collapse onto the zeros, and that gain in likelihood swamps the other rows."""
    if not isinstance(y, Between) and _MOST_ZEROS < (share := np.max((y == 0).mean(0))) < 1:
        warnings.warn(
            f"{share:.0%} of the targets are 0, so the default mixture of normals may predict too "
            "small a mean. Pass family=dist.Poisson for counts, or for amounts dist.Tweedie or "
            "family=dist.ZeroInflated(dist.Gamma(1.0, 1.0), gate=0.5).",
            stacklevel=3,
        )


def _with_components_apart(network: Regressor) -> Regressor:
    count = positive_count(network.head.components, "components")
    starts = np.linspace(-_FURTHEST_START, _FURTHEST_START, count) if count > 1 else np.zeros(1)
    offsets = starts.reshape(-1, *[1] * network.y_scale.ndim)
    return network.replace(head=network.head._with_offset("loc", offsets))
