"""A random order of many rows, of which any part can be computed without the rest."""

import numpy as np
from jaxtyping import Int

_DOUBLE_ROUNDS = 3  # Luby and Rackoff (1988) need two. One more covers the short halves here.


class Permutation:
    """A Feistel network with cycle walking (Black and Rogaway, 2002).

    Its round functions are tables of random numbers, about `sqrt(size)` long.
    """

    def __init__(self, size: int, generator: np.random.Generator) -> None:
        self._size, self._low_bits = size, size.bit_length() // 2
        lows = 1 << self._low_bits
        self._highs = -(-size // lows)
        self._masks = generator.integers(lows, size=(_DOUBLE_ROUNDS, self._highs))
        self._shifts = generator.integers(self._highs, size=(_DOUBLE_ROUNDS, lows))

    def __call__(self, places: Int[np.ndarray, " count"]) -> Int[np.ndarray, " count"]:
        """The numbers at these places."""
        numbers = self._scrambled(places)
        # The network permutes a few more than `size` numbers. Repeating it brings those in range.
        while (outside := np.flatnonzero(numbers >= self._size)).size:
            numbers[outside] = self._scrambled(numbers[outside])
        return numbers

    def _scrambled(self, numbers: Int[np.ndarray, " count"]) -> Int[np.ndarray, " count"]:
        high, low = numbers >> self._low_bits, numbers & ((1 << self._low_bits) - 1)
        for masks, shifts in zip(self._masks, self._shifts, strict=True):
            low ^= masks.take(high)
            high += shifts.take(low)
            high -= self._highs * (high >= self._highs)
        return high << self._low_bits | low
