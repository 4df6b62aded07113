"""Training curves."""

import numpy as np

from vernal.plot.axes import Axes, axes_or_new
from vernal.train.fit import Run

_MOST_POINTS = 100  # The loss of one batch is noisy, so steps are averaged down to this many.


def training_curves(run: Run, *, ax: Axes | None = None) -> Axes:
    """Each member's training and validation loss in its own colour, and the checkpoint kept.

    The training loss is averaged over consecutive steps, down to 100 points.

    Args:
        run: What `vn.fit` returned.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    >>> x = jnp.linspace(-1, 1, 100)
    >>> model = nn.Regressor(x, 3 * x, key=key)
    >>> run = vn.fit(model, (x, 3 * x), key=key, steps=200, progress=False)
    >>> vn.plot.training_curves(run).get_xlabel()
    'step'
    """
    if not isinstance(run, Run):
        raise TypeError(
            f"training_curves takes the Run that vn.fit returns, not a {type(run).__name__}. "
            "Pass the run itself."
        )
    ax, history = axes_or_new(ax), run.history
    best_steps, checks = np.ravel(history["best_step"]), history["validation_step"]
    losses, validation = (
        np.reshape(history[name], (-1, len(best_steps))) for name in ("loss", "validation_loss")
    )
    training_style = {"linewidth": 1, "alpha": 0.4 if len(checks) else 1}
    for member, best_step in enumerate(best_steps):
        color = f"C{member}"
        ax.plot(*_averaged(losses[:, member]), color=color, **training_style)
        if len(checks):
            ax.plot(checks, validation[:, member], color=color, linewidth=1.8)
            kept = checks == best_step
            ax.plot(checks[kept], validation[kept, member], "o", color=color, mec="k", zorder=3)

    # Colours stand for members, so the legend has neutral entries of its own.
    ax.plot([], [], color="0.3", label="training", **training_style)
    if len(checks):
        ax.plot([], [], color="0.3", linewidth=1.8, label="validation")
        ax.plot([], [], "o", color="0.7", mec="k", label="checkpoint kept")
    ax.set(xlabel="step", ylabel="loss")
    ax.legend()
    return ax


def _averaged(losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean step and mean loss of each block, leaving out skipped steps and those not taken."""
    steps = np.flatnonzero(np.isfinite(losses))
    blocks = steps // -(-len(losses) // _MOST_POINTS)
    counts = np.bincount(blocks)
    steps, losses = (np.bincount(blocks, v)[counts > 0] for v in (steps + 1, losses[steps]))
    return steps / counts[counts > 0], losses / counts[counts > 0]
