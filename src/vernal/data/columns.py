"""Refusing a data frame whose columns are not those a model was trained on."""

import weakref
from typing import Any

import jax
import numpy as np

from vernal.core.partition import partition
from vernal.data.arrays import is_frame, is_table

Labels = tuple[str | int, ...]
Columns = tuple[Labels, ...]  # One entry for each data frame.

# A user's own module has no field for column names, and adding one would change its pytree
# structure. So they are noted here, under the identity of the trained arrays, which outlives
# `replace`, `partition` and `inference_mode`.
_trained_on: dict[tuple[Any, ...], Columns] = {}


def labels(names: Any) -> Labels:
    return tuple(name if isinstance(name, str | int) else str(name) for name in names)


def columns_of(data: Any) -> Columns:
    leaves = jax.tree.leaves(data, is_leaf=is_table)
    return tuple(labels(leaf.columns) for leaf in leaves if is_frame(leaf))


def _identity(model: Any) -> tuple[tuple[Any, ...], list[Any]]:
    params = jax.tree.leaves(partition(model)[0])
    return (type(model), *map(id, params)), params


def remember_columns(model: Any, columns: Columns) -> None:
    if columns:
        identity, params = _identity(model)
        for array in params:
            _trained_on[identity] = columns
            weakref.finalize(array, _trained_on.pop, identity, None)


def remembered_columns(model: Any) -> Columns:
    return _trained_on.get(_identity(model)[0], ()) if _trained_on else ()


def expected_columns(model: Any) -> Columns:
    own = getattr(model, "_input_columns", ())
    return own or remembered_columns(model)


def check_inputs(model: Any, inputs: Any, name: str) -> None:
    if not isinstance(inputs, np.ndarray) and (given := columns_of(inputs)):
        check_columns(expected_columns(model), given, name)


def check_columns(expected: Columns, given: Columns, name: str) -> None:
    """Either side may have further frames, since an objective can read more than the model does."""
    fewer, more = sorted((expected, given), key=len)
    remaining = iter(more)
    if all(frame in remaining for frame in fewer):
        return
    if len(expected) == len(given):
        old, new = next(pair for pair in zip(expected, given, strict=True) if pair[0] != pair[1])
    else:
        pairs = ((old, new) for old in expected for new in given)
        old, new = max(pairs, key=lambda pair: (pair[0] != pair[1], len({*pair[0]} & {*pair[1]})))
    missing, extra = [c for c in old if c not in new], [c for c in new if c not in old]
    faults = [
        f"{kind} {names}" for kind, names in (("missing", missing), ("extra", extra)) if names
    ]
    raise ValueError(
        f"The columns of {name} differ from those in training: "
        f"{', '.join(faults) or f'their order is {list(new)}'}. "
        f"Select them with frame[{list(old)}]."
    )
