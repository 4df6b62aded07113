"""From checked data to the batches and the validation rows of a run."""

from typing import Any

import numpy as np

from vernal.core.counts import positive_count
from vernal.data.arrays import count_rows
from vernal.data.shuffling import MemberRows, seeds
from vernal.data.splits import Data
from vernal.train import defaults
from vernal.train.feeds import BatchFeed, TableFeed
from vernal.train.loop import Validation
from vernal.train.mesh import MEMBERS, Layout
from vernal.train.state import TrainState
from vernal.train.targets import check_targets

_LEAST_CHECK_INTERVAL = 25
# Validation needs no activations kept, so it can take this many training batches at once.
_VALIDATION_BATCHES = 8


def chosen_batch_size(data: Data, asked: Any) -> int:
    total = count_rows(data.dataset)
    if data.batches is not None:
        if asked is not None:
            raise ValueError("An iterable makes its own batches. Drop batch_size.")
        return total
    size = defaults.batch_size(total) if asked is None else positive_count(asked, "batch_size")
    return min(size, total - data.held_out)


def make_feed(
    data: Data,
    batch_size: int,
    state: TrainState,
    objective: Any,
    steps: int,
    patience: int,
    layout: Layout,
) -> tuple[TableFeed | BatchFeed, Validation | None]:
    """What gives each step its batch, and what each member is validated on."""
    check = check_targets(state.model, objective, data.dataset, "data")
    shape, own_seeds = state.step.shape, seeds(state.key)
    if data.batches is not None:
        feed, pool, rows = BatchFeed(data.batches, check, steps, layout), None, []
    else:
        total = count_rows(data.dataset)
        members = [MemberRows(seed, total, data.held_out, batch_size) for seed in own_seeds]
        feed = TableFeed(data.dataset, members, (*shape, batch_size), steps, layout)
        pool, rows = feed.data, [member.validation for member in members]
    if not data.is_validated:
        return feed, None
    if data.explicit is not None:
        check_targets(state.model, objective, data.explicit, "validation")
        pool = layout.place(data.explicit)
        rows = [np.arange(count_rows(data.explicit))] * len(own_seeds)
    # Far enough apart for validation to cost a sixth of training, at most.
    every = max(_LEAST_CHECK_INTERVAL, 2 * len(rows[0]) // batch_size)
    placed = layout.place(np.reshape(rows, (*shape, -1)).astype(np.int32), MEMBERS)
    piece = _VALIDATION_BATCHES * batch_size
    return feed, Validation(pool, placed, piece, np.int32(every), np.int32(patience))
