"""What `fit` tells the user: the progress bar, the history, and what went wrong."""

import warnings
from typing import Any

import jax
import numpy as np

from vernal.train.loop import Chunk
from vernal.train.state import TrainState, member_count

# A member whose steps have all been skipped for this long is not going to start.
HOPELESS_STEPS = 500


class Recorder:
    """Collects each chunk's losses, and shows the latest beside a progress bar."""

    def __init__(self, steps: int, check_every: int | None, progress: bool) -> None:
        from tqdm.auto import tqdm  # Slow to import, and only training needs it.

        self._steps, self._check_every = steps, check_every
        self._bar = tqdm(total=steps, disable=not progress, unit="step")
        self._shown: dict[str, str] = {}
        self._columns: dict[str, list[np.ndarray]] = {
            name: [] for name in ("loss", "validation_loss", "validation_step")
        }
        self.taken = 0

    def add(self, chunk: Chunk) -> None:
        count = int(chunk.taken)
        steps = np.arange(self.taken, self.taken + count) + 1
        is_check = np.zeros(count, bool)
        if self._check_every is not None:
            is_check = (steps % self._check_every == 0) | (steps == self._steps)
        loss = np.asarray(chunk.loss)[:count].copy()
        validation_loss = np.asarray(chunk.validation_loss)[:count][is_check]
        for column, values in zip(
            self._columns.values(), (loss, validation_loss, steps[is_check]), strict=True
        ):
            column.append(values)
        self.taken += count

        for label, values in (("loss", loss[-50:]), ("validation", validation_loss[-1:])):
            if np.isfinite(values).any():
                self._shown[label] = f"{values[np.isfinite(values)].mean():.4g}"
        self._bar.set_postfix(self._shown, refresh=False)
        self._bar.update(count)

    def history(self) -> dict[str, np.ndarray]:
        return {name: np.concatenate(pieces) for name, pieces in self._columns.items()}

    def note_early_stop(self) -> None:
        """A bar left part full would look like a crash."""
        self._bar.total = self.taken
        self._bar.set_description("stopped early", refresh=False)

    def close(self) -> None:
        self._bar.close()


def _who(state: TrainState, flags: Any) -> str:
    members = np.flatnonzero(flags).tolist()
    if member_count(state) is None:
        return "the model"
    return f"member {members[0]}" if len(members) == 1 else f"members {members}"


def refuse_untrained(state: TrainState, *, is_final: bool) -> None:
    step, skipped = np.asarray(state.step), np.asarray(state.skipped)
    never = (skipped == step) & (is_final | (step >= HOPELESS_STEPS))
    if never.any():
        raise FloatingPointError(
            f"Training never moved {_who(state, never)}: the loss or its gradient was not finite "
            f"in any of {step[never].max()} steps, so all were skipped. Standardise the data, "
            "check that the initial model can produce every target, and look for invalid "
            "parameters by running inside `with vn.checks():`."
        )


def refuse_diverged(state: TrainState, params: Any) -> None:
    flags = [
        ~np.isfinite(np.asarray(leaf)).reshape(*state.step.shape, -1).all(-1)
        for leaf in jax.tree.leaves(params)
        if leaf.size
    ]
    if np.any(flags):
        raise FloatingPointError(
            f"The parameters of {_who(state, np.any(flags, 0))} are not finite, although the "
            "gradients used were. Check the optimiser and its learning rate."
        )


def warn_of_skipped_steps(state: TrainState) -> None:
    skipped = np.asarray(state.skipped)
    if skipped.any():
        warnings.warn(
            f"A non-finite loss or gradient made {_who(state, skipped > 0)} skip "
            f"{', '.join(map(str, skipped[skipped > 0]))} of {np.max(state.step)} steps. If that "
            "is many, lower the learning rate or clip gradients.",
            stacklevel=3,
        )


def warn_of_no_best(state: TrainState, flags: Any) -> None:
    if np.any(flags):
        warnings.warn(
            f"The validation loss of {_who(state, flags)} was never finite, so the last parameters "
            "are kept in place of the best. Look for validation rows that the model rules out.",
            stacklevel=3,
        )
