"""The validation rows of a run, in pieces of one shape."""

from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vernal.data.table import Table
from vernal.train.loop import Arrays
from vernal.train.mesh import MEMBERS, Layout
from vernal.train.scoring import Piece, Scorer
from vernal.train.state import TrainState, one_member

_LEAST_CHECK_INTERVAL = 25
# Validation needs no activations kept, so it can take this many training batches at once.
_BATCHES_IN_PIECE = 8
_LARGEST_USUAL_BATCH = 256
_KEPT_BYTES = 2**25  # Pieces that take more are gathered anew for each check.


class Validation:
    """What a run is checked on, `every` so many steps.

    Args:
        rows: Gives the numbers in `table` of the validation rows from a start up to a stop, for
            each member or for all alike.
        count: The number of validation rows.
        batch_size: The rows in a training batch, and `padded_size` those with its padding.
    """

    def __init__(
        self,
        table: Table,
        rows: Callable[[int, int], np.ndarray],
        count: int,
        *,
        objective: Any,
        state: TrainState,
        batch_size: int,
        padded_size: int,
        patience: int,
        layout: Layout,
    ) -> None:
        # Far enough apart for validation to cost a sixth of training, at most.
        self.every = max(_LEAST_CHECK_INTERVAL, 2 * count // batch_size)
        self.patience = layout.place(np.int32(patience))
        self._table, self._rows, self._count, self._layout = table, rows, count, layout
        self._starts = range(0, count, _BATCHES_IN_PIECE * batch_size)
        # A piece of very large batches would be mostly padding.
        enough = max(_BATCHES_IN_PIECE * _LARGEST_USUAL_BATCH, 1 << (count - 1).bit_length())
        self._size = min(_BATCHES_IN_PIECE * padded_size, enough)
        block = min(padded_size, _LARGEST_USUAL_BATCH)
        self._scorer = Scorer(objective, one_member(state), table, self._size, block, layout)
        self._zeros = layout.place(np.zeros(state.step.shape, jnp.result_type(float)), MEMBERS)
        piece_bytes = state.step.size * self._size * table.row_bytes
        self._keeps_pieces = len(self._starts) <= max(1, _KEPT_BYTES // piece_bytes)
        self._kept: list[tuple[Piece, int]] = []

    def loss(self, state: Arrays) -> Any:
        """Each member's mean loss. Where it can, it does not wait for the devices."""
        loss = self._zeros
        for piece, count in self._pieces():
            if not self._keeps_pieces:
                jax.block_until_ready(loss)  # Or the pieces would pile up.
            loss = self._scorer.add(loss, state, piece, count)
        return loss

    def _pieces(self) -> Iterable[tuple[Piece, int]]:
        if self._keeps_pieces and not self._kept:
            self._kept = list(map(self._piece, self._starts))
        return self._kept or map(self._piece, self._starts)

    def _piece(self, start: int) -> tuple[Piece, int]:
        count = min(self._starts.step, self._count - start)
        rows = self._rows(start, start + count)[..., np.arange(self._size) % count]
        axes = [MEMBERS] * (rows.ndim - 1)
        data, first_row = self._layout.place((self._table.take(rows), rows[..., 0]), *axes)
        counts = self._layout.place((np.int32(count), np.asarray(self._count, self._zeros.dtype)))
        return Piece(data, first_row, *counts), count
