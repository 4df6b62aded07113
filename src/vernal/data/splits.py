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
from vernal.data.windows import Windows, WindowTable


class Data(NamedTuple):
    """Checked data. Of `batches`, `dataset` is the first, and of `windows` it is a sample."""

    dataset: Any
    batches: Batches | None
    names: columns.Names
    held_out: int
    explicit: Any  # Validation data, if any were given.
    windows: WindowTable | None = None
    validation_windows: WindowTable | None = None  # Then `explicit` is a sample of them.

    @property
    def total(self) -> int:
        """The number of rows, or of those in the first batch."""
        return len(self.windows) if self.windows else count_rows(self.dataset)

    def contents(self) -> tuple[Any, Any]:
        """The arrays that tell these data, and these validation data, from others."""
        pairs = (self.windows, self.dataset), (self.validation_windows, self.explicit)
        first, second = (windows.contents() if windows else arrays for windows, arrays in pairs)
        return first, second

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
    batches = windows = later = None
    if isinstance(validation, Windows):
        later = WindowTable(validation, read).for_validation()
    if isinstance(data, Windows):
        windows, validation = WindowTable(data, read), usual_share if is_auto else validation
        if isinstance(validation, numbers.Real | str) and _held_out(validation, len(windows)):
            windows, later = windows.split(float(validation))
        data = windows.sample
    elif yields_batches(data):
        if isinstance(validation, numbers.Real) and validation:
            raise ValueError(
                f"A fraction of {validation} cannot be held out of an iterable of batches. Pass "
                "validation=(x, y), or drop it."
            )
        batches = Batches(data, read)
        data, validation = batches.given, None if is_auto else validation
    else:
        data, validation = read(as_pair(data), "data"), usual_share if is_auto else validation
    inputs, y = (data[:-1], data[1]) if isinstance(data, tuple) and len(data) > 1 else (data, None)
    columns.check_inputs(model, inputs, "data")
    dataset = as_examples(data, "data") if batches is None else batches.first
    refuse_traced(dataset)
    if later:
        held_out, explicit = 0, _in_form_of(dataset, later.sample)
    else:
        held_out, explicit = _read_validation(as_pair(validation), data, dataset, read)
    names = columns.Names(columns.columns_of(inputs), columns.targets_of(y))
    if windows:
        names = names._replace(inputs=windows.columns)
        columns.check_columns(columns.remembered(model).inputs, windows.columns, "data")
        columns.check_columns(windows.columns, later.columns if later else (), "validation")
    return Data(dataset, batches, names, held_out, explicit, windows, later)


def refuse_traced(tree: Any) -> None:
    if any(map(is_traced, jax.tree.leaves(tree))):
        raise TypeError("fit cannot run under jit or vmap. Scan the step of vn.make_step instead.")


def _read_validation(validation: Any, data: Any, dataset: Any, read: Any) -> tuple[int, Any]:
    """The number of rows to hold out, and the explicit validation data if there are any."""
    if validation is None:
        return 0, None
    if isinstance(validation, numbers.Real | str):
        return _held_out(validation, count_rows(dataset)), None
    validation = columns.like_first(read(validation, "validation"), data, "validation")
    return 0, _in_form_of(dataset, as_examples(validation, "validation"))


def _held_out(share: Any, total: int) -> int:
    if isinstance(share, bool | str) or not 0 <= float(share) < 1:
        raise ValueError(
            f"validation must be a fraction between 0 and 1, data, or None, not {share!r}."
        )
    held_out = max(1, round(float(share) * total)) if share else 0
    if held_out >= total:
        raise ValueError(
            f"Holding out {held_out} of {total} rows leaves no rows to train on. Pass a smaller "
            "fraction, or validation=None."
        )
    return held_out


def _in_form_of(dataset: Any, explicit: Any) -> Any:
    if _essence(dataset, explicit) != _essence(explicit, dataset):
        raise ValueError(
            f"Rows of data have the shapes {row_shapes(dataset)}, but rows of validation have "
            f"{row_shapes(explicit)}. Give validation data in the same form as data."
        )
    return explicit


def _essence(dataset: Any, other: Any) -> Any:
    """The shapes of rows, but for censoring, and for weights that the other data lack."""
    dataset = jax.tree.map(
        lambda part: part.low if isinstance(part, Between) else part,
        dataset,
        is_leaf=lambda part: isinstance(part, Between),
    )
    lacks_weights = type(other) is tuple and len(other) == 2
    return row_shapes(dataset[:2] if lacks_weights and has_weights(dataset) else dataset)
