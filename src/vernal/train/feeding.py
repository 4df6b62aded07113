"""From checked data to the batches and the validation rows of a run."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from vernal.core.counts import positive_count
from vernal.data.arrays import count_rows
from vernal.data.shuffling import Rows
from vernal.data.splits import Data
from vernal.data.table import Table
from vernal.data.weights import has_weights, row_weights
from vernal.objectives.padding import Padded, Unbiased, can_pad, is_ready_made
from vernal.train import defaults
from vernal.train.feeds import BatchFeed, TableFeed
from vernal.train.loop import Step
from vernal.train.mesh import Layout
from vernal.train.state import TrainState
from vernal.train.step import Rule
from vernal.train.targets import check_targets
from vernal.train.validation import HeldOut

# A batch of all the rows is padded to a multiple of 64, or if it is large by at most an eighth.
_LEAST_GRAIN, _GRAINS_IN_OCTAVE = 64, 8


class Sizes(NamedTuple):
    """The rows in a batch, and the size to pad it to if there are fewer than were asked for."""

    batch: int
    padded: int


def training_rows(data: Data) -> int | None:
    """How many each member trains on. Nobody knows for an iterable."""
    return count_rows(data.dataset) - data.held_out if data.batches is None else None


def chosen_sizes(data: Data, asked: Any) -> Sizes:
    total = count_rows(data.dataset)
    if (rows := training_rows(data)) is None:
        if asked is not None:
            raise ValueError("An iterable makes its own batches. Drop batch_size.")
        return Sizes(total, total)
    size = defaults.batch_size(total) if asked is None else positive_count(asked, "batch_size")
    grain = max(_LEAST_GRAIN, (1 << rows.bit_length() - 1) // _GRAINS_IN_OCTAVE)
    return Sizes(min(size, rows), min(size, -(-rows // grain) * grain))


def check_data(data: Data, model: Any, objective: Any, judge: Any) -> Callable[[Any, str], None]:
    """`judge` is the validation objective, if there is one. The result checks further batches."""
    check = check_targets(model, objective, data.dataset, "data", is_batch=data.batches is not None)
    if data.explicit is not None:
        check_targets(model, judge or objective, data.explicit, "validation")
    elif data.held_out and judge is not None:
        check_targets(model, judge, data.dataset, "data")
    return check


def make_feed(
    data: Data,
    check: Callable[[Any, str], None],
    rows: Rows,
    sizes: Sizes,
    rule: Rule,
    member: TrainState,
    steps: range,
    layout: Layout,
) -> TableFeed | BatchFeed:
    """What gives each of these steps its batch."""
    objective = rule.objective
    if data.batches is not None:
        make_step = functools.partial(Step, rule, member, layout=layout, is_shared=True)
        return BatchFeed(data.batches, check, make_step, len(steps), layout)
    table = Table(_with_unit_weights(data.dataset, objective))
    is_sampled = sizes.batch < len(table) - data.held_out
    wrapped = Unbiased if is_sampled and _is_weighted(data.dataset, objective) else lambda f: f
    # If the model or the data are at fault, the error should show the true shapes.
    with contextlib.suppress(Exception):
        # A full batch is treated as a padded one too, so that growing data keep their program.
        if can_pad(objective, member.model, table.shapes(1), member.key):
            padded = rule._replace(objective=wrapped(Padded(objective, np.int32(sizes.batch))))
            return TableFeed(
                table, rows, Step(padded, member, table.shapes(sizes.padded), layout), steps, layout
            )
    rule = rule._replace(objective=wrapped(rule.objective))
    return TableFeed(
        table, rows, Step(rule, member, table.shapes(sizes.batch), layout), steps, layout
    )


def held_out(data: Data, rows: Rows, objective: Any) -> HeldOut:
    """What each member is validated on."""
    if data.explicit is None:
        dataset, numbers, count = data.dataset, rows.held_out, data.held_out
    else:
        dataset, count = data.explicit, count_rows(data.explicit)
        numbers = functools.partial(np.arange, dtype=np.int32)
    dataset = _with_unit_weights(dataset, objective)
    weights = row_weights(dataset[2]) if _is_weighted(dataset, objective) else None
    return HeldOut(Table(dataset), numbers, count, weights)


def _is_weighted(dataset: Any, objective: Any) -> bool:
    """To another objective, a third array may be anything."""
    return is_ready_made(objective) and has_weights(dataset)


def _with_unit_weights(dataset: Any, objective: Any) -> Any:
    """With weights whose mean is 1."""
    if not _is_weighted(dataset, objective):
        return dataset
    weights = np.asarray(dataset[2], np.float64)
    return *dataset[:2], (weights / weights.mean()).astype(jnp.result_type(float))
