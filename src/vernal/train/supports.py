"""Which targets a model's predictions could produce, and which family would suit the others."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from vernal.constraints.base import Product
from vernal.constraints.intervals import IntegerInterval, Interval
from vernal.core.calling import call, conventional
from vernal.core.module import Module, field
from vernal.core.partition import combine, partition
from vernal.core.programs import run
from vernal.core.skeleton import kernel, split
from vernal.data.between import Between, is_between
from vernal.distributions import Distribution
from vernal.distributions.compound.joint_base import has_tree_values, listed_parts
from vernal.distributions.structure import describe, families
from vernal.ensemble.batching import predict
from vernal.objectives.likelihood import predict_targets
from vernal.train.state import first_member

_NUDGE = 0.01


class Predictions(NamedTuple):
    """What is known of a model's predictions before anything is computed.

    If the support has bounds that are arrays, it is `varying`, and `support` has infinite ones.
    Where values are pytrees, it describes the leaf with the number `part` and the path `place`.
    """

    family: str
    support: Any
    is_varying: bool
    are_labels: bool
    part: int | None = None
    place: str = ""

    def targets(self, y: Any) -> Any:
        return y if self.part is None else jax.tree.leaves(y, is_between)[self.part]


def describe_predictions(model: Any, data: Any) -> list[Predictions]:
    """It leaves out another library's distribution, and a varying support that is not a box."""
    prediction = predict_targets(first_member(model), data, jax.random.key(0)).prediction
    if not isinstance(prediction, Distribution):
        return []
    if not has_tree_values(prediction):
        return _described(prediction)
    parts = enumerate(prediction._named_parts("", prediction.parts))
    return [one._replace(part=i, place=name) for i, (name, d) in parts for one in _described(d)]


def _described(prediction: Distribution) -> list[Predictions]:
    support = prediction.support
    while isinstance(support, Product):
        support = support.base
    if is_varying := bool(split(support)[0]):
        if not support._is_box:
            return []
        support = (IntegerInterval if support.is_discrete else Interval)(-np.inf, np.inf)
    are_labels = prediction._has_labels or any(d._lists_masses for d in families(prediction))
    return [Predictions(describe(prediction), support, is_varying, are_labels)]


@kernel
def nudged(model: Any) -> Any:
    """Its first member a little way into training, past any special value that it starts at."""
    params, *rest = partition(first_member(model))
    return combine(jax.tree.map(lambda array: array + _NUDGE, params), *rest)


class _Bounds(Module):
    model: Any
    part: int | None = field(static=True)

    def __call__(self, x: Any = None, *, key: Any) -> Any:
        prediction = call(self.model, *(() if x is None else (x,)), key=key)[0]
        if self.part is not None:
            prediction = listed_parts(prediction.parts)[self.part]
        shape = prediction.batch_shape + prediction.event_shape
        bounds = [jnp.asarray(bound, float) for bound in prediction.support.bounds]
        return conventional([jnp.broadcast_to(bound, shape) for bound in bounds], self)


def fixed_support(model: Any, x: Any, y: Any, predictions: Predictions) -> Interval:
    """With each target's own bounds, but for those that are learned, which may yet move past it."""
    y = predictions.targets(y)

    def bounds_of(member: Any) -> list[np.ndarray]:
        bounds, key = _Bounds(member, predictions.part), jax.random.key(0)
        found = run(_without_input, bounds, key) if x is None else predict(bounds, x, key)
        return [np.broadcast_to(np.asarray(bound, float), y.shape) for bound in found]

    pairs = zip(
        bounds_of(first_member(model)), bounds_of(nudged(model)), (-np.inf, np.inf), strict=True
    )
    low, high = (np.where(now == then, now, limit) for now, then, limit in pairs)
    return predictions.support.replace(low=low, high=high)


def _without_input(bounds: _Bounds, key: Any) -> Any:
    return call(bounds, key=key)[0]


def is_outside(support: Any, y: Any) -> np.ndarray:
    if not isinstance(y, Between):
        return ~support.contains(np.asarray(y, np.float64))
    low, high = (np.asarray(end, np.float64) for end in (y.low, y.high))
    if support.event_rank:
        return np.zeros(low.shape, bool)
    start, end = np.maximum(low, support.bounds[0]), np.minimum(high, support.bounds[1])
    is_empty = np.ceil(start) > np.floor(end) if support.is_discrete else start > end
    return np.where(low == high, ~support.contains(low), is_empty)


def on_edges(support: Any, y: Any) -> list[np.ndarray]:
    """For each bound, the targets that lie only there. A density may be 0 or infinite at it."""
    if support.is_discrete:
        return []
    low, high = map(np.asarray, (y.low, y.high) if isinstance(y, Between) else (y, y))
    return [high == support.bounds[0], low == support.bounds[1]]


def advice(predictions: Predictions, values: np.ndarray) -> str:
    """What to do about targets with these `values`, some of which cannot be predicted."""
    is_whole, least, most = (values == values.round()).all(), values.min(), values.max()
    if predictions.are_labels and is_whole:
        return "Number labels from 0 (numpy.unique(y, return_inverse=True)), and check num_classes."
    if least < 0:
        family = "dist.Normal or dist.StudentT"
    elif is_whole and predictions.support.is_discrete:
        family = "dist.Poisson or dist.NegativeBinomial"
    elif least > 0 and most < 1:
        family = "dist.Beta"
    elif most <= 1:
        family = "dist.Censored(dist.Normal(0.5, 1.0), 0.0, 1.0), as a Beta has no mass at 0 or 1"
    elif least > 0:
        family = "dist.Gamma or dist.LogNormal"
    else:
        family = "dist.ZeroInflated(dist.Gamma(2.0, 1.0), gate=0.1), which has a mass at 0"
    return f"Correct or drop those rows, or predict a family that fits them, such as {family}."
