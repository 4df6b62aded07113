"""Noticing a learned distribution that the default optimiser could not carry to its data."""

import warnings
from typing import Any

import equinox as eqx
import jax
import numpy as np

from vernal.core.partition import combine, partition, walk
from vernal.core.programs import run, shapes_of
from vernal.data.table import Table
from vernal.nn.learnable import Learnable
from vernal.objectives import nll
from vernal.objectives.padding import Padded, can_pad
from vernal.train import defaults

_MOST_ROWS = 4096
_FURTHER = 0.1  # The share of the way travelled by which the probe continues.
_NOTICEABLE_NATS = 0.01


def warn_if_short_of_the_data(start: Any, end: Any, data: Any, steps: int) -> None:
    """Adam's steps have a bounded length, and a `Learnable` has no weights to multiply them."""
    before, after = (jax.tree.leaves(_learned(model)) for model in (start, end))
    moves = (np.abs(np.asarray(b) - np.asarray(a)) for a, b in zip(before, after, strict=True))
    reach = defaults.reach(steps)
    if not any((move > reach / 4).any() for move in moves):
        return
    if _gain_on_some_rows(start, end, Table(data)) > _NOTICEABLE_NATS:
        warnings.warn(
            f"Training ended before a Learnable reached the data: in {steps} steps the default "
            f"optimiser moves a parameter by about {reach:.3g} at most. Initialise it nearer to "
            "the data, standardise the data, or pass more steps or an optimizer with a larger "
            "learning rate.",
            stacklevel=4,
        )


def _learned(model: Any) -> Any:
    """The `raw` arrays of each `Learnable`, with None in place of all other leaves."""
    paths = {node.path for node in walk(model) if isinstance(node.value, Learnable)}

    def kept(path: Any, leaf: Any) -> Any:
        return leaf if path[:-2] in paths and path[-2].name == "raw" else None

    return jax.tree.map_with_path(kept, partition(model)[0])


def _gain_on_some_rows(start: Any, end: Any, table: Table) -> Any:
    rows, objective = np.arange(0, len(table), -(-len(table) // _MOST_ROWS)), nll
    if can_pad(nll, *shapes_of((eqx.nn.inference_mode(end), table.shapes(1), jax.random.key(0)))):
        rows, objective = np.resize(rows, _MOST_ROWS), Padded(nll, np.int32(len(rows)))
    return run(_gain, objective, start, end, table.take(rows), remembers=True)


def _gain(objective: Any, start: Any, end: Any, data: Any) -> Any:
    """How much the loss falls further along the way travelled. At an optimum it rises."""
    further = jax.tree.map(lambda a, b: b + _FURTHER * (b - a), _learned(start), _learned(end))
    now, then = (
        objective(eqx.nn.inference_mode(model), data, jax.random.key(0))[0]
        for model in (end, combine(further, end))
    )
    return now - then
