"""The objective in inference mode, on a piece that is filled up with copies of its own rows.

There are three ways to keep the copies out of the loss, each more general than the one before:

- A ready-made objective gives the loss of each row.
- Another is called on single rows. That stands only if it accounts for the objective's value on
  the whole padded piece, as it does for a plain mean over rows. Every check tests that anew.
- The objective is compiled for the true number of rows.
"""

import contextlib
import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import vmap
from jax.lax import dynamic_slice_in_dim, dynamic_update_slice_in_dim, fori_loop

from vernal.core.programs import Program, Traced, compiled, shapes_of, trace
from vernal.data.table import Table
from vernal.objectives.padding import can_pad, current_meaning, row_losses
from vernal.train.loop import names_in, placed
from vernal.train.members import Arrays
from vernal.train.mesh import DATA, MEMBERS, Layout
from vernal.train.objective import evaluate, in_a_row
from vernal.train.state import TrainState

_ULPS = 16  # How far a mean may be from the mean of its rows, in ULPs of a typical row.


class Piece(NamedTuple):
    """`count` validation rows, repeated to fill `data`, with a `weight` out of that of all rows.

    All but `count` have a member axis, unless all members share the rows.
    """

    data: Any
    first_row: Any
    weight: Any
    total: Any
    count: Any  # pyright: ignore[reportIncompatibleMethodOverride]


class Scorer:
    """For pieces of `size` rows. It scores rows a `block` at a time, and so skips most copies."""

    def __init__(
        self,
        objective: Any,
        member: TrainState,
        table: Table,
        size: int,
        block: int,
        layout: Layout,
    ) -> None:
        def traced(function: Any, rows: int, *more: Any) -> Traced:
            model = member.params, member.state, member._static
            first_row = jax.ShapeDtypeStruct((), np.int32)
            arguments = objective, model, table.shapes(rows), first_row, *more
            return placed(trace(function, *arguments, remembers=meaning), layout)

        self._size, self._block, self._layout = size, block, layout
        self._on_batch = functools.cache(functools.partial(traced, _on_batch))
        self._on_rows, self._tries_single_rows = None, False
        model, key = eqx.nn.inference_mode(member.model), shapes_of(jax.random.key(0))
        meaning = current_meaning(objective, model, table.shapes(1), key)
        # If the objective itself is at fault, tracing it for the true rows will say so.
        with contextlib.suppress(Exception):
            if can_pad(objective, model, table.shapes(1), key):
                places = jax.ShapeDtypeStruct((block,), np.int32)
                self._on_rows = traced(_on_rows, block, places, size)
            else:
                programs = (self._on_batch(rows).program for rows in (1, size))
                self._tries_single_rows = not any(program.is_observable for program in programs)

    def names(self, count: int) -> tuple[str, ...]:
        """Those of the scores, for a piece of so many rows."""
        if self._on_rows is not None:
            return ("loss",)
        return names_in(self._on_batch(self._size if self._tries_single_rows else count))

    def add(self, scores: Any, state: Arrays, piece: Piece, count: int) -> Any:
        """Each member's loss and logs in `scores`, plus this piece's share of their means."""

        def by(way: Any, rows: int, *traces: Traced) -> tuple[Any, Any]:
            programs, constants, _ = zip(*traces, strict=True)
            add = compiled(_add, way, rows, programs, self._layout)
            return add(constants, scores, (state.params, state.state), piece)

        if self._on_rows is not None:
            return by(_rows, self._block, self._on_rows)[0]
        if self._tries_single_rows:
            traces = self._on_batch(1), self._on_batch(self._size)
            added, is_sound = by(_single_rows, self._block, *traces)
            if count == self._size or is_sound:
                return added
        return by(_true_rows, count, self._on_batch(count))[0]


def _prepared(parts: Any, first_row: Any) -> tuple[Any, Any]:
    params, state, static = parts
    model = eqx.nn.inference_mode(eqx.combine(params, state, static.join(())))
    # The same noise at every check, so that only the model makes one loss lower than another.
    return model, jax.random.fold_in(jax.random.key(0), first_row)


def _on_batch(objective: Any, parts: Any, batch: Any, first_row: Any) -> Any:
    model, key = _prepared(parts, first_row)
    loss, _, logs = evaluate(objective, model, batch, key)
    return in_a_row(loss, logs)


def _on_rows(objective: Any, parts: Any, batch: Any, first_row: Any, places: Any, size: int) -> Any:
    model, key = _prepared(parts, first_row)
    return row_losses(objective, model, batch, key, places, size)[0][:, None]


def _add(
    way: Any,
    rows: int,
    programs: tuple[Program, ...],
    layout: Layout,
    constants: Any,
    scores: Any,
    model: Any,
    piece: Piece,
) -> tuple[Any, Any]:
    def of_member(model: Any, piece: Piece) -> tuple[Any, Any]:
        def bound(program: Program, own: Any) -> Any:
            return lambda batch, *more: program(own, model, batch, piece.first_row, *more)[0]

        total, is_sound = way(layout, rows, piece, *map(bound, programs, constants))
        # If no row has any weight, there is no loss to choose a checkpoint by.
        return jnp.where(piece.total > 0, total / piece.total, jnp.inf), is_sound

    own = 0 if piece.first_row.ndim else None
    shares, is_sound = layout.vmap(of_member, (0, Piece(own, own, own, own, None)))(model, piece)
    return layout.constrain(scores + shares, MEMBERS), layout.constrain(jnp.all(is_sound))


def _rows(layout: Layout, block: int, piece: Piece, on_rows: Any) -> tuple[Any, Any]:
    return _each_row(layout, block, piece, piece.count, on_rows, 1).sum(0), True


def _single_rows(layout: Layout, block: int, piece: Piece, on_one: Any, on_all: Any) -> Any:
    def on_rows(batch: Any, places: Any) -> Any:
        return vmap(on_one)(jax.tree.map(lambda array: array[:, None], batch))

    size, whole = len(jax.tree.leaves(piece.data)[0]), on_all(layout.constrain(piece.data, DATA))
    tolerance = _ULPS * jnp.finfo(float if whole.dtype.itemsize > 4 else np.float32).eps
    is_full, whole = piece.count == size, whole.astype(piece.total.dtype)
    losses = _each_row(
        layout, block, piece, jnp.where(is_full, 0, piece.count), on_rows, len(whole)
    )
    repeated = losses[jnp.arange(size, dtype=np.int32) % piece.count]
    is_sound = jnp.isfinite(whole) & (abs(repeated.mean(0) - whole) <= tolerance * _size(repeated))
    is_sound = is_sound.all()
    total = jnp.where(is_full, whole * size, jnp.where(is_sound, losses.sum(0), 0))
    return total * (piece.weight / piece.count.astype(total.dtype)), is_sound


def _size(losses: Any) -> Any:
    return jnp.nan_to_num(abs(losses).mean(0), posinf=0)


def _true_rows(layout: Layout, count: int, piece: Piece, on_batch: Any) -> tuple[Any, Any]:
    batch = layout.constrain(jax.tree.map(lambda array: array[:count], piece.data), DATA)
    return on_batch(batch).astype(piece.total.dtype) * piece.weight, True


def _each_row(
    layout: Layout, block: int, piece: Piece, count: Any, on_rows: Any, width: int
) -> Any:
    """The `width` scores of the first `count` rows of a piece, and then zeros."""

    size = len(jax.tree.leaves(piece.data)[0])

    def score(number: Any, losses: Any) -> Any:
        start = jnp.minimum(number * block, size - block)
        places = start + jnp.arange(block, dtype=np.int32)
        batch = jax.tree.map(lambda array: dynamic_slice_in_dim(array, start, block), piece.data)
        own = on_rows(layout.constrain(batch, DATA), places % piece.count).astype(losses.dtype)
        own = jnp.where(places[:, None] < count, own, 0)
        return dynamic_update_slice_in_dim(losses, own, start, 0)

    return fori_loop(
        np.int32(0), -(-count // block), score, jnp.zeros((size, width), piece.total.dtype)
    )
