"""Keeping each member's best checkpoint, and stopping those whose patience has run out."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from vernal.core.programs import compiled
from vernal.core.trees import Path, choose
from vernal.train.loop import Chunk
from vernal.train.members import Arrays
from vernal.train.mesh import MEMBERS, Layout
from vernal.train.state import before_it_was_trained


class Best(NamedTuple):
    """A member's best checkpoint so far, and whether it is still training."""

    params: Any
    state: Any
    loss: Any
    step: Any
    is_active: Any

    def _path_in_revision_0(self, path: Path, has_moved: bool) -> Path | None:
        return before_it_was_trained(path) if has_moved else path


def no_best_yet(state: Arrays) -> Best:
    loss = np.full(state.step.shape, np.inf, jnp.result_type(float))
    return Best(state.params, state.state, loss, state.step, np.ones(loss.shape, bool))


class Patience(NamedTuple):
    """How many `steps` a member may go without a better loss, and the step that each began at."""

    steps: Any
    first_step: Any


def keep_best(
    layout: Layout, chunk: Chunk, place: Any, best: Best, scores: Any, patience: Patience
) -> Best:
    """After a check that was due at this place, which the chunk may have stopped short of."""
    now = chunk.state
    latest = now.params, now.state, now.step, chunk.reached, chunk.is_spoiled
    return compiled(_keep_best, layout)(*latest, place, best, scores, patience)


def _keep_best(
    layout: Layout,
    params: Any,
    state: Any,
    step: Any,
    reached: Any,
    is_spoiled: Any,
    place: Any,
    best: Best,
    scores: Any,
    patience: Patience,
) -> Best:
    def review(latest: Any, best: Best, loss: Any, first_step: Any) -> Best:
        is_due = best.is_active & (reached == place) & ~is_spoiled
        is_better = is_due & jnp.isfinite(loss) & (loss < best.loss)
        # Until there is a finite loss, the latest checkpoint is the one to keep.
        is_kept = is_better | (is_due & jnp.isinf(best.loss))
        params, state, step = choose(is_kept, latest, (best.params, best.state, best.step))
        lowest = jnp.where(is_better, loss, best.loss)
        waited = latest[2] - jnp.where(jnp.isinf(lowest), first_step, step)
        is_spent = is_due & (waited >= patience.steps)
        return Best(params, state, lowest, step, best.is_active & ~is_spent)

    best = layout.vmap(review)((params, state, step), best, scores[:, 0], patience.first_step)
    return layout.constrain(best, MEMBERS)
