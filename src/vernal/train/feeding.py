"""From checked data to the batches and the validation rows of a run."""

import contextlib
import functools
from typing import Any, NamedTuple

import numpy as np

from vernal.core.counts import positive_count
from vernal.data.arrays import count_rows
from vernal.data.columns import reader_of
from vernal.data.shuffling import Rows
from vernal.data.splits import Data
from vernal.data.table import Table
from vernal.data.weights import row_weights
from vernal.objectives.padding import Padded, can_pad, is_ready_made
from vernal.train import defaults
from vernal.train.feeds import BatchFeed, TableFeed
from vernal.train.loop import Step
from vernal.train.mesh import Layout
from vernal.train.state import TrainState
from vernal.train.step import Rule
from vernal.train.targets import TargetCheck, check_targets
from vernal.train.validation import HeldOut
from vernal.train.weighting import Unbiased, with_unit_weights

# A batch of all the rows is padded to a multiple of 64, or if it is large by at most an eighth.
_LEAST_GRAIN, _GRAINS_IN_OCTAVE = 64, 8


class Sizes(NamedTuple):
    """The rows in a batch, and the size to pad it to if there are fewer than were asked for."""

    batch: int
    padded: int


def training_rows(data: Data) -> int | None:
    """The number of rows that each member trains on, or None for an iterable."""
    return data.total - data.held_out if data.batches is None else None


def chosen_sizes(data: Data, asked: Any) -> Sizes:
    total = data.total
    if (rows := training_rows(data)) is None:
        if asked is not None:
            raise ValueError("An iterable makes its own batches. Drop batch_size.")
        return Sizes(total, total)
    size = defaults.batch_size(total) if asked is None else positive_count(asked, "batch_size")
    grain = max(_LEAST_GRAIN, (1 << rows.bit_length() - 1) // _GRAINS_IN_OCTAVE)
    return Sizes(min(size, rows), min(size, -(-rows // grain) * grain))


def check_data(
    data: Data, model: Any, objective: Any, validation_objective: Any
) -> tuple[TargetCheck, TargetCheck]:
    """The checks that training and validation have passed."""
    check = check_targets(model, objective, data.dataset, "data", is_batch=data.batches is not None)
    for piece, name in data.windows.named_pieces() if data.windows else ():
        check(piece, name)
    if data.explicit is not None:
        return check, check_targets(model, validation_objective, data.explicit, "validation")
    if data.held_out and validation_objective is not objective:
        return check, check_targets(model, validation_objective, data.dataset, "data")
    return check, check


def make_feed(
    data: Data,
    check: TargetCheck,
    rows: Rows,
    sizes: Sizes,
    rule: Rule,
    member: TrainState,
    steps: range,
    layout: Layout,
) -> TableFeed | BatchFeed:
    """What gives each of these steps its batch."""
    if data.batches is not None:
        make_step = functools.partial(Step, rule, member, layout=layout, is_shared=True)
        return BatchFeed(data.batches, check, make_step, len(steps), layout)
    dataset = with_unit_weights(data.dataset, rule.objective)
    table = data.windows or Table(dataset)

    def feed(objective: Any, size: int) -> TableFeed:
        if check.is_weighted and sizes.batch < len(table) - data.held_out:
            objective = Unbiased.on(objective, dataset)
        step = Step(rule._replace(objective=objective), member, table.shapes(size), layout)
        return TableFeed(table, rows, step, steps, layout)

    # If the model or the data are at fault, the error should show the true shapes.
    with contextlib.suppress(Exception):
        # A full batch is treated as a padded one too, so that growing data keep their program.
        if can_pad(rule.objective, member.model, table.shapes(1), member.key):
            return feed(Padded(rule.objective, np.int32(sizes.batch)), sizes.padded)
    return feed(rule.objective, sizes.batch)


def held_out(data: Data, rows: Rows, check: TargetCheck, model: Any) -> HeldOut:
    """What each member is validated on. `check` is that of the validation objective."""
    numbers = functools.partial(np.arange, dtype=np.int32)
    if windows := data.validation_windows:
        return HeldOut(windows, numbers, len(windows), None)
    if data.explicit is None:
        dataset, numbers, count = data.dataset, rows.held_out, data.held_out
    else:
        dataset, count = data.explicit, count_rows(data.explicit)
    find_outliers = getattr(reader_of(model), "_wild_rows", None)
    if (
        find_outliers
        and is_ready_made(check.objective)
        and (is_outlier := find_outliers(*dataset[:2])).any()
    ):
        numbers = functools.partial(_without_outliers, numbers, is_outlier)
    dataset = with_unit_weights(dataset, check.objective)
    weights = row_weights(np.asarray(dataset[2])) if check.is_weighted else None
    return HeldOut(Table(dataset), numbers, count, weights)


def _without_outliers(numbers: Any, is_outlier: np.ndarray, start: int, stop: int) -> np.ndarray:
    """With a member's other rows in place of outliers, which would decide its checkpoint."""
    rows = np.array(numbers(start, stop))
    for own in rows.reshape(-1, rows.shape[-1]):
        if not (is_replaced := is_outlier[own]).all():
            own[is_replaced] = np.resize(own[~is_replaced], is_replaced.sum())
    return rows
