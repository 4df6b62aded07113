"""Ready-made networks for tables of numbers."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal.core.annotations import Count, KeyLike, Numeric
from vernal.core.calling import checked_key
from vernal.core.counts import count_from, positive_count
from vernal.core.module import Module, field, frozen_field
from vernal.core.renames import field_renamed
from vernal.core.trees import is_traced
from vernal.data.arrays import as_array, as_dataset, count_rows, warn_of_lost_digits
from vernal.data.between import Between
from vernal.data.columns import Columns, check_columns, columns_of, labels
from vernal.data.targets import read_targets, typical_values
from vernal.data.weights import aligned, read_weights
from vernal.distributions import Categorical, Distribution, StudentT
from vernal.models.piecewise_linear import PiecewiseLinearEncoding, default_bins
from vernal.models.units import in_units, standardization, units_of
from vernal.nn.head import Head, check_family
from vernal.nn.sequential import Sequential
from vernal.parameters.declaration import declarations


@field_renamed("_ramps", to="_piecewise_linear", revision=1)
class _Tabular(Module):
    """Standardised inputs and their piecewise-linear encoding, GELU layers and a head."""

    _piecewise_linear: PiecewiseLinearEncoding
    body: Sequential
    head: Head
    x_mean: Float[Array, "..."] = frozen_field()
    x_scale: Float[Array, "..."] = frozen_field()
    _input_columns: Columns = field(static=True)

    def _build(
        self, x: Any, key: Any, width: Any, depth: Any, bins: Any, family: Any, **head: Any
    ) -> None:
        self._input_columns, table = columns_of(x), _as_floats(x, "x")
        self.x_mean, self.x_scale = standardization(table)
        warn_of_lost_digits(x, "x")
        width, depth = positive_count(width, "width"), positive_count(depth, "depth")
        if (columns := self.x_mean.size) == 0:
            raise ValueError("x has no columns. Check what loaded or filtered it.")
        bins = default_bins(columns) if bins is None else count_from(0, bins, "bins")
        self._piecewise_linear = PiecewiseLinearEncoding(table.reshape(-1, columns), bins)
        first_key, *keys, head_key = jax.random.split(checked_key(key), depth + 1)
        linears = [_first_layer(columns, bins, width, first_key)]
        linears += [eqx.nn.Linear(width, width, key=k) for k in keys]
        self.body = Sequential(layer for linear in linears for layer in (linear, jax.nn.gelu))
        self.head = Head(family, width, key=head_key, **head)

    def _forward(self, x: Any) -> Distribution:
        if hasattr(x, "iloc") and x.ndim == 1:
            check_columns(self._input_columns, (labels(x.index),), "x")
        if isinstance(x, tuple | dict) and any(map(is_traced, jax.tree.leaves(x))):
            # A tuple of rows has been mapped over as a group of arrays, and so is transposed.
            raise TypeError(
                f"A {type(self).__name__} takes one table, but a {type(x).__name__} groups several "
                "arrays. Give a list of rows, an array or a data frame."
            )
        x = jnp.asarray(as_array(x, "x"), self.x_mean.dtype)
        if x.shape != self.x_mean.shape and not x.size == self.x_mean.size == 1:
            raise ValueError(
                f"This {type(self).__name__} takes rows of shape {self.x_mean.shape}, but got "
                f"{x.shape}. Give the columns it was made with, and use vn.predict for many rows."
            )
        standard = (x - self.x_mean) / self.x_scale
        features = jnp.concatenate([standard.ravel(), self._piecewise_linear(x.ravel())])
        return self.head(self.body(features))


class Regressor(_Tabular):
    """A network that predicts a distribution of `y`, in the units of `y`.

    Args:
        x: The training inputs, which the network is standardised for.
        y: The training targets: (N,) for numbers, or (N, D) for vectors. Those of a
            `data.Between` are taken to be in its middle, or at its finite end.
        key: Decides the initial weights.
        family: The class predicted, or a template as for `Head`. Targets are standardised for a
            location-scale family, and scaled for one of positive values or counts, such as `Gamma`
            or `Poisson`. A template's starting values are in those standard units, and its bounds
            of censoring or truncation in the units of `y`. A family with other bounds, such as
            `Beta` or `Pareto`, predicts in the units of `y` as they are.
        width: The size of each hidden layer.
        depth: The number of hidden layers.
        bins: Quantile bins for each column, which help with sharp changes; by default up to 32.
            With 0, predictions are smooth in `x`.
        components: If given, predict a mixture of this many distributions.
        weights: Those that `fit` will be given. Targets of weight 0 take no part in the units.

    Attributes:
        body: The hidden layers.
        head: The `Head`, which predicts in standard units.
        x_mean: Subtracted from the inputs. This and the next three are frozen.
        x_scale: What the inputs are then divided by.
        y_shift: The target that is 0 in standard units.
        y_scale: The size of one standard unit of the target.

    >>> x = jnp.linspace(0, 1, 20)
    >>> vn.predict(nn.Regressor(x, 100 * x, key=key), x).batch_shape
    (20,)
    """

    y_shift: Float[Array, "..."] = frozen_field()
    y_scale: Float[Array, "..."] = frozen_field()

    def __init__(
        self,
        x: Numeric,
        y: Numeric | Between,
        *,
        key: KeyLike,
        family: type[Distribution] | Distribution = StudentT,
        width: Count = 64,
        depth: Count = 2,
        bins: Count | None = None,
        components: Count | None = None,
        weights: Numeric | None = None,
    ) -> None:
        y = _known_targets(y, weights)
        targets = _as_floats(y, "y")
        warn_of_lost_digits(y, "y")
        count_rows({"x": _as_floats(x, "x"), "y": targets})
        if len(shape := targets.shape) > 2:
            raise ValueError(f"y has shape {shape}. Give (N,), or (N, D) for vector targets.")
        _check_predictable(family)
        head = {"event_size": shape[1] if len(shape) == 2 else None, "components": components}
        self._build(x, key, width, depth, bins, family, **head)
        features = np.zeros(self.head.linear.weight.shape[1], targets.dtype)
        example = eqx.filter_eval_shape(self.head, features)
        if example.batch_shape + example.event_shape != shape[1:]:
            raise ValueError(
                f"Each target has shape {shape[1:]}, but the template has batch_shape "
                f"{example.batch_shape} and event_shape {example.event_shape}. Give a template of "
                "one number, or of one whole target."
            )
        self.y_shift, self.y_scale = units_of(targets, example)

    @property
    def _target_unit(self) -> Float[Array, "..."]:
        return self.y_scale

    def __call__(self, x: Numeric, *, key: KeyLike | None = None) -> Distribution:
        """The distribution of the target of one row."""
        return in_units(self._forward(x), self.y_shift, self.y_scale)


class Classifier(_Tabular):
    """A network that predicts a `Categorical` over the labels 0 to `num_classes - 1`.

    Args:
        x: The training inputs, which the network is standardised for.
        num_classes: The number of labels.
        key: Decides the initial weights.
        width: The size of each hidden layer.
        depth: The number of hidden layers.
        bins: As for `Regressor`.

    >>> vn.predict(nn.Classifier(jnp.eye(4), 3, key=key), jnp.eye(4)).probs.shape
    (4, 3)
    """

    def __init__(
        self,
        x: Numeric,
        num_classes: Count,
        *,
        key: KeyLike,
        width: Count = 64,
        depth: Count = 2,
        bins: Count | None = None,
    ) -> None:
        num_classes = positive_count(num_classes, "num_classes")
        if num_classes < 2:
            raise ValueError("num_classes must be at least 2. For labels 0 and 1, pass 2.")
        self._build(x, key, width, depth, bins, Categorical, num_classes=num_classes)

    def __call__(self, x: Numeric, *, key: KeyLike | None = None) -> Distribution:
        """The distribution of the label of one row."""
        return self._forward(x)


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


def _first_layer(columns: int, bins: int, width: int, key: Any) -> eqx.nn.Linear:
    """It starts as a layer of the columns alone would, and gives their encoding no weight."""
    plain = eqx.nn.Linear(columns, width, key=key)
    weight = jnp.pad(plain.weight, ((0, 0), (0, columns * bins)))
    wide = eqx.filter_eval_shape(eqx.nn.Linear, columns * (1 + bins), width, key=key)
    return eqx.tree_at(lambda layer: (layer.weight, layer.bias), wide, (weight, plain.bias))


def _check_predictable(family: Any) -> None:
    check_family(family)
    if family is Categorical or isinstance(family, Categorical):
        raise TypeError("A Regressor predicts numbers. For labels, use nn.Classifier.")
    if isinstance(family, Distribution):
        return
    for name, declaration in declarations(family).items():
        if declaration.constraint.is_discrete:
            raise TypeError(
                f"A Regressor cannot predict the whole number {name} of a {family.__name__}. Give "
                "family= an instance, as a template that has its value."
            )


def _as_floats(data: Any, name: str) -> Any:
    """The data as the network will see them, so that their container and width do not matter."""
    array = as_dataset(data, name)
    if not eqx.is_array(array):
        raise TypeError(f"{name} must be one table of numbers, not a {type(data).__name__}.")
    if jnp.iscomplexobj(array):
        raise TypeError(f"{name} is complex. Give its real and imaginary parts as columns.")
    return (array if is_traced(array) else np.asarray(array)).astype(jnp.result_type(float))
