"""What `fit` tells the user: the progress bar, and what went wrong."""

import warnings
from typing import Any

import jax
import numpy as np
from optax.contrib import ReduceLROnPlateauState

from vernal.train.history import CHECKS, History
from vernal.train.members import Members
from vernal.train.objective import VALIDATION
from vernal.train.optimizers import OnValidationState, states_of

# A member whose steps have all been skipped for this long is not going to start.
HOPELESS_STEPS = 500

_COLLAPSED_SCALE = 1e-4


class ProgressBar:
    """Shows the steps taken, and beside them the latest losses and logs."""

    def __init__(self, taken: int, steps: int, is_shown: bool) -> None:
        from tqdm.auto import tqdm  # Slow to import, and only training needs it.

        self._bar = tqdm(initial=taken, total=steps, disable=not is_shown, unit="step")
        self._shown: dict[str, str] = {}

    def add(self, piece: History) -> None:
        for name, rows in piece.items() if not self._bar.disable else ():
            values = rows[-1:] if name.startswith(VALIDATION) else rows[-50:]
            label = "validation" if name == "validation_loss" else name
            if name != CHECKS and np.isfinite(values).any():
                self._shown[label] = f"{values[np.isfinite(values)].mean():.4g}"
        self._bar.set_postfix(self._shown, refresh=False)
        self._bar.update(len(piece["loss"]))

    def note_early_stop(self) -> None:
        """A bar left part full would look like a crash."""
        self._bar.total = self._bar.n
        self._bar.set_description("stopped early", refresh=False)

    def close(self) -> None:
        self._bar.close()


def raise_if_untrained(members: Members, step: Any, skipped: Any, *, is_final: bool) -> None:
    never = (skipped == step) & (is_final | (step >= HOPELESS_STEPS))
    if never.any():
        raise FloatingPointError(
            f"Training never updated {members.who(never)}: the loss or its gradient was not finite "
            f"in any of {step[never].max()} steps, so all were skipped. Standardise the data, "
            "check that the initial model can produce every target (for elbo: that it draws only "
            "where the density is positive, as a Flow does with support=), and look for invalid "
            "parameters by running inside `with vn.checks():`."
        )


def raise_if_diverged(members: Members, params: Any) -> None:
    is_affected = [
        ~np.isfinite(np.asarray(leaf)).reshape(len(leaf), -1).all(-1)
        for leaf in jax.tree.leaves(params)
        if leaf.size
    ]
    if np.any(is_affected):
        raise FloatingPointError(
            f"The parameters of {members.who(np.any(is_affected, 0))} are not finite, although the "
            "gradients used were. Check the optimiser and its learning rate."
        )


def warn_of_skipped_steps(members: Members, step: Any, skipped: Any) -> None:
    if skipped.any():
        warnings.warn(
            f"A non-finite loss or gradient made {members.who(skipped > 0)} skip "
            f"{', '.join(map(str, skipped[skipped > 0]))} of {np.max(step)} steps. If that "
            "is many, lower the learning rate or clip gradients.",
            stacklevel=4,
        )


def warn_of_no_best(members: Members, is_affected: Any) -> None:
    if np.any(is_affected):
        warnings.warn(
            f"The validation loss of {members.who(is_affected)} was never finite, so the last "
            "parameters are kept in place of the best. Look for validation rows to which the "
            "model gives zero probability, or whose weights are all 0.",
            stacklevel=4,
        )


def warn_of_collapsed_rate(members: Members, like: Any, leaves: list[Any]) -> None:
    """`leaves` are those of the last state of the optimiser, and `like` has its structure."""
    opt_state = jax.tree.unflatten(jax.tree.structure(like), leaves)
    for state in states_of(OnValidationState | ReduceLROnPlateauState, opt_state):
        if isinstance(state, ReduceLROnPlateauState):
            scale = np.asarray(state.scale, float)
            if (is_affected := scale < _COLLAPSED_SCALE).any():
                warnings.warn(
                    f"reduce_on_plateau has cut the learning rate of {members.who(is_affected)} "
                    f"by a factor of {scale.min():.1g}. It was fed the noisy loss of each batch. "
                    "To feed it the validation loss, wrap it: "
                    "vn.on_validation(reduce_on_plateau(...)).",
                    stacklevel=4,
                )


def warn_of_cut_schedule(taken: int, steps: int) -> None:
    warnings.warn(
        f"The batches ran out after {taken} of {steps} steps, with the learning rate still high. "
        f"Pass steps={taken}, or an iterable that can be started again, such as a loader.",
        stacklevel=4,
    )
