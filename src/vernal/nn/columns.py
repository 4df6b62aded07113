"""Refusing a data frame whose columns are not those a model was trained on."""

import weakref
from typing import Any

import jax

from vernal.nn.data import is_frame, is_table

Columns = tuple[str, ...]

# A user's own module has no field for column names, and adding one would change its pytree
# structure. So `fit` notes them here, by the identity of the model that it returns.
_trained_on: dict[int, Columns] = {}


def columns_of(data: Any) -> Columns | None:
    frames = [leaf for leaf in jax.tree.leaves(data, is_leaf=is_table) if is_frame(leaf)]
    return tuple(str(name) for frame in frames for name in frame.columns) or None


def remember_columns(model: Any, columns: Columns | None) -> None:
    if columns is not None and hasattr(model, "__weakref__"):
        _trained_on[id(model)] = columns
        weakref.finalize(model, _trained_on.pop, id(model), None)


def expected_columns(model: Any) -> Columns | None:
    own = getattr(getattr(model, "members", model), "_input_columns", None)
    return _trained_on.get(id(model), own)


def check_columns(expected: Columns | None, data: Any, name: str) -> None:
    given = columns_of(data)
    if expected is None or given is None or given == expected:
        return
    missing = [column for column in expected if column not in given]
    extra = [column for column in given if column not in expected]
    faults = [
        f"{kind} {names}" for kind, names in (("missing", missing), ("extra", extra)) if names
    ]
    raise ValueError(
        f"The columns of {name} differ from those in training: "
        f"{', '.join(faults) or f'their order is {list(given)}'}. "
        f"Select them with frame[{list(expected)}]."
    )
