"""What the ready-made networks for tables share."""

import math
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
from vernal.core.renames import CORRECTED, field_renamed
from vernal.core.trees import is_traced
from vernal.data import frames
from vernal.data.arrays import as_array, as_dataset
from vernal.data.columns import Columns, columns_of
from vernal.data.inputs import Unrounded
from vernal.data.schema import Schema, categories_of_numbers, needs_schema
from vernal.distributions import Distribution
from vernal.models.piecewise_linear import PiecewiseLinearEncoding, default_bins
from vernal.models.units import is_coarse, standardization
from vernal.nn.head import Head
from vernal.nn.noise import jittered
from vernal.nn.sequential import Sequential
from vernal.nn.table_encoder import TableEncoder, chosen_schema

_STREAMS_OF_ENCODER = 2
_OUTLIER = 50  # In standard units.


class Noise(Module):
    """The variance of the factors that jitter a network's features in training.

    It has no gradient. As a parameter, it can be set by an optimiser.
    """

    log_variance: Float[Array, "..."]
    inference: bool = False


@field_renamed("_ramps", to="_piecewise_linear", revision=1)
class Tabular(Module):
    """Encoded inputs, GELU layers and a head.

    A table of numbers without missing values is standardised by the network itself, as in release
    0.1.0, and its `encoder` is None. For any other table, the fields of that standardisation are
    None.
    """

    _piecewise_linear: PiecewiseLinearEncoding | None
    body: Sequential
    head: Head
    x_mean: Float[Array, "..."] | None = frozen_field(metadata=CORRECTED)
    x_scale: Float[Array, "..."] | None = frozen_field(metadata=CORRECTED)
    _input_columns: Columns = field(static=True)
    encoder: TableEncoder | None
    _noise: Noise | None

    @property
    def schema(self) -> Schema | None:
        """The `data.Schema` that encodes tables, or None for a network of plain numbers."""
        return None if self.encoder is None else self.encoder.schema

    def _build(
        self,
        x: Any,
        schema: Schema | None,
        key: Any,
        size: Any,
        noise: Any,
        family: Any,
        **head: Any,
    ) -> None:
        """`size` is the width, the depth and the bins."""
        width, depth = positive_count(size[0], "width"), positive_count(size[1], "depth")
        first_key, *keys, head_key = jax.random.split(checked_key(key), depth + 1)
        if schema is None:
            first = self._build_for_numbers(x, size[2], width, first_key)
        else:
            first = self._build_for_schema(x, schema, size[2], width, first_key)
        linears = [first, *(eqx.nn.Linear(width, width, key=k) for k in keys)]
        self.body = Sequential(layer for linear in linears for layer in (linear, jax.nn.gelu))
        self.head = Head(family, width, key=head_key, **head)
        if not 0 <= noise < math.inf:
            raise ValueError(f"noise is a variance, and must be at least 0, not {noise}. Try 0.1.")
        self._noise = Noise(jnp.full((), math.log(noise), float)) if noise else None

    def _build_for_numbers(self, x: Any, bins: Any, width: int, key: Any) -> eqx.nn.Linear:
        self._input_columns, self.encoder, table = columns_of(x), None, as_floats(x, "x")
        if (columns := math.prod(table.shape[1:])) == 0:
            raise ValueError("x has no columns. Check what loaded or filtered it.")
        self.x_mean, self.x_scale = standardization(table, as_array(x, "x"))
        bins = default_bins(columns) if bins is None else count_from(0, bins, "bins")
        self._piecewise_linear = PiecewiseLinearEncoding(table.reshape(-1, columns), bins)
        # It starts as a layer of the columns alone would, and gives their encoding no weight.
        plain = eqx.nn.Linear(columns, width, key=key)
        return _linear(jnp.pad(plain.weight, ((0, 0), (0, columns * bins))), plain.bias, key)

    def _build_for_schema(
        self, x: Any, schema: Schema, bins: Any, width: int, key: Any
    ) -> eqx.nn.Linear:
        self._input_columns, self._piecewise_linear, self.x_mean, self.x_scale = (
            (),
            None,
            None,
            None,
        )
        self.encoder = TableEncoder(x, schema=schema, bins=bins, key=jax.random.fold_in(key, 2))
        shares = self.encoder._initial_shares()
        plain: Any = eqx.nn.Linear(len(shares), width, key=key)
        gain = math.sqrt(len(shares) / shares.sum())
        weight = jnp.where(shares[None] > 0, gain * plain.weight, 0)
        return _linear(weight, gain * plain.bias, key)

    def _coarse_columns(self) -> np.ndarray:
        """The columns that lose digits if they are rounded before they are centred. A scale of 1 is
        that of a constant column."""
        mean, scale = self.x_mean, self.x_scale
        if not isinstance(mean, jax.Array | np.ndarray) or is_traced(mean) or is_traced(scale):
            return np.zeros((), bool)
        mean, scale = np.asarray(mean), np.asarray(scale)
        flags = is_coarse(mean, scale, mean.dtype) & (scale != 1)
        return np.asarray(flags.any(tuple(range(self.head.linear.weight.ndim - 2))))

    def _wild_rows(self, x: Any, y: Any) -> np.ndarray:
        """The rows of checked data with an outlier. An encoder compresses such inputs itself."""
        is_array = self.encoder is None and eqx.is_array(x)
        return self._are_far(x, self.x_mean, self.x_scale) if is_array else np.zeros(len(y), bool)

    def _are_far(self, values: Any, center: Any, scale: Any) -> np.ndarray:
        """For each row, whether it is far out for every member."""
        values = np.asarray(values).reshape(len(values), -1)
        members = math.prod(self.head.linear.weight.shape[:-2])
        center, scale = (np.asarray(x, np.float64).reshape(members, -1) for x in (center, scale))
        low, high = (center - _OUTLIER * scale).min(0), (center + _OUTLIER * scale).max(0)
        return ((values < low) | (values > high)).any(1)

    def _forward(self, x: Any, key: Any) -> tuple[Distribution, dict[str, Any]]:
        """The prediction in standard units, and the row as the encoder has read it."""
        noise, row = self._variance(key), {}
        if self.encoder is None:
            features = self._features_of_numbers(x)
        else:
            features = self.encoder._vector(row := self.encoder._row(x), noise, key)
        if noise is None:
            return self.head(self.body(features)), row
        for stream, layer in enumerate(self.body, _STREAMS_OF_ENCODER):
            features = layer(features)
            if not isinstance(layer, eqx.nn.Linear):
                features = jittered(features, noise, key, stream)
        return self.head(features), row

    def _variance(self, key: Any) -> Array | None:
        if self._noise is None or self._noise.inference:
            return None
        if key is None:
            raise TypeError(
                f"A {type(self).__name__} with noise needs a key in training. To predict, use "
                "vn.predict or eqx.nn.inference_mode."
            )
        return jnp.exp(jax.lax.stop_gradient(self._noise.log_variance))

    def _features_of_numbers(self, x: Any) -> Array:
        own: Any = self
        x, rest = (x.rounded, x.rest) if isinstance(x, Unrounded) else (x, None)
        if hasattr(x, "iloc") and x.ndim == 1 and self._input_columns:
            x = frames.selected(x.to_frame().T, self._input_columns[0], "x").iloc[0]
        if isinstance(x, tuple | dict) and any(map(is_traced, jax.tree.leaves(x))):
            # A tuple of rows has been mapped over as a group of arrays, and so is transposed.
            raise TypeError(
                f"A {type(self).__name__} takes one table, but a {type(x).__name__} groups several "
                "arrays. Give a list of rows, an array or a data frame."
            )
        x = jnp.asarray(as_array(x, "x"), own.x_mean.dtype)
        if x.shape != own.x_mean.shape and not x.size == own.x_mean.size == 1:
            raise ValueError(
                f"This {type(self).__name__} takes rows of shape {own.x_mean.shape}, but got "
                f"{x.shape}. Give the columns it was made with, and use vn.predict for many rows."
            )
        standard = (x - own.x_mean if rest is None else x - own.x_mean + rest) / own.x_scale
        return jnp.concatenate([standard.ravel(), own._piecewise_linear(x.ravel())])


def read_table(x: Any, schema: Any, categorical: Any, exposure: Any = None) -> tuple[Any, Any]:
    """The rows and their schema; or for a table of plain numbers, itself and None."""
    frames.refuse_lazy(x, "x")
    if schema is None and categorical is None and exposure is None and not needs_schema(x):
        if names := categories_of_numbers(x):
            warnings.warn(
                f"The column {names[0]!r} is categorical, but is read as numbers. To read it as "
                f"categories, pass categorical={names}; or convert it to numbers.",
                stacklevel=3,
            )
        return x, None
    schema = chosen_schema(x, schema, categorical, exposure)
    return schema.encode(x), schema


def _linear(weight: Any, bias: Any, key: Any) -> eqx.nn.Linear:
    blank = eqx.filter_eval_shape(eqx.nn.Linear, *weight.shape[::-1], key=key)
    return eqx.tree_at(lambda layer: (layer.weight, layer.bias), blank, (weight, bias))


def as_floats(data: Any, name: str) -> Any:
    """The data as the network will see them, so that their container and dtype do not matter."""
    array = as_dataset(data, name)
    if not eqx.is_array(array):
        raise TypeError(f"{name} must be one table of numbers, not a {type(data).__name__}.")
    if jnp.iscomplexobj(array):
        raise TypeError(f"{name} is complex. Give its real and imaginary parts as columns.")
    return (array if is_traced(array) else np.asarray(array)).astype(jnp.result_type(float))
