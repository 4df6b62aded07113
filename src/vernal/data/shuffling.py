"""Which rows each member holds out, and which it sees at each step.

Row numbers are drawn on the host, where a shuffle costs a small part of what a sort does in XLA.
They depend on the member's key and the step alone.
"""

import jax
import numpy as np
from jaxtyping import Array, Int

# Short epochs are shuffled many at a time, up to about this many rows.
_BLOCK_ROWS = 16384
_HOLD_OUT, _SHUFFLE = 0, 1


class MemberRows:
    """One member's split of the data, and its endless run of shuffled epochs."""

    def __init__(self, seed: list[int], total: int, held_out: int, batch_size: int) -> None:
        self._seed, self._batch_size = seed, batch_size
        rows = np.arange(total, dtype=np.intp)  # NumPy shuffles items of this size fastest.
        if held_out:
            self._generator(_HOLD_OUT, 0).shuffle(rows)
        self.validation, self.training = rows[:held_out], rows[held_out:]
        self._epochs_per_block = max(1, _BLOCK_ROWS // len(self.training))
        self._latest_block = (-1, self.training)

    def _generator(self, purpose: int, number: int) -> np.random.Generator:
        return np.random.default_rng([*self._seed, purpose, number])

    def _block(self, number: int) -> Int[np.ndarray, " rows"]:
        if self._latest_block[0] != number:
            epochs = np.tile(self.training, (self._epochs_per_block, 1))
            self._generator(_SHUFFLE, number).permuted(epochs, axis=1, out=epochs)
            self._latest_block = (number, epochs.ravel())
        return self._latest_block[1]

    def batches(self, first_step: int, count: int) -> Int[np.ndarray, "count batch"]:
        if self._batch_size == len(self.training):
            return np.broadcast_to(self.training, (count, self._batch_size))
        length = self._epochs_per_block * len(self.training)
        start, stop = first_step * self._batch_size, (first_step + count) * self._batch_size
        pieces = [
            self._block(number)[max(start - number * length, 0) : stop - number * length]
            for number in range(start // length, (stop - 1) // length + 1)
        ]
        return np.concatenate(pieces).reshape(count, self._batch_size)


def seeds(keys: Array) -> list[list[int]]:
    """One NumPy seed for each key, of which there may be just one."""
    words = np.asarray(jax.random.key_data(keys))
    return words.reshape(-1, words.shape[-1]).tolist()
