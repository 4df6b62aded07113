"""Running the chains of either sampler, and keeping the draws of those that did not diverge."""

from typing import Any

import equinox as eqx
import jax
import numpy as np
from tqdm.auto import tqdm

from vernal.core.counts import shared_out
from vernal.core.partition import combine
from vernal.data.table import Table
from vernal.ensemble.members import Ensemble
from vernal.posterior.density import Density, OverChains
from vernal.posterior.diagnostics import ADVICE, Diagnostics
from vernal.posterior.full_batch import FullBatch
from vernal.posterior.minibatch import Minibatch
from vernal.posterior.mixing import mixing_of

_PROBED_ROWS = 256
_LEAST_DRAWS = 8  # From each chain, for R-hat to have two halves to compare.
_LEAST_THINNING = 10
# A chain has strayed if it fits worse than the best by this many nats a row, and this many times
# the best one's own loss. The modes of a network differ by a small part of that.
_STRAYED = 10


class Chains:
    """A chain for each of the stacked `members`."""

    def __init__(
        self,
        members: Any,
        prior: Any,
        table: Table,
        key: Any,
        batch_size: int | None,
        step_size: float | None,
    ) -> None:
        self._starts = Ensemble.from_members(members)
        self._densities = densities = Density(eqx.nn.inference_mode(members), prior)
        rows = np.linspace(0, len(table) - 1, min(len(table), _PROBED_ROWS)).astype(int)
        self._rows, self._probe = jax.device_put(table.take(rows)), OverChains(_probe, densities)
        self._is_lost = self._cannot_start()
        self._positions: list[np.ndarray] = []
        self._fits: list[np.ndarray] = []  # The log-likelihoods of those rows, at each draw.
        keys = jax.random.split(key, len(self._starts))
        if batch_size is None:
            self._sampler = FullBatch(densities, table, keys)
        else:
            self._sampler = Minibatch(densities, table, keys, batch_size, step_size)

    def _cannot_start(self) -> np.ndarray:
        origins = OverChains(lambda density, _: density.origin(), self._densities)(None)
        log_prior, fit, is_broken = map(np.asarray, self._probe(origins, self._rows))
        if (is_excluded := ~np.isfinite(log_prior) & ~is_broken).any():
            raise ValueError(
                "The prior has zero or undefined density at the parameters of member "
                f"{is_excluded.argmax()}, so its chain cannot start. Give a prior whose support "
                "holds every trained parameter, such as dist.Normal(0.0, 1.0)."
            )
        return is_broken | ~np.isfinite(fit).all(1)

    def run(
        self, samples: int, steps: int | None, warmup: int | None, progress: bool
    ) -> tuple[Ensemble, Diagnostics]:
        sampler, draws = self._sampler, self._draws_for(samples)
        thinning = -(-(steps or max(sampler.steps, _LEAST_THINNING * draws)) // draws)
        warmup = warmup or sampler.warmup
        total = warmup + draws * thinning
        with tqdm(total=total, desc="warming up", disable=not progress, unit="step") as bar:
            sampler.warm_up(warmup, bar.update)
            bar.set_description("sampling")
            while len(self._positions) < draws:
                self._draw(thinning)
                if len(self._positions) == draws:  # The others make up for chains that were lost.
                    self._is_lost |= sampler.has_diverged() | self._have_strayed()
                    draws = max(draws, self._draws_for(samples))
                    bar.total = warmup + draws * thinning
                bar.update(thinning)
        kept, dropped = np.flatnonzero(~self._is_lost), np.flatnonzero(self._is_lost)
        owners, turns = shared_out(samples, len(kept))
        chains, times = kept[owners], (turns + 1) * draws // (turns.max() + 1) - 1
        between, within, ess = map(np.asarray, mixing_of(np.stack(self._fits, 1)[kept]))
        positions = np.stack([self._positions[t][c] for t, c in zip(times, chains, strict=True)])
        return self._ensemble(chains, positions), Diagnostics(between, within, ess, chains, dropped)

    def _draws_for(self, samples: int) -> int:
        """How many each chain that is left must give."""
        if self._is_lost.all():
            raise FloatingPointError(f"Every chain diverged, so there are no draws. {ADVICE}")
        return max(_LEAST_DRAWS, -(-samples // int((~self._is_lost).sum())))

    def _draw(self, steps: int) -> None:
        position = self._sampler.move(steps)
        log_prior, fit, _ = map(np.asarray, self._probe(position, self._rows))
        self._is_lost |= ~(np.isfinite(log_prior) & np.isfinite(fit).all(1))
        self._positions.append(np.asarray(position))
        self._fits.append(fit)

    def _have_strayed(self) -> np.ndarray:
        """Those that fit far worse than the best, or are stuck while others move."""
        fits = np.where(self._is_lost[:, None], -np.inf, self._fits)
        means, has_moved = fits.mean((0, 2), np.float64), (fits != fits[0]).any((0, 2))
        is_far = means < means.max() - _STRAYED * max(1, abs(means.max()))
        return is_far | (~has_moved & has_moved.any())

    def _ensemble(self, chains: np.ndarray, positions: np.ndarray) -> Ensemble:
        """Each draw has the state of the member that its chain started from."""
        densities = self._densities.replace(member=self._starts[chains].members)
        return Ensemble.from_members(OverChains(_member_at, densities)(positions))


def _probe(density: Density, position: Any, rows: Any) -> tuple[Any, Any, Any]:
    return density.log_prior(position), density.log_likelihoods(position, rows), density.is_broken()


def _member_at(density: Density, position: Any) -> Any:
    return combine(density.params(position, upcast=lambda dtype: dtype), density.member)
