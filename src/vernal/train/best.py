"""Keeping each member's best checkpoint, and stopping those whose patience has run out."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.programs import compiled
from vernal.core.trees import Path
from vernal.train.loop import Chunk
from vernal.train.mesh import MEMBERS, Layout
from vernal.train.state import TrainState, as_members, before_it_was_trained
from vernal.train.step import choose


class Best(NamedTuple):
    """A member's best checkpoint so far, and whether it is still training."""

    params: Any
    state: Any
    loss: Any
    step: Any
    is_active: Any

    def _path_in_revision_0(self, path: Path, has_moved: bool) -> Path | None:
        return before_it_was_trained(path) if has_moved else path

    def as_lists(self) -> "Best":
        return self._replace(params=jax.tree.leaves(self.params), state=jax.tree.leaves(self.state))


def no_best_yet(state: TrainState) -> Best:
    members = as_members(state)
    loss = np.full(state.step.shape, np.inf, jnp.result_type(float))
    return Best(members.params, members.state, loss, state.step, np.ones(loss.shape, bool))


def keep_best(
    layout: Layout, chunk: Chunk, place: Any, best: Best, loss: Any, patience: Any
) -> Best:
    """After a check that was due at this place, which the chunk may have stopped short of."""
    now = chunk.state
    latest = now.params, now.state, now.step, chunk.reached, chunk.is_spoiled
    return compiled(_keep_best, layout)(*latest, place, best, loss, patience)


def _keep_best(
    layout: Layout,
    params: Any,
    state: Any,
    step: Any,
    reached: Any,
    is_spoiled: Any,
    place: Any,
    best: Best,
    loss: Any,
    patience: Any,
) -> Best:
    def review(latest: Any, best: Best, loss: Any) -> Best:
        is_due = best.is_active & (reached == place) & ~is_spoiled
        is_better = is_due & jnp.isfinite(loss) & (loss < best.loss)
        # Until there is a finite loss, the latest checkpoint is the one to keep.
        is_kept = is_better | (is_due & jnp.isinf(best.loss))
        params, state, step = choose(is_kept, latest, (best.params, best.state, best.step))
        lowest = jnp.where(is_better, loss, best.loss)
        waited = latest[2] - jnp.where(jnp.isinf(lowest), 0, step)
        return Best(params, state, lowest, step, best.is_active & ~(is_due & (waited >= patience)))

    review = layout.vmap(review) if step.ndim else review
    return layout.constrain(review((params, state, step), best, loss), MEMBERS)
