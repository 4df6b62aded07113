"""Calibrating the scale of a mixture of normals on the rows that its members held out."""

from typing import Any

import equinox as eqx
import numpy as np
from scipy import special

from vernal.data.shuffling import Rows
from vernal.ensemble.batching import predict
from vernal.train.run import Run
from vernal.train.state import first_keys

_MASS = 0.9
_OPTIMISM = 1.5  # Few rows give an optimistic estimate, as the checkpoint was chosen on them.
_OFFSETS = np.linspace(-0.3, 1, 53)
_MOST_ROWS = 2000
# The share of the others' disagreement that widens a member's error. If they were as unsure of
# the row as it is, this would be 2; but they have trained on it, and scatter around its target.
_DISAGREEMENTS = 1.25


def calibrated(run: Run[Any], rows: Any, y: np.ndarray, weights: Any, share: float) -> Any:
    """The model, with one offset added to the output for every scale.

    No row is new to all members, so each is evaluated alone, on its own held-out rows. Mixing them
    cancels some of their errors and widens the result. So the more they disagree, the less each
    needs to cover for the mixture to cover 90%.
    """
    count = max(1, round(share * len(y)))
    split = Rows(first_keys(run.train_state), len(y), count, 1)
    held_out = split.held_out(0, min(count, _MOST_ROWS))
    places, holders = held_out.ravel(), np.indices(held_out.shape)[0].ravel()
    shares, loc, scale, unit = _parts(run.model, rows[places])
    means = (shares * loc).sum(2)
    is_holder = np.arange(len(held_out)) == holders[:, None]
    others = means[~is_holder].reshape(len(places), -1, means.shape[-1])
    disagreement = others.var(1, ddof=1) if others.shape[1] > 1 else 0
    shares, loc, scale, means = (array[is_holder] for array in (shares, loc, scale, means))
    errors = y[places].reshape(len(places), 1, -1) - loc
    raw = scale / unit + np.log(-np.expm1(-scale / unit))  # The inverse of softplus.

    def surplus(offset: float) -> float:
        scale = unit * np.logaddexp(0, raw + offset)
        is_covered = abs((shares * special.ndtr(errors / scale)).sum(1) - 0.5) <= _MASS / 2
        variance = (shares * (scale**2 + (loc - means[:, None]) ** 2)).sum(1)
        reach = special.ndtri((1 + _MASS) / 2) / np.sqrt(
            1 + _DISAGREEMENTS * disagreement / variance
        )
        excess = is_covered - (2 * special.ndtr(reach) - 1)
        return np.average(excess, 0, None if weights is None else weights[places]).mean()

    is_enough = np.array([*map(surplus, _OFFSETS)]) >= min(_OPTIMISM / len(y), (1 - _MASS) / 2)
    offset = _OFFSETS[is_enough.argmax()] if is_enough.any() else _OFFSETS[-1]
    head = run.model.members.head._with_offset("scale", offset)
    return eqx.tree_at(lambda model: model.members.head, run.model, head)


def _parts(model: Any, rows: Any) -> tuple[np.ndarray, ...]:
    """The weight, mean and scale of each row, member, component and coordinate; and the unit."""
    mixtures = predict(model, rows).components
    normals = getattr(mixtures.components, "base", mixtures.components)
    shares = special.softmax(np.asarray(mixtures.mixing.logits, np.float64), -1)[..., None]
    shape = *shares.shape[:-1], -1
    loc, scale = (np.asarray(x, np.float64).reshape(shape) for x in (normals.loc, normals.scale))
    exposure = model.members.schema._own_arrays(rows).get("exposure", np.ones((1, 1)))
    return shares, loc, scale, exposure[:, None] * np.asarray(model.members.y_scale, np.float64)[0]
