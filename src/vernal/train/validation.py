"""The validation rows of a run, in pieces of one shape."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.programs import compiled
from vernal.data.table import Table
from vernal.train.best import Patience
from vernal.train.members import Arrays
from vernal.train.mesh import MEMBERS, Layout
from vernal.train.optimizers import places_of_validation_loss
from vernal.train.scoring import Piece, Scorer
from vernal.train.state import TrainState

LEAST_CHECK_INTERVAL = 25
# Validation needs no activations kept, so it can take this many training batches at once.
_BATCHES_IN_PIECE = 8
_LARGEST_USUAL_BATCH = 256
_KEPT_BYTES = 2**25  # Pieces that take more are gathered anew for each check.


class HeldOut(NamedTuple):
    """`count` rows of a table, and the weight of each row in the table if the loss is weighted.

    `rows` gives their numbers from a start up to a stop, for each member or for all alike.
    """

    table: Table
    rows: Callable[[int, int], np.ndarray]
    count: int  # pyright: ignore[reportIncompatibleMethodOverride]
    weights: np.ndarray | None


class Validation:
    """What a run is checked on, `every` so many steps.

    Args:
        batch_size: The rows in a training batch, and `padded_size` those with its padding.

    Attributes:
        names: "loss", and those of the objective's logs.
    """

    def __init__(
        self,
        held_out: HeldOut,
        objective: Any,
        member: TrainState,
        batch_size: int,
        padded_size: int,
        patience: Patience,
        layout: Layout,
    ) -> None:
        table, numbers, count, self._weights = held_out

        def rows(start: int, stop: int) -> np.ndarray:
            # A lone member's rows are as good as shared, and so share the program too.
            own = numbers(start, stop)
            return own.ravel() if len(own) == 1 else own

        # Far enough apart for validation to cost a sixth of training, at most.
        self.every = max(LEAST_CHECK_INTERVAL, 2 * count // batch_size)
        steps, first_steps = patience
        self.patience = Patience(layout.place(steps), layout.place(first_steps, MEMBERS))
        self._table, self._rows, self._count, self._layout = table, rows, count, layout
        self._total = count if self._weights is None else self._weights[rows(0, count)].sum(-1)
        self._starts = range(0, count, _BATCHES_IN_PIECE * batch_size)
        # A piece of very large batches would be mostly padding.
        enough = max(_BATCHES_IN_PIECE * _LARGEST_USUAL_BATCH, 1 << (count - 1).bit_length())
        self._size = min(_BATCHES_IN_PIECE * padded_size, enough)
        block = min(padded_size, _LARGEST_USUAL_BATCH)
        self._scorer = Scorer(objective, member, table, self._size, block, layout)
        self.names = self._scorer.names(min(self._starts.step, count))
        if "step" in self.names:
            raise ValueError(
                "The log 'step' takes a reserved name: in validation it would be kept as "
                "'validation_step', which holds the steps of the checks. Choose another."
            )
        zeros = np.zeros((len(first_steps), len(self.names)), jnp.result_type(float))
        self._zeros = layout.place(zeros, MEMBERS)
        self._listeners = places_of_validation_loss(member.opt_state)
        piece_bytes = len(first_steps) * self._size * table.row_bytes
        self._keeps_pieces = len(self._starts) <= max(1, _KEPT_BYTES // piece_bytes)
        self._kept: list[tuple[Piece, int]] = []

    def scores(self, state: Arrays) -> Any:
        """Each member's mean loss and logs. Where it can, it does not wait for the devices."""
        scores = self._zeros
        for piece, count in self._pieces():
            if not self._keeps_pieces:
                jax.block_until_ready(scores)  # Or the pieces would pile up.
            scores = self._scorer.add(scores, state, piece, count)
        return scores

    def passed_on(self, state: Arrays, scores: Any) -> Arrays:
        """With the loss in each `on_validation` of the optimiser."""
        if not self._listeners:
            return state
        loss, leaves = compiled(_losses, self._layout)(scores), enumerate(state.opt_state)
        return state._replace(opt_state=[loss if at in self._listeners else x for at, x in leaves])

    def _pieces(self) -> Iterable[tuple[Piece, int]]:
        if self._keeps_pieces and not self._kept:
            self._kept = list(map(self._piece, self._starts))
        return self._kept or map(self._piece, self._starts)

    def _piece(self, start: int) -> tuple[Piece, int]:
        count = min(self._starts.step, self._count - start)
        rows = self._rows(start, start + count)[..., np.arange(self._size) % count]
        weight = count if self._weights is None else self._weights[rows[..., :count]].sum(-1)
        shares = [np.full(rows.shape[:-1], x, self._zeros.dtype) for x in (weight, self._total)]
        own = self._table.take(rows), rows[..., 0], *shares
        placed = self._layout.place(own, *[MEMBERS] * (rows.ndim - 1))
        return Piece(*placed, count=self._layout.place(np.int32(count))), count


def _losses(layout: Layout, scores: Any) -> Any:
    return layout.constrain(scores[:, 0], MEMBERS)
