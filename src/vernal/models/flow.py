"""The ready-made normalising flow."""

import math
import warnings
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from vernal.bijectors import Bijector, Chain
from vernal.constraints import Constraint
from vernal.core.annotations import Count, KeyLike, Model
from vernal.core.calling import call, checked_key, conventional, split_key
from vernal.core.counts import count_from, positive_count
from vernal.core.module import Module, field, frozen_field
from vernal.core.trees import is_traced
from vernal.data import frames
from vernal.data.arrays import as_dataset, count_rows, warn_of_lost_digits
from vernal.data.columns import Columns, columns_of, naming_targets, targets_of
from vernal.data.inputs import read_inputs
from vernal.data.schema import TableLike
from vernal.distributions import Normal, Transformed
from vernal.ensemble.batching import apply_with_keys
from vernal.models.collapse import warn_of_collapse
from vernal.models.flow_layers import ScalarLayers, Sizes, vector_layers
from vernal.models.flow_support import outer_steps
from vernal.models.tabular import as_floats
from vernal.nn.sequential import Sequential
from vernal.nn.table_encoder import TableEncoder

_LAYERS_FOR_NUMBERS, _LAYERS_FOR_VECTORS = 2, 6
_MANY_ROWS = 20_000


class Flow(Module):
    """A neural spline flow: a model of the distribution of `y`, optionally conditional on `x`.

    A call returns a `Transformed` in the units of `y`: `flow()` without a condition, and
    `flow(row)` with one. It starts as a normal with the mean and standard deviation of each column.

    Args:
        y: The training values, from which the standardisation is learned. Their shape is (N,) for
            scalars, or (N, D) for vectors. It may be a data frame.
        key: The random key for the initial weights.
        x: The training conditions, if there are any. Unless there is an `embedding`, it is a table
            as for `Regressor`, and may have text, dates and missing values.
        support: The set that y lies in, such as `constraints.interval(low, high)`, whose bounds may
            differ by coordinate, or `constraints.simplex`. By default all real numbers.
        size: The length of the vector. Give it in place of `y` when there are no data, as in
            variational inference.
        embedding: A network of your own that maps one raw example of `x` to a vector. It is trained
            with the flow.
        layers: The number of spline layers. By default 6 for vectors, and 2 for scalars.
        bins: The number of bins in each spline.
        width: The size of each hidden layer, in every network except your own `embedding`. The
            default is 32, or 64 for 20,000 rows or more, and is at least twice the number of
            coordinates.
        depth: The number of hidden layers in each of those networks.
        autoregressive: Whether to use `MaskedAutoregressive` layers in place of `Coupling` ones. A
            draw then takes D passes of each network.

    Attributes:
        embedding: The network that maps a row of `x` to the layers' conditioning vector, or None.
        layers: The learned map from a standard normal to the standardised `y`.

    >>> y = jax.random.normal(key, (100, 2))
    >>> nn.Flow(y, key=key)().sample(key, 5).shape
    (5, 2)
    >>> vn.predict(nn.Flow(y, x=y[:, :1], key=key), [[0.0], [1.0], [2.0]]).batch_shape
    (3,)
    """

    embedding: Model | None
    layers: Bijector | ScalarLayers
    _outer: tuple[Bijector, ...] = frozen_field()
    _shape: tuple[int, ...] = field(static=True)  # Of the base.
    _input_columns: Columns = field(static=True)
    _target_columns: frames.Labels = field(static=True)

    def __init__(
        self,
        y: TableLike | None = None,
        *,
        key: KeyLike,
        x: TableLike | PyTree | None = None,
        support: Constraint | None = None,
        size: Count | None = None,
        embedding: Model | None = None,
        layers: Count | None = None,
        bins: Count = 8,
        width: Count | None = None,
        depth: Count = 2,
        autoregressive: bool = False,
    ) -> None:
        if (y is None) == (size is None):
            raise TypeError("A Flow takes either the training values y, or size= without data.")
        values = None if y is None else _read_values(y)
        shape = (positive_count(size, "size"),) if values is None else values.shape[1:]
        outer, self._shape = outer_steps(support, values, shape)
        self._outer, self._target_columns = tuple(outer), targets_of(y)
        if values is not None and not is_traced(values):
            _check_columns(y, values, are_tied=self._shape != shape)

        embedding_key, layers_key = jax.random.split(checked_key(key))
        width = _usual_width(values, shape) if width is None else width
        width, depth = positive_count(width, "width"), positive_count(depth, "depth")
        # Without a condition, `fit` is given y alone, and matches its columns by name.
        self._input_columns = columns_of(y) if x is None and self._target_columns else ()
        if x is None and embedding is not None:
            raise TypeError(
                "embedding was given without x. Pass the training conditions too, as x=."
            )
        if x is not None and embedding is None:
            embedding = _usual_embedding(x, width, depth, embedding_key)
        self.embedding = embedding
        condition = 0 if x is None else _condition_size(embedding, x, values)

        is_number = self._shape in ((), (1,))
        usual = _LAYERS_FOR_NUMBERS if is_number else _LAYERS_FOR_VECTORS
        count = usual if layers is None else positive_count(layers, "layers")
        sizes = Sizes(count, count_from(2, bins, "bins"), width, depth, condition)
        if is_number:
            self.layers = ScalarLayers(sizes, layers_key)
        else:
            self.layers = vector_layers(math.prod(self._shape), sizes, autoregressive, layers_key)

    def __call__(self, x: PyTree | None = None, *, key: KeyLike | None = None) -> PyTree:
        """Return the distribution of `y` for one row of `x`.

        If the embedding holds state, the updated flow is returned too.
        """
        dtype = jax.tree.leaves(eqx.filter(self.layers, eqx.is_inexact_array))[0].dtype
        layers, flow = self.layers, self
        if self.embedding is not None:
            if x is None:
                raise TypeError(
                    "This Flow is conditional. Call it on a row of x, and fit it to (x, y)."
                )
            condition, embedding = call(self.embedding, x, key=key)
            layers, flow = layers.given(condition), self.replace(embedding=embedding)
        elif x is not None:
            warnings.warn(
                "This Flow was made without x, and ignores the one that it is given. To condition "
                "on it, make it with nn.Flow(y, x=x, key=key).",
                stacklevel=2,
            )
        if isinstance(layers, ScalarLayers):
            layers = layers.given(jnp.zeros(0, dtype))
        base = Normal(jnp.zeros(self._shape, dtype), 1.0).to_event()
        prediction = Transformed(base, Chain([*self._outer, layers]))
        return conventional(naming_targets(self, prediction), flow)


def _read_values(y: Any) -> Any:
    values = as_floats(y, "y")
    warn_of_lost_digits(y, "y")
    if 0 in values.shape[1:]:
        raise ValueError("y has no columns. Check what loaded or filtered it.")
    return values


def _check_columns(y: Any, values: np.ndarray, are_tied: bool) -> None:
    columns = values.reshape(len(values), -1)
    labels = frames.names_of(y) if frames.is_frame(y) else range(columns.shape[1])
    names = [f"Column {label!r}" for label in labels] if values.ndim > 1 else ["y"]
    warn_of_collapse(columns, names, are_tied=are_tied)


def _usual_width(y: Any, shape: tuple[int, ...]) -> int:
    """On few rows, a wide flow overfits."""
    is_large = y is not None and len(y) >= _MANY_ROWS
    return max(64 if is_large else 32, 2 * math.prod(shape))


def _usual_embedding(x: Any, width: int, depth: int, key: Any) -> Sequential:
    if isinstance(x, tuple | dict) or len(getattr(x, "shape", ())) > 2:
        raise ValueError(
            "x is not one table. Flatten each example to a row, or pass embedding=, a network "
            "that maps one example to a vector."
        )
    encoder_key, key = jax.random.split(key)
    encoder = TableEncoder(x, bins=0, key=encoder_key)
    network = eqx.nn.MLP(encoder.out_features, width, width, depth, jax.nn.gelu, key=key)
    return Sequential([encoder, network])


def _condition_size(embedding: Any, x: Any, y: Any) -> int:
    if not callable(embedding) or isinstance(embedding, type):
        raise TypeError(f"embedding must be a network, such as an eqx.nn.MLP, not {embedding!r}.")
    rows = as_dataset(read_inputs(embedding, x, "x", keeps_digits=False), "x")
    count = count_rows({"x": rows} if y is None else {"x": rows, "y": y})

    def embed(embedding: Any, rows: Any) -> Any:
        return apply_with_keys(embedding, rows, split_key(jax.random.key(0), count))[0]

    shape = getattr(eqx.filter_eval_shape(embed, embedding, rows), "shape", None)
    if shape is None or len(shape) != 2 or not shape[1]:
        found = "no array" if shape is None else f"shape {shape[1:]}"
        raise ValueError(f"embedding must map one example to a vector, but gives {found}.")
    return shape[1]
