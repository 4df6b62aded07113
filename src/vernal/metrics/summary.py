"""The scores that suit a prediction, as one table."""

import contextlib
from typing import Any

import jax

from vernal.core.trees import is_traced
from vernal.metrics.calibration import calibration_error
from vernal.metrics.inputs import read_mass, read_pair
from vernal.metrics.ranked import crps
from vernal.metrics.scores import accuracy, brier, coverage, interval_width, nll, rmse
from vernal.metrics.structure import class_count


class _Scores(dict[str, float]):
    """A dict that prints as a table."""

    mass: float

    def __repr__(self) -> str:
        notes = dict.fromkeys(("coverage", "interval_width"), f" ({100 * self.mass:g}%)")
        rows = [(f"{name}{notes.get(name, '')}", _cell(value)) for name, value in self.items()]
        left, right = (max((len(row[side]) for row in rows), default=0) for side in (0, 1))
        return "\n".join(f"{name:<{left}}  {value:>{right}}" for name, value in rows)


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e6 else f"{value:.3e}"


def evaluate(pred: Any, y: Any, mass: Any = 0.9) -> dict[str, float]:
    """The scores that suit the prediction, as a dict of floats that prints as a table.

    Labels get `nll`, `accuracy`, `brier` and `calibration_error`. Numbers, counts and vectors get
    `nll`, `rmse`, `crps`, `coverage` and `interval_width` at `mass`, and `calibration_error`. A
    score is left out if the family has no formula for the mean, cdf or quantiles that it needs.

    >>> metrics.evaluate(dist.Bernoulli(probs=[0.5, 1.0]), [0, 1])
    nll                0.3466
    accuracy           1.0000
    brier              0.1250
    calibration_error  0.2500
    """
    (pred, y), mass = read_pair(pred, y, "evaluate"), read_mass(mass)
    if any(map(is_traced, jax.tree.leaves((pred, y, mass)))):
        raise TypeError(
            "evaluate returns Python floats, so it cannot run under jit, vmap or grad. Call the "
            "single scores there, such as metrics.nll."
        )
    scores = _Scores(nll=float(nll(pred, y)))
    scores.mass = mass
    if class_count(pred):
        chosen = {"accuracy": accuracy, "brier": brier}
    else:
        chosen = {
            "rmse": rmse,
            "crps": crps,
            "coverage": lambda pred, y: coverage(pred, y, mass),
            "interval_width": lambda pred, y: interval_width(pred, mass),
        }
    for name, score in (chosen | {"calibration_error": calibration_error}).items():
        with contextlib.suppress(NotImplementedError):
            scores[name] = float(score(pred, y))
    return scores
