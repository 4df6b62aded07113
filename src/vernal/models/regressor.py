"""The ready-made network for numbers."""

from collections.abc import Iterable
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from vernal.core.annotations import Count, KeyLike, Numeric
from vernal.core.kernels import standard_promotion
from vernal.core.module import field, frozen_field
from vernal.core.renames import CORRECTED, NOT_COMPARED
from vernal.data.arrays import as_array, count_rows, warn_of_lost_digits
from vernal.data.between import Between
from vernal.data.columns import targets_of
from vernal.data.frames import Labels
from vernal.data.inputs import Unrounded
from vernal.data.schema import Schema, TableLike
from vernal.data.targets import read_targets, typical_values
from vernal.data.weights import aligned, read_weights
from vernal.distributions import Categorical, Distribution, StudentT
from vernal.distributions.compound.joint_base import has_tree_values
from vernal.models.tabular import Tabular, as_floats, read_table
from vernal.models.units import in_units, units_of
from vernal.nn.head import check_family
from vernal.parameters.declaration import declarations


class Regressor(Tabular):
    """A network that predicts a distribution of `y`, in the units of `y`.

    Args:
        x: The training inputs, from which the standardisation is learned: an array, or a data frame
            of pandas, polars or pyarrow. It may have text, dates and missing values.
        y: The training targets: shape (N,) for scalars, or (N, D) for vectors. For a
            `data.Between`, the standardisation uses the midpoint of each interval, or its finite
            end.
        key: The random key for the initial weights.
        family: The distribution class to predict, or a template as for `Head`. Targets are
            standardised for a location-scale family, and scaled for one of positive values or
            counts, such as `Gamma` or `Poisson`. A template's starting values are in those
            standardised units, and its bounds of censoring or truncation in the units of `y`. A
            family with other bounds, such as `Beta` or `Pareto`, predicts `y` without any
            rescaling.
        width: The size of each hidden layer.
        depth: The number of hidden layers.
        bins: The number of quantile bins in each column's piecewise-linear encoding, which helps
            with sharp changes. The default is up to 32. With 0, predictions are smooth in `x`.
        components: If given, predict a mixture of this many distributions.
        weights: The weights that `fit` will be given. Targets of weight 0 are left out of the
            standardisation.
        exposure: A column of `x`, such as the years that a policy ran, which multiplies the mean.
        categorical: Columns to treat as categorical whatever their dtype, such as numeric codes.
        schema: An existing `data.Schema` to use, in place of `exposure` and `categorical`.
        noise: The variance of multiplicative noise on the features in training, such as 0.1. It
            regularises as dropout does.

    Attributes:
        body: The hidden layers.
        head: The `Head`, which predicts in standardised units.
        encoder: The `TableEncoder`, or None if `x` held only numbers and had no missing values.
        x_mean: The centre that is subtracted from the inputs if there is no encoder. It and the
            next three attributes are not trained.
        x_scale: The scale that the inputs are then divided by.
        y_shift: The target that is 0 in standardised units.
        y_scale: The size of one standardised unit of the target.

    >>> x = jnp.linspace(0, 1, 20)
    >>> vn.predict(nn.Regressor(x, 100 * x, key=key), x).batch_shape
    (20,)
    """

    y_shift: Float[Array, "..."] = frozen_field(metadata=CORRECTED)
    y_scale: Float[Array, "..."] = frozen_field(metadata=CORRECTED)
    _target_columns: Labels = field(static=True, metadata=NOT_COMPARED)

    def __init__(
        self,
        x: TableLike,
        y: Numeric | Between,
        *,
        key: KeyLike,
        family: type[Distribution] | Distribution = StudentT,
        width: Count = 64,
        depth: Count = 2,
        bins: Count | None = None,
        components: Count | None = None,
        weights: Numeric | None = None,
        exposure: str | int | None = None,
        categorical: Iterable[str | int] | None = None,
        schema: Schema | None = None,
        noise: float = 0.0,
    ) -> None:
        self._target_columns = targets_of(y)
        table, schema = read_table(x, schema, categorical, exposure)
        y = _known_targets(y, weights)
        targets = as_floats(y, "y")
        warn_of_lost_digits(y, "y")
        rows = {} if schema is None else schema._own_arrays(table)
        count_rows({"x": next(iter(rows.values())) if rows else as_floats(x, "x"), "y": targets})
        if len(shape := targets.shape) > 2:
            raise ValueError(f"y has shape {shape}. Give (N,), or (N, D) for vector targets.")
        _check_predictable(family)
        head = {"event_size": shape[1] if len(shape) == 2 else None, "components": components}
        self._build(table, schema, key, (width, depth, bins), noise, family, **head)
        features = np.zeros(self.head.linear.weight.shape[1], targets.dtype)
        example = eqx.filter_eval_shape(self.head, features)
        if example.batch_shape + example.event_shape != shape[1:]:
            raise ValueError(
                f"Each target has shape {shape[1:]}, but the template has batch_shape "
                f"{example.batch_shape} and event_shape {example.event_shape}. Give a template of "
                "one number, or of one whole target."
            )
        exposures = rows["exposure"][:, 0] if "exposure" in rows else None
        if isinstance(family, Distribution) and eqx.is_array(origin := family._origin()):
            targets = targets - origin.astype(targets.dtype)
        self.y_shift, self.y_scale = units_of(targets, example, exposures)

    @property
    def _target_unit(self) -> Float[Array, "..."]:
        return self.y_scale

    def _wild_rows(self, x: Any, y: Any) -> np.ndarray:
        """Targets are checked only if they are centred, and have no exposure."""
        is_centred = np.asarray(self.y_shift).any() and not (
            self.schema and self.schema._has_exposure
        )
        is_far = is_centred and eqx.is_array(y) and self._are_far(y, self.y_shift, self.y_scale)
        return super()._wild_rows(x, y) | is_far

    def __call__(self, x: TableLike | Unrounded, *, key: KeyLike | None = None) -> Distribution:
        """Return the distribution of the target for one row."""
        prediction, row = self._forward(x, key)
        if "exposure" not in row:
            return in_units(prediction, self.y_shift, self.y_scale)
        with standard_promotion():
            exposure = row["exposure"][0]
            if prediction._sums_events and not prediction._is_discrete:
                return in_units(prediction, self.y_shift, self.y_scale)._exposed(exposure)
            return in_units(prediction, exposure * self.y_shift, exposure * self.y_scale)


def _known_targets(y: Any, weights: Any) -> Any:
    """A number for each target. Those that are masked repeat the others in their column."""
    if weights is not None:
        shape = y.shape if isinstance(y, Between) else as_array(y, "y").shape
        weights = read_weights(weights, shape, "weights")
    if isinstance(y, Between):
        return _repeating_the_rest(typical_values(read_targets(y, "y", weights)), weights)
    return y if weights is None else _repeating_the_rest(read_targets(y, "y", weights), weights)


def _repeating_the_rest(y: Any, weights: Any) -> Any:
    if weights is None:
        return y
    is_kept = np.broadcast_to(aligned(weights != 0, y.ndim), y.shape)
    columns = zip(
        *(np.reshape(array, (len(y), -1)).T for array in (np.asarray(y), is_kept)), strict=True
    )
    return np.stack([np.resize(own[kept], len(y)) for own, kept in columns], 1).reshape(y.shape)


def _check_predictable(family: Any) -> None:
    check_family(family)
    if family is Categorical or isinstance(family, Categorical):
        raise TypeError("A Regressor predicts numbers. For labels, use nn.Classifier.")
    if has_tree_values(family):
        raise TypeError("A Regressor predicts one array. For a Joint, end a network with nn.Head.")
    if isinstance(family, Distribution):
        return
    for name, declaration in declarations(family).items():
        if declaration.constraint.is_discrete:
            raise TypeError(
                f"A Regressor cannot predict the integer parameter {name} of a {family.__name__}. "
                "Give family= an instance, as a template that has its value."
            )
