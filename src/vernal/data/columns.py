"""The names of the columns that a model without a schema was trained on, and of its targets."""

import weakref
from typing import Any, NamedTuple

import jax
import numpy as np

from vernal.core.partition import partition
from vernal.core.trees import is_traced
from vernal.data.arrays import is_table
from vernal.data.frames import Labels, is_frame, names_of, selected

Columns = tuple[Labels, ...]  # One entry for each data frame.


class Names(NamedTuple):
    inputs: Columns = ()
    targets: Labels = ()


# Neither a user's own module nor a prediction has a field for column names, and adding one would
# change its pytree structure. So they are noted here, under the identity of its arrays, which
# survives `replace`, `partition` and `inference_mode`.
_trained_on: dict[tuple[Any, ...], Names] = {}


def columns_of(data: Any) -> Columns:
    leaves = jax.tree.leaves(data, is_leaf=is_table)
    return tuple(names_of(leaf) for leaf in leaves if is_frame(leaf))


def targets_of(y: Any) -> Labels:
    """The names of several targets. A single one cannot change places."""
    return names_of(y) if is_frame(y) and len(names_of(y)) > 1 else ()


def _identity(model: Any) -> tuple[tuple[Any, ...], list[Any]]:
    params = jax.tree.leaves(partition(model)[0])
    return (type(model), *map(id, params)), params


def remember(model: Any, names: Names) -> None:
    if any(names):
        identity, params = _identity(model)
        for array in params:
            _trained_on[identity] = names
            weakref.finalize(array, _trained_on.pop, identity, None)


def remembered(model: Any) -> Names:
    return _trained_on.get(_identity(model)[0], Names()) if _trained_on else Names()


def names_after(model: Any, given: Names) -> Names:
    """The names of a model once it has been trained further, on data that may have none."""
    earlier = remembered(model)
    return Names(given.inputs or earlier.inputs, given.targets or earlier.targets)


def reader_of(model: Any) -> Any:
    """The module that takes the model's inputs as they come: for an ensemble, its members."""
    return getattr(model, "_reader", model)


def own_columns(model: Any) -> Columns:
    return getattr(reader_of(model), "_input_columns", ())


def expected_targets(model: Any) -> Labels:
    is_any_known = any(names.targets for names in list(_trained_on.values()))
    trained = remembered(model).targets if is_any_known else ()
    return trained or getattr(reader_of(model), "_target_columns", ())


def naming_targets(model: Any, ys: Any) -> Any:
    """So that a score can match a frame of targets to the prediction by name."""
    if (targets := expected_targets(model)) and not any(map(is_traced, jax.tree.leaves(ys))):
        remember(ys, Names(targets=targets))
    return ys


def in_order(y: Any, expected: Labels, name: str) -> Any:
    """A frame of targets with its columns matched by name. One with other names stays as it is."""
    if not (expected and (given := targets_of(y))):
        return y
    has_moved = any(n in expected and (n,) != expected[i : i + 1] for i, n in enumerate(given))
    return selected(y, expected, name) if has_moved else y


def like_first(data: Any, first: Any, name: str) -> Any:
    """Further data of a run, with targets in the order of the first, and the same columns."""
    if all(type(own) is tuple and len(own) > 1 for own in (data, first)):
        data = data[0], in_order(data[1], targets_of(first[1]), f"{name}[1]"), *data[2:]
    check_columns(columns_of(first), columns_of(data), name)
    return data


def check_inputs(model: Any, inputs: Any, name: str) -> None:
    if not isinstance(inputs, np.ndarray) and (given := columns_of(inputs)):
        check_columns(own_columns(model) or remembered(model).inputs, given, name)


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
