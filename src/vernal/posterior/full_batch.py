"""Microcanonical Langevin Monte Carlo (Robnik et al. 2023), as BlackJAX runs and tunes it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.adaptation.mclmc_adaptation import MCLMCAdaptationState
from jax import value_and_grad
from jax.lax import fori_loop, while_loop

from vernal.core.trees import choose
from vernal.data.table import Table
from vernal.posterior import curvature
from vernal.posterior.density import Density, OverChains

# Each round of tuning starts from the scales that the one before has found. Over many more, the
# noise in those would compound, and bring some parameters to a halt.
_ROUNDS, _LEAST_ROUND = 4, 50
_MOST_CLIMBS = 500
_FIRST_STEP = 0.1  # BlackJAX's own would throw a chain far from its trained member.


class _Chain(NamedTuple):
    state: Any
    tuned: Any
    key: Any
    reference: Any  # Each row's log-likelihood at the start.
    failures: Any  # Steps since the warm-up that were not finite, and were taken back.


class FullBatch:
    """Chains that follow the gradient over all rows."""

    steps, warmup = 2000, 1200

    def __init__(self, densities: Density, table: Table, keys: Any) -> None:
        self._data = jax.device_put(table.take(np.arange(len(table))))
        self._chains = OverChains(_begin, densities)(keys, self._data)
        self._densities, self._move = densities, OverChains(_move, densities)
        self._taken = 0

    def warm_up(self, steps: int, report: Callable[[int], object]) -> None:
        length = max(_LEAST_ROUND, -(-steps // _ROUNDS))
        tune = OverChains(functools.partial(_tune, length), self._densities)
        for start in range(0, steps, length):
            self._chains = jax.block_until_ready(tune(self._chains, self._data))
            report(min(length, steps - start))

    def move(self, steps: int) -> Any:
        self._chains, positions = self._move(self._chains, self._data, np.int32(steps))
        self._taken += steps
        return positions

    def has_diverged(self) -> np.ndarray:
        is_moving = np.asarray(self._chains.tuned.step_size) > 0
        return ~is_moving | (np.asarray(self._chains.failures) > self._taken / 2)


def _log_density(density: Density, data: Any, reference: Any, position: Any) -> Any:
    """The sampler needs two dimensions, so a lone parameter gets a standard normal beside it."""
    position, spare = jnp.split(position, [density.origin().size])
    # Rounding the sum of many rows would pass for an error in the energy, and shrink the steps.
    gain = (density.log_likelihoods(position, data) - reference).sum()
    return gain + density.log_prior(position) - (spare**2).sum() / 2


def _begin(density: Density, key: Any, data: Any) -> _Chain:
    origin, (key, momentum_key, scales_key) = density.origin(), jax.random.split(key, 3)
    position = jnp.zeros(max(2, origin.size), origin.dtype)
    rough = value_and_grad(functools.partial(_log_density, density, data, 0.0))
    # The tuning learns scales from where a chain has been, which is slow if they differ widely.
    scales = curvature.even_scales(
        lambda at, _: rough(at)[1], position, position + curvature.FIRST_SCALE, scales_key
    )
    position = _within_reach(rough, position, scales)
    reference = density.log_likelihoods(position[: origin.size], data)
    log_density = functools.partial(_log_density, density, data, reference)
    state = blackjax.mcmc.mclmc.init(position, log_density, momentum_key)
    first: Any = jnp.array([position.size**0.5, _FIRST_STEP], origin.dtype)
    tuned = MCLMCAdaptationState(L=first[0], step_size=first[1], inverse_mass_matrix=scales**2)
    return _Chain(state, tuned, key, reference, jnp.zeros((), jnp.int32))


def _within_reach(height_and_gradient: Callable[[Any], Any], position: Any, scales: Any) -> Any:
    """Climb until the gradient is no steeper than at a typical draw.

    The sampler moves by less than a standard deviation in a step, and a trained member may lie
    hundreds away, since it was trained on batches and without the prior.
    """

    def is_steep(carry: Any) -> Any:
        count, _, (_, _, gradient) = carry
        return (count < _MOST_CLIMBS) & (((scales * gradient) ** 2).mean() > 1)

    def climb(carry: Any) -> Any:
        count, rate, (position, height, gradient) = carry
        position = position + rate * scales**2 * gradient * (count > 0)
        tried = position, *height_and_gradient(position)
        is_higher = tried[1] > height
        return count + 1, rate * jnp.where(is_higher, 1.5, 0.3), choose(is_higher, tried, carry[2])

    # The first pass stays in place, and finds the height and the gradient.
    one = jnp.ones((), position.dtype)
    return while_loop(is_steep, climb, (0, one / 3, (position, -jnp.inf * one, 2 / scales)))[2][0]


def _tune(steps: int, density: Density, chain: _Chain, data: Any) -> _Chain:
    """Positions count from the present one, as BlackJAX's variances cancel far from 0."""
    (key, tuning_key), here = jax.random.split(chain.key), chain.state.position
    state, tuned, _ = blackjax.mclmc_find_L_and_step_size(
        blackjax.mcmc.mclmc.build_kernel(),
        steps,
        chain.state._replace(position=jnp.zeros_like(here)),
        tuning_key,
        lambda way: _log_density(density, data, chain.reference, here + way),
        frac_tune1=0.2,
        frac_tune2=0.6,  # And a third as many again, which fill up the round.
        frac_tune3=0.0,  # That stage would keep every position.
        params=chain.tuned,
    )
    state = state._replace(position=here + state.position)
    return chain._replace(state=state, tuned=tuned, key=key)


def _move(density: Density, chain: _Chain, data: Any, steps: Any) -> tuple[_Chain, Any]:
    log_density = functools.partial(_log_density, density, data, chain.reference)
    sampler: Any = blackjax.mclmc(log_density, **chain.tuned._asdict())

    def step(_: Any, chain: _Chain) -> _Chain:
        key, step_key = jax.random.split(chain.key)
        state, info = sampler.step(step_key, chain.state)
        return chain._replace(state=state, key=key, failures=chain.failures + ~info.nonans)

    chain = fori_loop(0, steps, step, chain)
    return chain, chain.state.position[: density.origin().size]
