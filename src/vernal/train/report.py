"""What `fit` tells the user: the progress bar, the history, and what went wrong."""

import warnings
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from vernal.core.placement import to_host
from vernal.train.state import TrainState, member_count

# A member whose steps have all been skipped for this long is not going to start.
HOPELESS_STEPS = 500

History = dict[str, np.ndarray]
HISTORY_NAMES = ("loss", "validation_loss", "validation_step")


def history_of(losses: np.ndarray, checks: dict[int, Any], before: int, ends: Any) -> History:
    """For the steps that follow the first `before`. Each member has come as far as `ends` says."""

    def until_stopped(losses: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return np.where(np.less_equal.outer(steps, ends), losses, np.nan)

    steps = np.arange(before, before + len(losses)) + 1
    checked = steps[np.isin(steps, list(checks))]
    found = np.array([to_host(checks[step]) for step in checked.tolist()], losses.dtype)
    found = found.reshape(len(checked), *ends.shape)
    values = until_stopped(losses, steps), until_stopped(found, checked), checked
    return dict(zip(HISTORY_NAMES, values, strict=True))


def joined(pieces: Sequence[History]) -> History:
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in HISTORY_NAMES}


class ProgressBar:
    """Shows the steps taken, and beside them the latest losses."""

    def __init__(self, taken: int, steps: int, is_shown: bool) -> None:
        from tqdm.auto import tqdm  # Slow to import, and only training needs it.

        self._bar = tqdm(initial=taken, total=steps, disable=not is_shown, unit="step")
        self._shown: dict[str, str] = {}

    def add(self, piece: History) -> None:
        latest = {"loss": piece["loss"][-50:], "validation": piece["validation_loss"][-1:]}
        for label, values in latest.items():
            if np.isfinite(values).any():
                self._shown[label] = f"{values[np.isfinite(values)].mean():.4g}"
        self._bar.set_postfix(self._shown, refresh=False)
        self._bar.update(len(piece["loss"]))

    def note_early_stop(self) -> None:
        """A bar left part full would look like a crash."""
        self._bar.total = self._bar.n
        self._bar.set_description("stopped early", refresh=False)

    def close(self) -> None:
        self._bar.close()


def _who(state: TrainState, flags: Any) -> str:
    members = np.flatnonzero(flags).tolist()
    if member_count(state) is None:
        return "the model"
    return f"member {members[0]}" if len(members) == 1 else f"members {members}"


def refuse_untrained(state: TrainState, *, is_final: bool) -> None:
    step, skipped = to_host(state.step), to_host(state.skipped)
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


def warn_of_cut_schedule(taken: int, steps: int) -> None:
    warnings.warn(
        f"The batches ran out after {taken} of {steps} steps, with the learning rate still high. "
        f"Pass steps={taken}, or an iterable that can be started again, such as a loader.",
        stacklevel=3,
    )
