"""Ready-made networks for tables of numbers."""

import warnings
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal.core.calling import checked_key
from vernal.core.counts import count_from, positive_count
from vernal.core.module import Module, field, frozen_field
from vernal.core.trees import is_traced
from vernal.distributions import Categorical, Distribution, StudentT
from vernal.nn.columns import Columns, check_columns, columns_of, labels
from vernal.nn.data import as_array, as_dataset, count_rows
from vernal.nn.head import Head
from vernal.nn.ramps import Ramps, default_bins
from vernal.nn.sequential import Sequential

_MOST_ROUNDING = 0.1  # As a share of a column's standard deviation: 1% of its variance.
_FLOAT64_NOISE = 1e-12  # A column that varies by less than this share of its size is constant.


class _Tabular(Module):
    """Standardised inputs and their ramps, GELU layers and a head."""

    ramps: Ramps
    body: Sequential
    head: Head
    x_mean: Float[Array, "..."] = frozen_field()
    x_scale: Float[Array, "..."] = frozen_field()
    _input_columns: Columns = field(static=True)

    def _build(
        self, x: Any, key: Any, width: Any, depth: Any, bins: Any, family: Any, **head: Any
    ) -> None:
        self._input_columns, table = columns_of(x), _as_floats(x, "x")
        self.x_mean, self.x_scale = _standardization(table)
        _warn_of_lost_digits(x, "x")
        width, depth = positive_count(width, "width"), positive_count(depth, "depth")
        if (columns := self.x_mean.size) == 0:
            raise ValueError("x has no columns. Check what loaded or filtered it.")
        bins = default_bins(columns) if bins is None else count_from(0, bins, "bins")
        self.ramps = Ramps(table.reshape(-1, columns), bins)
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
        return self.head(self.body(jnp.concatenate([standard.ravel(), self.ramps(x.ravel())])))


class Regressor(_Tabular):
    """A network that predicts a distribution of `y`, in the units of `y`.

    It standardises with the means and standard deviations of the `x` and `y` given here, which it
    keeps as frozen fields. A `y` of shape (N,) gives a scalar target, and (N, D) a vector.

    Args:
        family: The family predicted. Targets are standardised for a location-scale family.
        width: The size of each hidden layer.
        depth: The number of hidden layers.
        bins: Quantile bins for each column, which help with sharp changes; by default up to 32.
            With 0, predictions are smooth in `x`.
        components: If given, predict a mixture of this many distributions.

    >>> x = jnp.linspace(0, 1, 20)
    >>> vn.predict(nn.Regressor(x, 100 * x, key=key), x).batch_shape
    (20,)
    """

    y_mean: Float[Array, "..."] = frozen_field()
    y_scale: Float[Array, "..."] = frozen_field()

    def __init__(
        self,
        x: Any,
        y: Any,
        *,
        key: Any,
        family: Any = StudentT,
        width: Any = 64,
        depth: Any = 2,
        bins: Any = None,
        components: Any = None,
    ) -> None:
        given, y = y, _as_floats(y, "y")
        _warn_of_lost_digits(given, "y")
        count_rows({"x": _as_floats(x, "x"), "y": y})
        if y.ndim > 2:
            raise ValueError(f"y has shape {y.shape}. Give (N,), or (N, D) for vector targets.")
        self.y_mean, self.y_scale = _standardization(y)
        event_size = y.shape[1] if y.ndim == 2 else None
        head = {"event_size": event_size, "components": components}
        self._build(x, key, width, depth, bins, family, **head)

    def __call__(self, x: Any, *, key: Any = None) -> Distribution:
        def in_units_of_y(node: Any) -> Any:
            return node._in_units(self.y_mean, self.y_scale) if _is_location_scale(node) else node

        return jax.tree.map(in_units_of_y, self._forward(x), is_leaf=_is_location_scale)


class Classifier(_Tabular):
    """A network that predicts a `Categorical` over the labels 0 to `num_classes - 1`.

    It standardises its inputs as `Regressor` does, and takes the same `width`, `depth` and `bins`.

    >>> vn.predict(nn.Classifier(jnp.eye(4), 3, key=key), jnp.eye(4)).probs.shape
    (4, 3)
    """

    def __init__(
        self,
        x: Any,
        num_classes: Any,
        *,
        key: Any,
        width: Any = 64,
        depth: Any = 2,
        bins: Any = None,
    ) -> None:
        num_classes = positive_count(num_classes, "num_classes")
        if num_classes < 2:
            raise ValueError("num_classes must be at least 2. For labels 0 and 1, pass 2.")
        self._build(x, key, width, depth, bins, Categorical, num_classes=num_classes)

    def __call__(self, x: Any, *, key: Any = None) -> Distribution:
        return self._forward(x)


def _first_layer(columns: int, bins: int, width: int, key: Any) -> eqx.nn.Linear:
    """It starts as a layer of the columns alone would, and gives their ramps no weight."""
    plain = eqx.nn.Linear(columns, width, key=key)
    weight = jnp.pad(plain.weight, ((0, 0), (0, columns * bins)))
    wide = eqx.filter_eval_shape(eqx.nn.Linear, columns * (1 + bins), width, key=key)
    return eqx.tree_at(lambda layer: (layer.weight, layer.bias), wide, (weight, plain.bias))


def _is_location_scale(node: Any) -> bool:
    return isinstance(node, Distribution) and node._is_location_scale


def _as_floats(data: Any, name: str) -> Any:
    """The data as the network will see them, so that their container and width do not matter."""
    array = as_dataset(data, name)
    if not eqx.is_array(array):
        raise TypeError(f"{name} must be one table of numbers, not a {type(data).__name__}.")
    if jnp.iscomplexobj(array):
        raise TypeError(f"{name} is complex. Give its real and imaginary parts as columns.")
    return (array if is_traced(array) else np.asarray(array)).astype(jnp.result_type(float))


def _warn_of_lost_digits(data: Any, name: str) -> None:
    """Timestamps, say, can vary by less than the spacing of float32 at their size."""
    given, dtype = as_array(data, name), jnp.result_type(float)
    if isinstance(given, jax.Array) or given.dtype.itemsize <= dtype.itemsize:
        return
    spread, rounding = given.std(0), (given - given.astype(dtype)).std(0)
    is_varying = spread > _FLOAT64_NOISE * np.abs(given.mean(0))
    is_lost = is_varying & (rounding > _MOST_ROUNDING * spread)
    if is_lost.any():
        place = f"Column {is_lost.argmax()} of {name}" if given.ndim > 1 else name
        warnings.warn(
            f"{place} varies too little for its size, and {dtype} rounds much of that away. "
            "Subtract its offset first, or turn on jax_enable_x64.",
            stacklevel=2,
        )


def _standardization(data: Any) -> tuple[Array, Array]:
    """The mean and standard deviation of each column; a constant column is only shifted."""
    dtype = data.dtype
    xp, data = (jnp, data) if is_traced(data) else (np, data.astype(np.float64))
    is_constant = (data == data[0]).all(0)
    mean = xp.where(is_constant, data[0], data.mean(0))
    # Below the spacing of the floats, a standard deviation would magnify rounding alone.
    spacing = jnp.finfo(dtype).eps * xp.abs(mean) + jnp.finfo(dtype).tiny
    scale = xp.where(is_constant, 1, xp.maximum(data.std(0), spacing))
    return jnp.asarray(mean, dtype), jnp.asarray(scale, dtype)
