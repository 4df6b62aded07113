"""BlackJAX's stochastic gradient Langevin dynamics (Welling and Teh 2011).

A batch estimates only how the gradient has changed since the last pass over all rows, which takes
away most of its noise (Dubey et al. 2016). BlackJAX has no tuning for this sampler, so the scale of
each parameter and the step size come from the curvature.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from jax import grad
from jax.lax import fori_loop

from vernal.data.shuffling import seeds
from vernal.data.table import Table
from vernal.posterior import curvature
from vernal.posterior.density import Density, OverChains

_BATCHES = 64  # In one compiled call.
_TUNINGS = 4
# Times the inverse of the largest curvature. The variance along that direction is 2.5% too large.
_STEP_SIZE = 0.05


class _Chain(NamedTuple):
    position: Any
    key: Any
    anchor: Any
    pull: Any  # The gradient of the likelihood of all rows, at the anchor.
    scales: Any
    step_size: Any


class Minibatch:
    """Chains that follow gradients from batches, which are gathered on the host and shared."""

    steps, warmup = 20_000, 4000

    def __init__(
        self, densities: Density, table: Table, keys: Any, batch_size: int, step_size: float | None
    ) -> None:
        self._table, self._batch_size = table, min(batch_size, len(table))
        self._rows = np.random.default_rng(seeds(keys)[0])
        self._factor = np.float32(len(table) / self._batch_size)
        self._step_size = np.float32(_STEP_SIZE if step_size is None else step_size)
        self._tune, self._move, self._add = (OverChains(f, densities) for f in (_tune, _move, _add))
        self._chains, self._since_pass = OverChains(_begin, densities)(keys), np.inf

    def _batches(self, count: int) -> Any:
        rows = self._rows.integers(len(self._table), size=(count, self._batch_size))
        return self._table.take(rows, _BATCHES)

    def _pass_over_all_rows(self) -> None:
        chains, total, size = self._chains, len(self._table), _BATCHES * self._batch_size
        chains = chains._replace(anchor=chains.position, pull=np.zeros_like(chains.pull))
        for start in range(0, total, size):
            count = min(size, total - start)
            rows = np.arange(start, start + count + -count % self._batch_size).clip(max=total - 1)
            batches = self._table.take(rows.reshape(-1, self._batch_size), _BATCHES)
            chains = jax.block_until_ready(self._add(chains, batches, np.int32(count)))
        self._chains, self._since_pass = chains, 0

    def warm_up(self, steps: int, report: Callable[[int], object]) -> None:
        for share in np.diff(np.linspace(0, steps, _TUNINGS + 1).astype(int)).tolist():
            batches = self._batches(curvature.PROBES)
            self._chains = self._tune(self._chains, batches, self._factor, self._step_size)
            self.move(share)
            report(share)

    def move(self, steps: int) -> Any:
        for start in range(0, steps, _BATCHES):
            if self._since_pass >= self._factor:  # So the passes cost less than the steps.
                self._pass_over_all_rows()
            count = min(_BATCHES, steps - start)
            batches = self._batches(count)
            jax.block_until_ready(self._chains)  # Or the batches would pile up.
            self._chains = self._move(self._chains, batches, self._factor, np.int32(count))
            self._since_pass += count
        return self._chains.position

    def has_diverged(self) -> np.ndarray:
        return ~(np.asarray(self._chains.step_size) > 0)


def _begin(density: Density, key: Any) -> _Chain:
    origin = density.origin()
    return _Chain(
        origin, key, origin, origin, origin + curvature.FIRST_SCALE, jnp.zeros((), origin.dtype)
    )


def _one_of(batches: Any, index: Any) -> Any:
    return jax.tree.map(lambda array: array[index], batches)


def _pull(density: Density, position: Any, batch: Any) -> Any:
    return grad(lambda position: density.log_likelihoods(position, batch).sum())(position)


def _add(density: Density, chain: _Chain, batches: Any, rows: Any) -> _Chain:
    """With the gradient of the first `rows` rows of the batches added to its pull."""
    size = jax.tree.leaves(batches)[0].shape[1]

    def log_likelihood(position: Any, index: Any) -> Any:
        values = density.log_likelihoods(position, _one_of(batches, index))
        return jnp.where(index * size + jnp.arange(size) < rows, values, 0).sum()

    def added(index: Any, pull: Any) -> Any:
        return pull + grad(log_likelihood)(chain.anchor, index)

    return chain._replace(pull=fori_loop(0, -(-rows // size), added, chain.pull))


def _tune(density: Density, chain: _Chain, batches: Any, factor: Any, step_size: Any) -> _Chain:
    key, scales_key, curvature_key = jax.random.split(chain.key, 3)

    def gradient(position: Any, index: Any) -> Any:
        pull = _pull(density, position, _one_of(batches, index))
        return grad(density.log_prior)(position) + factor * pull

    scales = curvature.even_scales(gradient, chain.position, chain.scales, scales_key)
    largest = curvature.largest_curvature(gradient, chain.position, scales, curvature_key)
    return chain._replace(key=key, scales=scales, step_size=step_size / largest)


def _move(density: Density, chain: _Chain, batches: Any, factor: Any, count: Any) -> _Chain:
    def gradient(scaled: Any, batch: Any) -> Any:
        position = chain.scales * scaled
        change = _pull(density, position, batch) - _pull(density, chain.anchor, batch)
        return chain.scales * (grad(density.log_prior)(position) + chain.pull + factor * change)

    sampler: Any = blackjax.sgld(gradient)
    key, steps_key = jax.random.split(chain.key)

    def step(index: Any, scaled: Any) -> Any:
        step_key = jax.random.fold_in(steps_key, index)
        return sampler.step(step_key, scaled, _one_of(batches, index), chain.step_size)

    scaled = fori_loop(0, count, step, chain.position / chain.scales)
    return chain._replace(position=chain.scales * scaled, key=key)
