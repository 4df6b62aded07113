"""From the data arguments of `fit` to checked training and validation data."""

import functools
import numbers
from typing import Any, NamedTuple

import jax

from vernal.core.trees import is_traced
from vernal.data import columns
from vernal.data.arrays import count_rows
from vernal.data.batches import Batches, as_pair, row_shapes, yields_batches
from vernal.data.between import Between
from vernal.data.inputs import read_examples
from vernal.data.targets import as_examples
from vernal.data.weights import has_weights


class Data(NamedTuple):
    """Checked data. Of an iterable of `batches`, `dataset` is the first batch."""

    dataset: Any
    batches: Batches | None
    names: columns.Names
    held_out: int
    explicit: Any  # Validation data, if any were given.

    @property
    def is_validated(self) -> bool:
        return self.held_out > 0 or self.explicit is not None


def read_data(
    model: Any, data: Any, validation: Any, usual_share: float, *, keeps_digits: bool
) -> Data:
    """Unless it `keeps_digits`, a table of numbers stays one array, as an objective may expect."""
    read = functools.partial(read_examples, model, keeps_digits=keeps_digits)
    is_auto = isinstance(validation, str) and validation == "auto"
    if yields_batches(validation):
        raise TypeError("validation must be arrays in memory. Concatenate its batches.")
    batches = None
    if yields_batches(data):
        if isinstance(validation, numbers.Real) and validation:
            raise ValueError(
                f"A share of {validation} cannot be held out of an iterable of batches. "
                "Pass validation=(x, y), or drop it."
            )
        batches = Batches(data, read)
        data, validation = batches.given, None if is_auto else validation
    else:
        data, validation = read(as_pair(data), "data"), usual_share if is_auto else validation
    inputs, y = (data[:-1], data[1]) if isinstance(data, tuple) and len(data) > 1 else (data, None)
    columns.check_inputs(model, inputs, "data")
    dataset = as_examples(data, "data") if batches is None else batches.first
    refuse_traced(dataset)
    held_out, explicit = _read_validation(as_pair(validation), data, dataset, read)
    names = columns.Names(columns.columns_of(inputs), columns.targets_of(y))
    return Data(dataset, batches, names, held_out, explicit)


def refuse_traced(tree: Any) -> None:
    if any(map(is_traced, jax.tree.leaves(tree))):
        raise TypeError("fit cannot run under jit or vmap. Scan the step of vn.make_step instead.")


def _read_validation(validation: Any, data: Any, dataset: Any, read: Any) -> tuple[int, Any]:
    """The number of rows to hold out, and the explicit validation data if there are any."""
    total = count_rows(dataset)
    if validation is None:
        return 0, None
    if isinstance(validation, numbers.Real | str):
        if isinstance(validation, bool | str) or not 0 <= float(validation) < 1:
            raise ValueError(
                f"validation must be a share between 0 and 1, data, or None, not {validation!r}."
            )
        held_out = max(1, round(float(validation) * total)) if validation else 0
        if held_out >= total:
            raise ValueError(
                f"Holding out {held_out} of {total} rows leaves no rows to train on. "
                "Pass a smaller share, or validation=None."
            )
        return held_out, None

    validation = columns.like_first(read(validation, "validation"), data, "validation")
    explicit = as_examples(validation, "validation")
    if _essence(dataset, explicit) != _essence(explicit, dataset):
        raise ValueError(
            f"Rows of data have the shapes {row_shapes(dataset)}, but rows of validation "
            f"{row_shapes(explicit)}. Give validation data in the same form as data."
        )
    return 0, explicit


def _essence(dataset: Any, other: Any) -> Any:
    """The shapes of rows, but for censoring, and for weights that the other data lack."""
    dataset = jax.tree.map(
        lambda part: part.low if isinstance(part, Between) else part,
        dataset,
        is_leaf=lambda part: isinstance(part, Between),
    )
    lacks_weights = type(other) is tuple and len(other) == 2
    return row_shapes(dataset[:2] if lacks_weights and has_weights(dataset) else dataset)
