"""The hypergeometric mass, as that of a two-by-two table in the saddle-point form."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from vernal.special.elementary import HALF_LOG_2PI, Floats
from vernal.special.gamma import whole_stirling_error
from vernal.special.ratios import deviance_of_reduced, reduced
from vernal.special.saddle import log_factorial_rest


class Urn(NamedTuple):
    """Its counts, as int32, and the mean number of successes as a whole part and an exact rest."""

    population: Any
    successes: Any
    draws: Any
    whole: Any
    rest: Any

    @staticmethod
    def of(population: Array, successes: Array, draws: Array, dtype: Any) -> "Urn":
        total, good, taken = (count.astype(jnp.int32) for count in (population, successes, draws))
        size = jnp.maximum(total, 1).astype(dtype)
        whole = jnp.round(taken.astype(dtype) * (good.astype(dtype) / size)).astype(jnp.int32)
        # Both products may wrap around, but their difference is small, and so is exact.
        estimate = (taken * good - whole * total).astype(dtype) / size
        is_exact = size * (1 + 4 * jnp.finfo(dtype).eps * whole.astype(dtype)) < 2.0**31
        rough = taken.astype(dtype) * (good.astype(dtype) / size) - whole.astype(dtype)
        return Urn(total, good, taken, whole, jnp.where(is_exact, estimate, rough))

    def _floats(self, *counts: Array) -> list[Floats]:
        return [count.astype(self.rest.dtype) for count in counts]

    def _margins(self) -> list[Floats]:
        total, good, taken = self[:3]
        return self._floats(good, total - good, taken, total - taken)

    def _size(self) -> Floats:
        return jnp.maximum(self.population, 1).astype(self.rest.dtype)

    def bounds(self) -> tuple[Array, Array]:
        low = jnp.maximum(self.draws - (self.population - self.successes), 0)
        return low, jnp.minimum(self.draws, self.successes)

    def mean(self) -> Floats:
        good, _, taken, _ = self._margins()
        return taken * (good / self._size())

    def variance(self) -> Floats:
        _, bad, _, left = self._margins()
        return self.mean() * (bad / self._size()) * (left / jnp.maximum(self._size() - 1, 1))

    def mode(self) -> Array:
        good, _, taken, _ = self._margins()
        # (draws + 1) (successes + 1) / (population + 2), from the whole part of the mean.
        excess = self.rest * self._size() + (good + taken + 1 - 2 * self._floats(self.whole)[0])
        return jnp.clip(
            self.whole + jnp.floor(excess / (self._size() + 2)).astype(jnp.int32), *self.bounds()
        )

    def _cells(self, count: Array, fraction: Any) -> list[tuple[Floats, Floats, Floats]]:
        """For each cell of the table: its count, its mean, and the second less the first."""
        total, good, taken = self[:3]
        cells = self._floats(count, good - count, taken - count, total - good - taken + count)
        gap = self._floats(count - self.whole)[0] + fraction - self.rest
        rows, columns = self._margins()[:2], self._margins()[2:]
        means = [row * (column / self._size()) for row in rows for column in columns]
        each = zip(cells, means, (1, -1, -1, 1), strict=True)
        return [(cell + sign * fraction, mean, -sign * gap) for cell, mean, sign in each]

    def log_weight(self, count: Array, fraction: Floats) -> Floats:
        """The log mass of `count + fraction`, less `log_constant`."""
        arrays = jnp.broadcast_arrays(*(a for cell in self._cells(count, fraction) for a in cell))
        k, mean, excess = (jnp.stack(arrays[i::3]) for i in range(3))
        return -(_misfit(k, mean, excess) + log_factorial_rest(k)).sum(0)

    def whole_log_weight(self, count: Array) -> Floats:
        """The same for a sampler, which has no fraction, in half the time."""
        total, product = 0.0, 1.0
        for k, mean, excess in self._cells(count, 0.0):
            error = whole_stirling_error(jnp.maximum(k, 1)) + HALF_LOG_2PI
            total += _misfit(k, mean, excess) + jnp.where(k == 0, 0, error)
            product *= jnp.maximum(k, 1)
        return -total - jnp.log(product) / 2

    def log_constant(self) -> Floats:
        counts = jnp.stack(jnp.broadcast_arrays(*self._margins(), *self._floats(self.population)))
        rests = log_factorial_rest(counts)
        return rests[:4].sum(0) - rests[4]


def _misfit(count: Floats, mean: Floats, excess: Floats) -> Floats:
    """The deviance, given `mean - count` more exactly than the two would give it."""
    is_zero = (count == 0) | (mean == 0)
    count, own = jnp.where(is_zero, 1, count), jnp.where(is_zero, 1, mean)
    twos, gap, total = reduced(own, count)
    gap = jnp.where(twos == 0, total * (excess / (own + count)), gap)
    return jnp.where(is_zero, mean, deviance_of_reduced(count, excess, True, (twos, gap, total)))
