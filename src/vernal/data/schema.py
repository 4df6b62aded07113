"""`Schema`: from a table of any kinds of column to arrays."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, TypeAlias, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Shaped

from vernal.core.annotations import Numeric, Self
from vernal.core.indexing import Index
from vernal.core.module import Module, field
from vernal.core.trees import is_traced
from vernal.data import frames, guessing, recipes
from vernal.data.arrays import refuse_unloaded
from vernal.data.cells import Cells, Kind, read_cells
from vernal.data.frames import Label, Labels
from vernal.data.recipes import Features, Recipe


@runtime_checkable
class Frame(Protocol):
    """A data frame of pandas or polars, or a table of pyarrow."""

    @property
    def columns(self) -> object: ...


class Encoded(Module):
    """Rows that one or more schemas have read, with the arrays of each under its fingerprint."""

    parts: dict[str, dict[str, Shaped[Array | np.ndarray, "..."]]]

    def __len__(self) -> int:
        return len(jax.tree.leaves(self)[0])

    def __getitem__(self, index: Index | Numeric) -> Self:
        """Select these rows."""
        return jax.tree.map(lambda array: array[index], self)


TableLike: TypeAlias = Frame | Numeric | Encoded
"""A data frame, an array, a list of rows, or what `Schema.encode` has made of one."""


class Schema(Module):
    """The encoding of a table's columns, learned from the training table.

    It records the name, the kind and the categories of each column, and matches the columns of
    later tables by name. Print it to see how each column is encoded.

    Args:
        frame: A data frame of pandas, polars or pyarrow, an array, or a list of rows. The columns
            of an array or a list are named 0, 1 and so on.
        categorical: Columns to treat as categorical whatever their dtype, such as numeric codes.
        exposure: A column of positive numbers that is not used as a feature. An `nn.Regressor`
            multiplies its predicted mean by it.

    >>> vn.data.Schema([[1.0, "red"], [3.0, "red"], [None, "blue"], [5.0, "blue"]])
    column  kind      encoding
    0       number    standardised (centre 3, scale 1.633); missing-value indicator
    1       category  2 categories, one-hot
    """

    _recipes: tuple[Recipe, ...] = field(static=True)
    _fingerprint: str = field(static=True)

    def __init__(
        self,
        frame: Frame | Numeric,
        *,
        categorical: Iterable[str | int] | None = None,
        exposure: str | int | None = None,
    ) -> None:
        names, columns = _columns(frame, "x")
        if frames.is_frame(frame):
            frames.places_of(names, frame, "x")
        listed = [categorical] if isinstance(categorical, str | int) else categorical
        forced = {_named(one, names, "categorical") for one in ([] if listed is None else listed)}
        exposed = None if exposure is None else _named(exposure, names, "exposure")
        if exposed in forced:
            raise ValueError(f"{exposed!r} is both the exposure and categorical. Choose one.")

        def recipe(name: Label, column: Any) -> Recipe:
            if name == exposed:
                return recipes.Exposure(name)
            cells = read_cells(name, column, has_codes=name in forced)
            return (guessing.category if name in forced else guessing.guess)(cells)

        self._recipes = tuple(map(recipe, names, columns))
        if not self._used:
            raise ValueError("x has no columns to learn from. Check what loaded or filtered it.")
        self._fingerprint = _fingerprint(self._recipes)

    @property
    def columns(self) -> tuple[str | int, ...]:
        """The names of all columns of the training table, in its order."""
        return tuple(recipe.name for recipe in self._recipes)

    @property
    def _used(self) -> list[Recipe]:
        return [recipe for recipe in self._recipes if not isinstance(recipe, recipes.LeftOut)]

    @property
    def _has_exposure(self) -> bool:
        return any(isinstance(recipe, recipes.Exposure) for recipe in self._recipes)

    @property
    def _level_counts(self) -> list[int]:
        """For each embedded column, how many codes it has."""
        categories = (recipe for recipe in self._recipes if isinstance(recipe, recipes.Category))
        return [len(recipe.levels) + 1 for recipe in categories if recipe.is_embedded]

    def _blank(self, rows: Encoded) -> tuple[Self, Encoded]:
        """A schema with no more than an encoder's shapes depend on, and these rows as its own.

        A schema is static, so a program that was compiled for one table serves no other. One for a
        blank schema serves all whose arrays have the same shapes.
        """
        kept = [recipes.Category(0, (*range(count - 1),), ()) for count in self._level_counts]
        own = (*kept, *[recipes.Exposure(0)] * self._has_exposure)
        blank = self.replace(_recipes=own, _fingerprint=_fingerprint(own))
        return blank, Encoded({blank._fingerprint: self._own_arrays(rows)})

    def encode(self, frame: TableLike) -> Encoded:
        """Encode a table as a pytree of arrays, which an `nn.TableEncoder` takes row by row.

        `fit`, `apply` and `predict` do this themselves. Call it in a training loop of your own, or
        to pass rows into `jit`. The result has a length, and can be indexed by rows.

        Args:
            frame: A table with the columns of the training table.

        >>> rows = vn.data.Schema([1.0, 2.0, 4.0]).encode([3.0, 5.0, 6.0, 7.0])
        >>> len(rows[1:3])
        2
        """
        return self._encode(frame, "x")

    def _encode(self, table: Any, name: str) -> Encoded:
        if isinstance(table, Encoded):
            self._own_arrays(table)
            return table
        used, (names, columns) = self._used, _columns(table, name)
        wanted = tuple(recipe.name for recipe in used)
        if frames.is_frame(table) and (self._has_names or not set(wanted).isdisjoint(names)):
            places = frames.places_of(wanted, table, name)
        else:
            self._check_width(len(columns), name)
            places = map(self.columns.index, wanted)
        pairs = zip(used, places, strict=True)
        parts = [recipe.features(recipe.read(columns[at])) for recipe, at in pairs]
        return self._joined(np, parts, (len(columns[0]),))

    @property
    def _has_names(self) -> bool:
        return self.columns != tuple(range(len(self._recipes)))

    def _check_width(self, width: int, name: str) -> None:
        if width != len(self._recipes):
            raise ValueError(
                f"{name} has {width} columns, but the training table had {len(self._recipes)}. "
                "Columns without names are matched by position: give them all, in their order."
            )

    def _own_arrays(self, rows: Encoded) -> dict[str, Any]:
        if self._fingerprint not in rows.parts:
            raise ValueError(
                "These rows were encoded by another schema. Give the table itself, or encode it "
                "with this model's schema."
            )
        return rows.parts[self._fingerprint]

    def _traced_row(self, row: Any) -> Encoded:
        """From one row of numbers whose values are not known on the host."""
        row = jnp.atleast_1d(row).astype(jnp.result_type(float))
        self._check_width(row.size, "A row")
        parts = []
        for recipe in self._used:
            if type(recipe) not in (recipes.Number, recipes.Boolean):
                raise TypeError(
                    f"The column {recipe.name!r} is read on the host, so it cannot be traced. Give "
                    "vn.predict the table outside jit, or pass in schema.encode(table)."
                )
            own: Any = recipe
            parts.append(own.from_numbers(jnp, row[self.columns.index(recipe.name)]))
        return self._joined(jnp, parts, ())

    def _joined(self, xp: Any, parts: list[Features], rows: tuple[int, ...]) -> Encoded:
        arrays = {}
        for name, groups in zip(Features._fields, zip(*parts, strict=True), strict=True):
            dtype = np.dtype(np.int32) if name == "codes" else jnp.result_type(float)
            if columns := [column.astype(dtype) for group in groups for column in group]:
                arrays[name] = xp.stack(columns, -1).reshape(*rows, -1)
        return Encoded({self._fingerprint: arrays})

    def __repr__(self) -> str:
        rows = [("column", "kind", "encoding")]
        rows += [(str(recipe.name), recipe.kind, recipe.treatment) for recipe in self._recipes]
        left, middle, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(f"{a:{left}}  {b:{middle}}  {c}" for a, b, c in rows)


def _fingerprint(own: tuple[Recipe, ...]) -> str:
    return hashlib.sha256(ascii(own).encode()).hexdigest()[:16]


def _named(given: Any, names: Labels, option: str) -> Label:
    """An integer that is no column's name is a position."""
    is_integer = isinstance(given, int | np.integer) and not isinstance(given, bool)
    (label,) = frames.labels([int(given) if is_integer else str(given)])
    if label in names:
        return label
    if is_integer and 0 <= given < len(names):
        return names[given]
    raise ValueError(f"{option} names {label!r}, but the columns are {list(names)}.")


def _columns(table: Any, name: str) -> tuple[Labels, Sequence[Any]]:
    if frames.is_frame(table):
        names, columns = frames.names_of(table), frames.columns_in(table)
    else:
        columns = [table] if hasattr(table, "to_numpy") else list(_as_rows(table, name).T)
        names = tuple(range(len(columns)))
    if not columns or not len(columns[0]):
        lacking = "rows" if columns else "columns"
        raise ValueError(f"{name} has no {lacking}. Check what loaded or filtered it.")
    return names, columns


def _as_rows(table: Any, name: str) -> np.ndarray:
    refuse_unloaded(table, name)
    frames.reject_records(table, name)
    # NumPy would turn the numbers in a list into text, if there is any text beside them.
    array = np.array(table, object) if isinstance(table, list | tuple) else np.asanyarray(table)
    if array.dtype.names:
        raise TypeError(f"{name} is a structured array. Convert it with pandas.DataFrame(array).")
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} has shape {array.shape}, but a table has rows and columns.")
    return array[:, None] if array.ndim == 1 else array


def needs_schema(table: Any) -> bool:
    """Whether a table holds anything but numbers and booleans, or has missing values."""
    if isinstance(table, Encoded):
        return True
    if not frames.is_frame(table):
        if isinstance(table, dict) or any(map(is_traced, jax.tree.leaves(table))):
            return False
        try:
            array = np.asanyarray(table)
        except ValueError:
            return False
        if array.ndim not in (1, 2) or array.dtype.names or array.dtype.kind in "biuc":
            return False
        if array.dtype.kind not in "OSUTmM":
            return bool(np.isnan(np.ma.filled(array, np.nan)).any())
    elif not len(table):
        return False
    return not all(map(_is_plain, map(read_cells, *_columns(table, "x"))))


def _is_plain(cells: Cells) -> bool:
    is_numeric = cells.kind in (Kind.NUMBER, Kind.BOOLEAN, Kind.LEVEL)
    has_text = any(isinstance(level, str) for level in cells.levels)
    return is_numeric and not has_text and not np.isnan(cells.values).any()


def categories_of_numbers(table: Any) -> list[Label]:
    """In a table that needs no schema, the columns whose dtype is categorical all the same."""
    if not frames.is_frame(table) or not len(table):
        return []
    return [c.name for c in map(read_cells, *_columns(table, "x")) if c.is_declared]
