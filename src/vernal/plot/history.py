"""Training curves."""

import itertools
from typing import Any

import numpy as np

from vernal.plot.axes import Axes, axes_or_new, plain
from vernal.train.history import finite_mean
from vernal.train.objective import VALIDATION
from vernal.train.run import Run

_MOST_POINTS = 100  # The loss of one batch is noisy, so steps are averaged down to this many.
_NO_CURVES = ("validation_step", "best_step", "skipped")
_DASHES = ("--", ":", "-.", (0, (6, 2, 1, 2, 1, 2)), (0, (10, 3)))


def training_curves(
    run: Run | dict[str, np.ndarray], name: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot each member's training and validation loss in its own colour, and the checkpoint kept.

    The training loss is averaged over consecutive steps, down to 100 points. Each value that the
    objective logs is drawn beside it in grey, as its mean over the members.

    Args:
        run: What `vn.fit` returned, or the `history_` of an estimator.
        name: The name of one logged value, or "loss", to draw alone with a curve for each member.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    >>> x = jnp.linspace(-1, 1, 100)
    >>> model = nn.Regressor(x, 3 * x, key=key)
    >>> run = vn.fit(model, (x, 3 * x), key=key, steps=200, progress=False)
    >>> vn.plot.training_curves(run).get_xlabel()
    'step'
    """
    history, first_step = _history_of(run)
    members = np.size(history["best_step"])
    names = [
        *dict.fromkeys(own.removeprefix(VALIDATION) for own in history if own not in _NO_CURVES)
    ]
    if name not in (None, *names):
        raise ValueError(f"The run has no log {name!r}. It has {', '.join(names)}.")
    ax, checks = axes_or_new(ax), history["validation_step"]

    def curves(name: str) -> list[np.ndarray]:
        rows = (history.get(own, np.empty(0)) for own in (name, VALIDATION + name))
        return [np.reshape(values, (-1, members)) for values in rows]

    training, validation = curves(name or "loss")
    training_style = {"linewidth": 1, "alpha": 0.4 if len(validation) else 1}
    for member, best_step in enumerate(np.ravel(history["best_step"])):
        color = f"C{member}"
        if len(training):
            ax.plot(*_averaged(training[:, member], first_step), color=color, **training_style)
        if len(validation):
            ax.plot(checks, validation[:, member], color=color, linewidth=1.8)
            kept = checks == best_step
            ax.plot(checks[kept], validation[kept, member], "o", color=color, mec="k", zorder=3)

    # Colours stand for members, so the legend has neutral entries of its own.
    if len(training):
        ax.plot([], [], color="0.3", label="training", **training_style)
    if len(validation):
        ax.plot([], [], color="0.3", linewidth=1.8, label="validation")
        ax.plot([], [], "o", color="0.7", mec="k", label="checkpoint kept")
    logs = [] if name else [own for own in names if own != "loss"]
    for log, dashes in zip(logs, itertools.cycle(_DASHES)):
        training, validation = (finite_mean(rows.T) for rows in curves(log))
        style: dict[str, Any] = {"color": "0.3", "linestyle": dashes}
        if len(training):
            ax.plot(*_averaged(training, first_step), label=plain(log), **style, **training_style)
        if len(validation):
            ax.plot(checks, validation, label=plain(VALIDATION + log), linewidth=1.8, **style)
    ax.set(xlabel="step", ylabel="loss and logged values" if logs else plain(name or "loss"))
    ax.legend()
    return ax


def _history_of(run: Any) -> tuple[dict[str, np.ndarray], int]:
    """The history, and the number of steps that were taken before it."""
    if isinstance(run, Run):
        return run.history, run.first_step
    if not (isinstance(run, dict) and {"loss", *_NO_CURVES} <= run.keys()):
        raise TypeError(
            f"training_curves takes the Run that vn.fit returns, not a {type(run).__name__}. "
            "Pass the run itself, or an estimator's history_."
        )
    checks = run["validation_step"]  # The last follows the last step.
    return run, int(checks[-1]) - len(run["loss"]) if len(checks) else 0


def _averaged(losses: np.ndarray, first_step: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean step and mean loss of each block, leaving out skipped steps and those not taken."""
    steps = np.flatnonzero(np.isfinite(losses))
    blocks = steps // -(-len(losses) // _MOST_POINTS)
    counts = np.bincount(blocks)
    steps, losses = (
        np.bincount(blocks, v)[counts > 0] for v in (first_step + steps + 1, losses[steps])
    )
    return steps / counts[counts > 0], losses / counts[counts > 0]
