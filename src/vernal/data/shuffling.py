"""Which rows each member holds out, and which it sees at each step.

Row numbers are drawn on the host, where a shuffle costs a small part of what a sort does in XLA.
They depend on the member's key and the step alone.
"""

import functools

import jax
import numpy as np
from jaxtyping import Array, Int

from vernal.data.permutation import Permutation

# Short epochs are shuffled many at a time, up to about this many rows.
_BLOCK_ROWS = 16384
# Up to here a member's row numbers take 1 MiB.
_MOST_LISTED_ROWS = 2**17
_HOLD_OUT, _SHUFFLE = 0, 1


class Rows:
    """Every member's split of the data, and its endless run of shuffled epochs.

    `keys` decide both, unless there are other keys for the `order` of the epochs.

    Attributes:
        is_listed: Whether each member keeps a list of all rows. The two ways give different orders,
            so a resumed run sets this, before it draws any.
    """

    def __init__(
        self, keys: Array, total: int, held_out: int, batch_size: int, order: Array | None = None
    ) -> None:
        self._seeds = list(zip(seeds(keys), seeds(keys if order is None else order), strict=True))
        self.members, self._sizes = len(self._seeds), (total, held_out, batch_size)
        self.is_listed = total <= _MOST_LISTED_ROWS

    @functools.cached_property
    def _members(self) -> "list[MemberRows | ComputedRows]":
        kind = MemberRows if self.is_listed else ComputedRows
        return [kind(seed, *self._sizes, order) for seed, order in self._seeds]

    def batches(self, first_step: int, count: int) -> Int[np.ndarray, "count members batch"]:
        each = [member.batches(first_step, count) for member in self._members]
        return np.stack(each, 1, dtype=np.int32)

    def held_out(self, start: int, stop: int) -> Int[np.ndarray, "members rows"]:
        each = [member.held_out(start, stop) for member in self._members]
        return np.stack(each, dtype=np.int32)


class MemberRows:
    """One member's rows, as shuffled lists."""

    def __init__(
        self,
        seed: list[int],
        total: int,
        held_out: int,
        batch_size: int,
        order: list[int] | None = None,
    ) -> None:
        self._seed, self._batch_size = order or seed, batch_size
        rows = np.arange(total, dtype=np.intp)  # NumPy shuffles items of this size fastest.
        if held_out:
            _generator(seed, _HOLD_OUT, 0).shuffle(rows)
        self.validation, self.training = np.split(rows.astype(np.int32), [held_out])
        self._epochs_per_block = max(1, _BLOCK_ROWS // len(self.training))
        self._latest_block = (-1, self.training)

    def _block(self, number: int) -> Int[np.ndarray, " rows"]:
        if self._latest_block[0] != number:
            epochs = np.tile(self.training.astype(np.intp), (self._epochs_per_block, 1))
            _generator(self._seed, _SHUFFLE, number).permuted(epochs, axis=1, out=epochs)
            self._latest_block = (number, epochs.ravel().astype(np.int32))
        return self._latest_block[1]

    def batches(self, first_step: int, count: int) -> Int[np.ndarray, "count batch"]:
        if self._batch_size == len(self.training):
            return np.broadcast_to(self.training, (count, self._batch_size))
        length = self._epochs_per_block * len(self.training)
        parts = _parts(first_step * self._batch_size, count * self._batch_size, length)
        pieces = [self._block(number)[start:stop] for number, start, stop in parts]
        return np.concatenate(pieces).reshape(count, self._batch_size)

    def held_out(self, start: int, stop: int) -> Int[np.ndarray, " rows"]:
        return self.validation[start:stop]


class ComputedRows:
    """One member's rows, computed when they are asked for."""

    def __init__(
        self,
        seed: list[int],
        total: int,
        held_out: int,
        batch_size: int,
        order: list[int] | None = None,
    ) -> None:
        self._batch_size, self._held_out, self._training = batch_size, held_out, total - held_out
        self._split = Permutation(total, _generator(seed, _HOLD_OUT, 0))
        self._epoch = functools.lru_cache(1)(
            functools.partial(_epoch, order or seed, self._training)
        )

    def batches(self, first_step: int, count: int) -> Int[np.ndarray, "count batch"]:
        parts = _parts(first_step * self._batch_size, count * self._batch_size, self._training)
        rows = np.concatenate([self._epoch(number)(np.arange(*ends)) for number, *ends in parts])
        rows = self._split(self._held_out + rows) if self._held_out else rows
        return rows.reshape(count, self._batch_size)

    def held_out(self, start: int, stop: int) -> Int[np.ndarray, " rows"]:
        return self._split(np.arange(start, stop))


def _epoch(seed: list[int], size: int, number: int) -> Permutation:
    return Permutation(size, _generator(seed, _SHUFFLE, number))


def _generator(seed: list[int], purpose: int, number: int) -> np.random.Generator:
    return np.random.default_rng([*seed, purpose, number])


def _parts(first: int, count: int, length: int) -> list[tuple[int, int, int]]:
    """Where these places lie in a run of blocks of one length: each number, start and stop."""
    return [
        (number, max(first - number * length, 0), min(first + count - number * length, length))
        for number in range(first // length, (first + count - 1) // length + 1)
    ]


def seeds(keys: Array) -> list[list[int]]:
    """One NumPy seed for each key, of which there may be just one."""
    words = np.asarray(jax.random.key_data(keys))
    return words.reshape(-1, words.shape[-1]).tolist()
