"""Reading tables the way that a model asks for: by its schemas, its columns and its classes."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from vernal.core.module import Module
from vernal.core.trees import is_traced, path_name
from vernal.data import columns, frames
from vernal.data.arrays import as_array, as_dataset, is_table, may_lose_digits
from vernal.data.classes import numbered
from vernal.data.schema import Encoded, Schema


class Unrounded(Module):
    """Numbers with more digits than a float has: each is `rounded + rest`."""

    rounded: Float[Array | np.ndarray, "..."]
    rest: Float[Array | np.ndarray, "..."]


def schemas_in(model: Any) -> list[Schema]:
    nodes = jax.tree.leaves(model, is_leaf=lambda node: type(node) is Schema)
    return [*{node._fingerprint: node for node in nodes if type(node) is Schema}.values()]


def read_inputs(model: Any, inputs: Any, name: str, *, keeps_digits: bool = True) -> Any:
    """The inputs, with each table that the model knows in the form that it takes."""
    if isinstance(inputs, Encoded | Unrounded) or is_traced(inputs):
        return inputs
    frames.refuse_lazy(inputs, name)
    schemas, own = schemas_in(model), columns.own_columns(model)
    _refuse_row_as_series(inputs, [*own, *(schema.columns for schema in schemas)], name)
    if _spells_out_a_table(inputs, schemas):
        frames.reject_records(inputs, name)
    if not _is_one_table(inputs):
        inputs = _read_frames(inputs, name, schemas, own, any)
    elif schemas:
        return _encoded(schemas, inputs, name)
    elif own and frames.is_frame(inputs):
        inputs = frames.selected(inputs, own[0], name)
    columns.check_inputs(model, inputs, name)
    return _with_all_digits(model, inputs, name) if keeps_digits else inputs


def read_examples(model: Any, data: Any, name: str, *, keeps_digits: bool) -> Any:
    """The same for training data, whose labels are numbered and whose targets are put in order."""
    if not isinstance(data, tuple) or len(data) < 2 or is_table(data):
        return read_inputs(model, data, name, keeps_digits=keeps_digits)
    x, y, *rest = data
    if x is not None:
        x = read_inputs(model, x, f"{name}[0]", keeps_digits=keeps_digits)
    if classes := getattr(columns.reader_of(model), "_classes", None):
        y = numbered(y, classes, f"{name}[1]", rest[0] if len(rest) == 1 else None)
    y = columns.in_order(y, columns.expected_targets(model), f"{name}[1]")
    parts = x, *_read_frames((y, *rest), name, schemas_in(model), (), all)
    return getattr(data, "_make", tuple)(parts)  # A named tuple stays one.


def _is_one_table(inputs: Any) -> bool:
    if is_table(inputs):
        return not any(map(is_traced, jax.tree.leaves(inputs)))
    return frames.is_frame(inputs) or hasattr(inputs, "__array__") or hasattr(inputs, "toarray")


def _spells_out_a_table(inputs: Any, schemas: list[Schema]) -> bool:
    """Whether a dict is a row or the columns of a schema's table, and no group of inputs."""
    if not isinstance(inputs, dict):
        return False
    if any(frames.is_frame(value) or isinstance(value, Encoded) for value in inputs.values()):
        return False
    named = (schema for schema in schemas if schema._has_names)
    return any(all(recipe.name in inputs for recipe in schema._used) for schema in named)


def _read_frames(tree: Any, name: str, schemas: list[Schema], own: Any, quantifier: Any) -> Any:
    """Among several arrays and frames, a schema knows its own by `any` or `all` of its columns."""
    leaves = jax.tree.leaves(tree, is_leaf=is_table)
    if not ((schemas or own) and any(map(frames.is_frame, leaves))):
        return tree

    def read(path: Any, leaf: Any) -> Any:
        if not frames.is_frame(leaf):
            return leaf
        names, place = set(frames.names_of(leaf)), path_name(name, path)
        named = (schema for schema in schemas if schema._has_names or quantifier is any)
        if found := [s for s in named if quantifier(r.name in names for r in s._used)]:
            return _encoded(found, leaf, place)
        return frames.selected(leaf, own[0], place) if own and names == set(own[0]) else leaf

    return jax.tree.map_with_path(read, tree, is_leaf=is_table)


def _encoded(schemas: list[Schema], table: Any, name: str) -> Encoded:
    return Encoded({k: v for s in schemas for k, v in s._encode(table, name).parts.items()})


def _refuse_row_as_series(inputs: Any, known: list[frames.Labels], name: str) -> None:
    """pandas gives one row as a series, which would pass for a column."""
    if not hasattr(inputs, "iloc") or inputs.ndim != 1 or inputs.index.dtype.kind in "iuf":
        return
    index = set(frames.labels(inputs.index))
    if any(len(index.intersection(names)) > len(names) / 2 for names in known):
        raise TypeError(
            f"{name} is one row of a frame, as a series. Select it as a data frame: "
            "frame.iloc[[0]]."
        )


def _with_all_digits(model: Any, inputs: Any, name: str) -> Any:
    """A network can then centre a column of timestamps, say, before it is rounded."""
    find = getattr(columns.reader_of(model), "_coarse_columns", None)
    if find is None or not _is_one_table(inputs) or not (is_coarse := find()).any():
        return inputs
    array = as_array(inputs, name)
    if not may_lose_digits(array) or array.shape[1:] != is_coarse.shape:
        return inputs
    rounded = as_dataset(array.astype(np.float64), name)
    rest = np.where(is_coarse, array.astype(np.float64) - rounded, 0)
    return Unrounded(rounded, rest.astype(jnp.result_type(float)))
