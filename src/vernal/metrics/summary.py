"""The scores that suit a prediction, as one table."""

import contextlib
import functools
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from vernal.core.annotations import HasLogProb, Numeric, Scalar
from vernal.core.batched import spread
from vernal.core.trees import is_traced
from vernal.data.between import Between
from vernal.metrics.calibration import calibration_error
from vernal.metrics.inputs import read_for_likelihood, read_mass
from vernal.metrics.labels import class_count
from vernal.metrics.likelihood import is_foreign
from vernal.metrics.ranked import crps
from vernal.metrics.scores import accuracy, brier, mean_width, nll, rmse, share_inside


@jax.tree_util.register_pytree_with_keys_class
class _Scores(dict[str, Any]):
    """A dict that prints as a table, and keeps its order through jit and vmap."""

    def __init__(self, items: Iterable[Any] = (), note: str = "") -> None:
        super().__init__(items)
        self.note = note  # What follows the names of the scores of an interval.

    def tree_flatten_with_keys(self) -> tuple[list[Any], Any]:
        return [(jax.tree_util.DictKey(k), v) for k, v in self.items()], (tuple(self), self.note)

    @classmethod
    def tree_unflatten(cls, static: Any, values: Iterable[Any]) -> "_Scores":
        names, note = static
        return cls(zip(names, values, strict=True), note)

    def __repr__(self) -> str:
        names = [name + self.note * (name in ("coverage", "interval_width")) for name in self]
        rows = [_cells(value) for value in self.values()]
        left = max(map(len, names), default=0)
        right = max((len(cell) for row in rows for cell in row), default=0)
        return "\n".join(
            "  ".join([name.ljust(left), *(cell.rjust(right) for cell in row)])
            for name, row in zip(names, rows, strict=True)
        )


def _cells(value: Any) -> list[str]:
    if is_traced(value) or np.asarray(value).dtype.kind != "f":
        return [str(value)]
    return [f"{x:.4f}" if x == 0 or 1e-3 <= abs(x) < 1e6 else f"{x:.3e}" for x in np.ravel(value)]


def evaluate(
    pred: HasLogProb,
    y: Numeric | Between,
    mass: Scalar = 0.9,
    *,
    weights: Numeric | None = None,
    per_target: bool = False,
) -> dict[str, float | Array]:
    """Compute the scores that suit a prediction, as a dict of floats that prints as a table.

    Labels get `nll`, `accuracy`, `brier` and `calibration_error`. Numbers, counts and vectors get
    `nll`, `rmse`, `crps`, `coverage` and `interval_width` at `mass`, and `calibration_error`. A
    score is left out if the family has no formula for the mean, CDF or quantiles that it needs.
    Censored targets, and another library's distribution, get `nll` alone. An `Empirical`, as from
    `rollout`, gets no `nll`, because it gives zero probability to a value that was not drawn. Under
    `jit` and `vmap` the values are arrays, and a mapped axis prints as columns.

    Args:
        pred: The predicted distribution, with a batch axis of rows.
        y: The observed targets, one for each row.
        mass: The probability of the central interval.
        weights: A weight for each row, or for each position in a row. A weight of 0 leaves its
            target out.
        per_target: Whether to score each coordinate of a vector target separately, under its
            marginal distribution, as suits coordinates in different units. Each score is then an
            array.

    >>> metrics.evaluate(dist.Bernoulli(probs=[0.5, 1.0]), [0, 1])
    nll                0.3466
    accuracy           1.0000
    brier              0.1250
    calibration_error  0.2500
    """
    pred, y, weights = read_for_likelihood(pred, y, weights, "evaluate")
    if per_target:
        return _per_target(pred, y, mass, weights)
    mass = read_mass(mass)
    scores = _Scores(note="" if is_traced(mass) else f" ({100 * mass:g}%)")
    for name, score in _suitable_scores(pred, y, mass).items():
        with contextlib.suppress(NotImplementedError):
            value = score(pred, y, weights=weights)
            scores[name] = value if is_traced(value) else float(value)
    return scores


def _per_target(pred: Any, y: Any, mass: Any, weights: Any) -> _Scores:
    if is_foreign(pred) or len(y.shape) != 2:
        raise ValueError(
            f"per_target takes one of Vernal's distributions and targets of shape (N, D), but "
            f"these have shape {y.shape}. Drop it for a single target."
        )
    each = spread(pred._coordinates(), y.shape)
    own = [weights] * y.shape[1] if np.ndim(weights) < 2 else weights.T
    columns = [evaluate(each[:, j], y[:, j], mass, weights=own[j]) for j in range(y.shape[1])]
    return jax.tree.map(lambda *scores: jnp.asarray(scores), *columns)


def _suitable_scores(pred: Any, y: Any, mass: Any) -> dict[str, Any]:
    if isinstance(y, Between) or is_foreign(pred):
        return {"nll": nll}
    likelihood = {"nll": nll} if pred._has_likelihood else {}
    if class_count(pred):
        return likelihood | {
            "accuracy": accuracy,
            "brier": brier,
            "calibration_error": calibration_error,
        }
    interval = functools.cache(lambda: pred.interval(mass))
    return likelihood | {
        "rmse": rmse,
        "crps": crps,
        "coverage": lambda pred, y, weights: share_inside(y, *interval(), weights),
        "interval_width": lambda pred, y, weights: mean_width(
            *interval(), weights if pred.batch_shape else None
        ),
        "calibration_error": calibration_error,
    }
