"""From the data arguments of `fit` to the batches and the validation rows of a run."""

import numbers
from typing import Any, NamedTuple

import jax
import numpy as np

from vernal.core.counts import positive_count
from vernal.core.trees import is_traced
from vernal.data import columns
from vernal.data.arrays import as_dataset, count_rows
from vernal.train import defaults
from vernal.train.loop import Validation
from vernal.train.mesh import MEMBERS, Layout
from vernal.train.rows import MemberRows, Table, seeds
from vernal.train.state import TrainState
from vernal.train.streams import BatchReader, as_pair, is_stream, row_shapes
from vernal.train.targets import check_targets

_LEAST_CHECK_INTERVAL = 25
# Validation needs no activations kept, so it can take this many training batches at once.
_VALIDATION_BATCHES = 8


class Data(NamedTuple):
    """Checked data. Of a stream, `dataset` is the first batch."""

    dataset: Any
    stream: BatchReader | None
    columns: columns.Columns
    batch_size: int
    held_out: int
    explicit: Any  # Validation data, if any were given.

    @property
    def is_validated(self) -> bool:
        return self.held_out > 0 or self.explicit is not None


def read_data(
    model: Any, data: Any, batch_size: Any, validation: Any, steps: int, layout: Layout
) -> Data:
    is_auto = isinstance(validation, str) and validation == "auto"
    if is_stream(validation):
        raise TypeError("validation must be arrays in memory. Concatenate its batches.")
    stream = None
    if is_stream(data):
        if batch_size is not None:
            raise ValueError("An iterable makes its own batches. Drop batch_size.")
        if isinstance(validation, numbers.Real) and validation:
            raise ValueError(
                f"A share of {validation} cannot be held out of an iterable of batches. "
                "Pass validation=(x, y), or drop it."
            )
        stream = BatchReader(data, steps, layout)
        data, validation = stream.given, None if is_auto else validation
    else:
        data, validation = as_pair(data), defaults.VALIDATION_SHARE if is_auto else validation
        batch_size = None if batch_size is None else positive_count(batch_size, "batch_size")
    inputs = data[:-1] if isinstance(data, tuple) and len(data) > 1 else data
    columns.check_inputs(model, inputs, "data")
    dataset = as_dataset(data, "data") if stream is None else stream.first
    refuse_traced(dataset)
    total = count_rows(dataset)
    held_out, explicit = _read_validation(as_pair(validation), data, dataset)
    usual = defaults.batch_size(total) if stream is None else total
    size = min(batch_size or usual, total - held_out)
    return Data(dataset, stream, columns.columns_of(inputs), size, held_out, explicit)


def refuse_traced(tree: Any) -> None:
    if any(map(is_traced, jax.tree.leaves(tree))):
        raise TypeError("fit cannot run under jit or vmap. Scan the step of vn.make_step instead.")


def _read_validation(validation: Any, data: Any, dataset: Any) -> tuple[int, Any]:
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

    columns.check_columns(columns.columns_of(data), columns.columns_of(validation), "validation")
    explicit = as_dataset(validation, "validation")
    if row_shapes(dataset) != row_shapes(explicit):
        raise ValueError(
            f"Rows of data have the shapes {row_shapes(dataset)}, but rows of validation "
            f"{row_shapes(explicit)}. Give validation data in the same form as data."
        )
    return 0, explicit


def make_feed(
    data: Data, state: TrainState, objective: Any, steps: int, patience: int, layout: Layout
) -> tuple[Table | BatchReader, Validation | None]:
    """What gives each step its batch, and what each member is validated on."""
    check = check_targets(state.model, objective, data.dataset, "data")
    shape, own_seeds = state.step.shape, seeds(state.key)
    if (feed := data.stream) is not None:
        feed.check, pool, rows = check, None, []
    else:
        total = count_rows(data.dataset)
        members = [MemberRows(seed, total, data.held_out, data.batch_size) for seed in own_seeds]
        feed = Table(data.dataset, members, (*shape, data.batch_size), steps, layout)
        pool, rows = feed.data, [member.validation for member in members]
    if not data.is_validated:
        return feed, None
    if data.explicit is not None:
        check_targets(state.model, objective, data.explicit, "validation")
        pool = layout.place(data.explicit)
        rows = [np.arange(count_rows(data.explicit))] * len(own_seeds)
    # Far enough apart for validation to cost a sixth of training, at most.
    every = max(_LEAST_CHECK_INTERVAL, 2 * len(rows[0]) // data.batch_size)
    placed = layout.place(np.reshape(rows, (*shape, -1)).astype(np.int32), MEMBERS)
    piece = _VALIDATION_BATCHES * data.batch_size
    return feed, Validation(pool, placed, piece, np.int32(every), np.int32(patience))
