"""From checked data to the batches and the validation rows of a run."""

import contextlib
import functools
from typing import Any

import numpy as np

from vernal.core.counts import positive_count
from vernal.data.arrays import count_rows
from vernal.data.shuffling import Rows
from vernal.data.splits import Data
from vernal.data.table import Table
from vernal.objectives.padding import Padded, can_pad
from vernal.train import defaults
from vernal.train.feeds import BatchFeed, TableFeed
from vernal.train.loop import Step
from vernal.train.mesh import Layout
from vernal.train.state import TrainState, one_member
from vernal.train.targets import check_targets
from vernal.train.validation import Validation

# A batch of all the rows is padded to a multiple of 64, or if it is large by at most an eighth.
_LEAST_GRAIN, _GRAINS_IN_OCTAVE = 64, 8


def chosen_batch_sizes(data: Data, asked: Any) -> tuple[int, int]:
    """The rows in a batch, and the size to pad it to if there are fewer than were asked for."""
    total = count_rows(data.dataset)
    if data.batches is not None:
        if asked is not None:
            raise ValueError("An iterable makes its own batches. Drop batch_size.")
        return total, total
    size = defaults.batch_size(total) if asked is None else positive_count(asked, "batch_size")
    rows = total - data.held_out
    grain = max(_LEAST_GRAIN, (1 << rows.bit_length() - 1) // _GRAINS_IN_OCTAVE)
    return min(size, rows), min(size, -(-rows // grain) * grain)


def make_feed(
    data: Data,
    sizes: tuple[int, int],
    state: TrainState,
    objective: Any,
    optimizer: Any,
    steps: int,
    patience: int,
    layout: Layout,
) -> tuple[TableFeed | BatchFeed, Validation | None]:
    """What gives each step its batch, and what each member is validated on."""
    check = check_targets(state.model, objective, data.dataset, "data")
    if data.explicit is not None:
        check_targets(state.model, objective, data.explicit, "validation")
    member, table, (batch_size, padded_size) = one_member(state), Table(data.dataset), sizes
    rows = Rows(state.key, len(table), data.held_out, batch_size)
    if data.batches is not None:
        make_step = functools.partial(
            Step, objective, optimizer, member, layout=layout, is_shared=True
        )
        feed = BatchFeed(data.batches, check, make_step, steps, layout)
    else:
        step = _table_step(objective, optimizer, member, table, sizes, layout)
        feed = TableFeed(table, rows, step, steps, layout)
    if not data.is_validated:
        return feed, None
    if data.explicit is None:
        held_out = table, rows.held_out, data.held_out
    else:
        in_order = functools.partial(np.arange, dtype=np.int32)
        held_out = Table(data.explicit), in_order, count_rows(data.explicit)
    return feed, Validation(
        *held_out,
        objective=objective,
        state=state,
        batch_size=batch_size,
        padded_size=padded_size,
        patience=patience,
        layout=layout,
    )


def _table_step(
    objective: Any,
    optimizer: Any,
    member: TrainState,
    table: Table,
    sizes: tuple[int, int],
    layout: Layout,
) -> Step:
    """A full batch is treated as a padded one too, so that growing data keep their program."""
    batch_size, padded_size = sizes
    # If the model or the data are at fault, the error should show the true shapes.
    with contextlib.suppress(Exception):
        if can_pad(objective, member.model, table.shapes(1), member.key):
            padded = Padded(objective, np.int32(batch_size))
            return Step(padded, optimizer, member, table.shapes(padded_size), layout)
    return Step(objective, optimizer, member, table.shapes(batch_size), layout)
