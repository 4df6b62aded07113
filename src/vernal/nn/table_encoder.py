"""The layer that turns one row of a table into a vector."""

from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal.core.annotations import Count, KeyLike
from vernal.core.calling import checked_key
from vernal.core.counts import count_from, positive_count
from vernal.core.module import Module, field, frozen_field
from vernal.core.trees import is_traced
from vernal.data.frames import is_frame
from vernal.data.schema import Encoded, Schema, TableLike
from vernal.nn.noise import jittered, uniforms

_LEAST_BINS, _MOST_BINS, _USUAL_TOTAL_BINS = 4, 32, 192
_BIN_WEIGHT = 16  # The squared heights of a column's bins sum to this, given enough rows.
_ROWS_FOR_FULL_HEIGHT = 300
_MOST_ROWS_FOR_BINS = 100_000
_NARROWEST_BIN = 1e-6  # In standard units, where float32 ends.
_LINEAR_RANGE = 3  # Past this many standard units, a number grows as its logarithm.
_EMBEDDING_SPREAD = 0.3
_MOST_EMBEDDINGS_DROPPED = 0.25


class TableEncoder(Module):
    """Map one row of a table to a vector of `out_features` numbers.

    Each number, date, duration and ordinal category gives its standardised value, with outliers
    compressed logarithmically, and a piecewise-linear encoding over quantile bins. Booleans and
    missing values give indicators. A categorical column is one-hot encoded if it has up to 16
    categories, and otherwise gets a learned embedding. Every feature is multiplied by a learned
    gate. `fit`, `apply` and `predict` find the encoder's schema inside a model, so they accept
    tables directly.

    Args:
        frame: The training table: a data frame of pandas, polars or pyarrow, or an array.
        key: The random key for the initial embeddings.
        categorical: Columns to treat as categorical whatever their dtype, such as numeric codes.
        schema: An existing `data.Schema` to use, in place of `categorical`.
        bins: The number of quantile bins for each numeric column. The default is 4 to 32, with
            fewer for more columns. With 0, the output is a smooth function of the numbers.
        embedding_size: The length of a category's embedding.

    Attributes:
        schema: The `data.Schema` that reads the tables.
        out_features: The length of the vector.
        embeddings: A row for each category of each embedded column, or None if no column is
            embedded.
        gates: The learned factors that multiply the features, which start at 1.

    >>> table = [[1.0, "red"], [3.0, "red"], [None, "blue"], [5.0, "blue"]]
    >>> encoder = nn.TableEncoder(table, bins=2, key=key)
    >>> vn.predict(encoder, table).shape == (4, encoder.out_features)
    True
    """

    schema: Schema
    embeddings: Float[Array, "..."] | None
    gates: dict[str, Float[Array, "..."]]
    _ramps: dict[str, Float[Array, "..."]] = frozen_field()
    out_features: int = field(static=True)

    def __init__(
        self,
        frame: TableLike,
        *,
        key: KeyLike,
        categorical: Iterable[str | int] | None = None,
        schema: Schema | None = None,
        bins: Count | None = None,
        embedding_size: Count = 8,
    ) -> None:
        self.schema = chosen_schema(frame, schema, categorical)
        rows = self.schema._own_arrays(self.schema.encode(frame))
        sizes = {name: array.shape[1] for name, array in rows.items() if name != "exposure"}
        if not sizes:
            raise ValueError("The table has no column but its exposure. Give it some features.")
        columns, size = sizes.get("numbers", 0), positive_count(embedding_size, "embedding_size")
        usual = int(np.clip(_USUAL_TOTAL_BINS // max(columns, 1), _LEAST_BINS, _MOST_BINS))
        bins = usual if bins is None else count_from(0, bins, "bins")
        self._ramps = (
            _piecewise_linear(np.asarray(rows["numbers"]), bins) if columns and bins else {}
        )
        gated = sizes | ({"ramps": columns} if self._ramps else {})
        self.gates = {name: jnp.ones(count) for name, count in gated.items()}
        self.embeddings = _embeddings(self.schema._level_counts, size, checked_key(key))
        self.out_features = (
            columns * (1 + bins) + sizes.get("flags", 0) + size * sizes.get("codes", 0)
        )

    def __call__(self, x: TableLike, *, key: KeyLike | None = None) -> Float[Array, " features"]:
        """Encode one row as a vector."""
        return self._vector(self._row(x))

    def _row(self, x: Any) -> dict[str, Any]:
        if any(map(is_traced, jax.tree.leaves(x))) and not isinstance(x, Encoded):
            x = self.schema._traced_row(jnp.asarray(x))
        elif not isinstance(x, Encoded):
            x = self.schema._encode(_as_table(x), "x")
            x = x[0] if len(x) == 1 else x
        row = self.schema._own_arrays(x)
        if any(array.ndim != 1 for array in row.values()):
            raise ValueError("A TableEncoder takes one row. For many, use vn.predict or vn.apply.")
        return row

    def _vector(self, row: dict[str, Any], noise: Any = None, key: Any = None) -> Array:
        """With `noise`, all but the plain numbers are jittered, and some embeddings dropped."""
        plain, parts, gates = [], [], self.gates
        if "numbers" in row:
            plain.append(_compressed(row["numbers"]) * gates["numbers"])
        if ramps := self._ramps:
            climbed = jnp.clip((row["numbers"][None] - ramps["starts"]) * ramps["slopes"], 0, 1)
            heights = ramps["height"] * gates["ramps"][None]
            parts.append(((climbed - ramps["means"]) * heights).ravel())
        if "flags" in row:
            parts.append(row["flags"] * gates["flags"])
        if self.embeddings is not None:
            starts = np.cumsum([0, *self.schema._level_counts[:-1]], dtype=np.int32)
            gate = gates["codes"]
            if noise is not None:
                dropped = jnp.minimum(4 * noise, _MOST_EMBEDDINGS_DROPPED).astype(gate.dtype)
                gate = jnp.where(uniforms(key, 0, gate) < dropped, 0, gate / (1 - dropped))
            parts.append((self.embeddings[row["codes"] + starts] * gate[:, None]).ravel())
        if noise is not None and parts:
            parts = [jittered(jnp.concatenate(parts), 2 * noise, key, 1)]
        return jnp.concatenate(plain + parts)

    def _initial_shares(self) -> np.ndarray:
        """For each feature, about its variance, or 0 for a bin: those start with no weight."""
        sizes = {name: gate.size for name, gate in self.gates.items()}
        shares = [1.0] * sizes.get("numbers", 0)
        shares += [0.0] * (self._ramps["starts"].size if self._ramps else 0)
        shares += [min(1, 20 / sizes["flags"])] * sizes["flags"] if "flags" in sizes else []
        return np.array(shares + [0.25] * (self.out_features - len(shares)))


def chosen_schema(table: Any, schema: Any, categorical: Any, exposure: Any = None) -> Schema:
    if schema is None:
        if isinstance(table, Encoded):
            raise TypeError("These rows are encoded. Pass their schema too, as schema=.")
        return Schema(table, categorical=categorical, exposure=exposure)
    if not isinstance(schema, Schema):
        raise TypeError(f"schema must be a vn.data.Schema, not a {type(schema).__name__}.")
    if categorical is not None or exposure is not None:
        raise TypeError(
            "schema= cannot be combined with categorical= or exposure=. Give those to the Schema."
        )
    return schema


def _as_table(row: Any) -> Any:
    if is_frame(row):
        return row
    return row.to_frame().T if hasattr(row, "iloc") else np.array(row, object).reshape(1, -1)


def _compressed(x: Any) -> Array:
    near = jnp.clip(x, -_LINEAR_RANGE, _LINEAR_RANGE)
    return near + jnp.sign(x) * jnp.log1p(abs(x - near))


def _piecewise_linear(numbers: np.ndarray, bins: int) -> dict[str, Array]:
    """The encoding of Gorishniy, Rubachev and Babenko (2022). A bin that a column of few values has
    no use for has a slope of 0. With few rows the features are scaled down, so the fit stays
    smooth."""
    height = np.sqrt(_BIN_WEIGHT / bins) * min(1, len(numbers) / _ROWS_FOR_FULL_HEIGHT)
    numbers = numbers[:: -(-len(numbers) // _MOST_ROWS_FOR_BINS)]
    starts, slopes, means = np.zeros((3, bins, numbers.shape[1]), numbers.dtype)
    for place, column in enumerate(numbers.T):
        edges = np.unique(column)
        if len(edges) > bins + 1:
            edges = np.unique(np.quantile(column, np.linspace(0, 1, bins + 1), method="nearest"))
        if (used := len(edges) - 1) > 1:
            slope = 1 / np.maximum(np.diff(edges), _NARROWEST_BIN)
            starts[:used, place], slopes[:used, place] = edges[:-1], slope
            means[:used, place] = np.clip((column[:, None] - edges[:-1]) * slope, 0, 1).mean(0)
    arrays = {"starts": starts, "slopes": slopes, "means": means, "height": height}
    return {name: jnp.asarray(array, numbers.dtype) for name, array in arrays.items()}


def _embeddings(counts: list[int], size: int, key: Any) -> Array | None:
    """The embedding of pooled categories starts at 0, which is neutral if it is never trained."""
    if not counts:
        return None
    is_category = np.concatenate([np.arange(count) > 0 for count in counts])[:, None]
    spread = _EMBEDDING_SPREAD
    return jnp.where(
        is_category, jax.random.uniform(key, (sum(counts), size), None, -spread, spread), 0
    )
