"""The negative log-likelihood."""

import abc
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from jaxtyping import Array, Float, PyTree

from vernal.core.annotations import KeyLike, Model
from vernal.core.calling import BATCH_AXIS, call, split_key
from vernal.core.precision import at_least_float32
from vernal.data.arrays import as_array
from vernal.data.between import Between
from vernal.data.weights import read_weights
from vernal.distributions import Distribution
from vernal.distributions.compound.joint_base import has_tree_values
from vernal.ensemble.batching import apply_with_keys, read_rows
from vernal.metrics.inputs import (
    as_batch_targets,
    check_target_shape,
    is_group,
    read_tree_targets,
    refuse_groups,
)
from vernal.metrics.likelihood import checked_against, is_foreign, log_likelihood
from vernal.metrics.reductions import mean


def nll(model: Model, batch: PyTree, key: KeyLike | None = None) -> tuple[Float[Array, ""], PyTree]:
    """The mean negative log-likelihood of a batch, and the model with its new state.

    Args:
        model: A module that returns a distribution for one example: one of Vernal's, or anything
            else with `log_prob`.
        batch: `(x, y)` or `(x, y, weights)`. `y` may be a `data.Between`, and for a `dist.Joint` is
            a pytree. Weights are for rows, or for positions in a row, and a weight of 0 masks its
            target. For a model that takes no input, such as `nn.Learnable`, `x` may be None, or the
            batch may be `y` alone if `y` is not a tuple.
        key: The random key, if the model is random.

    >>> loss, _ = vn.objectives.nll(lambda x: dist.Normal(x, 1.0), (jnp.ones(4), jnp.ones(4)))
    >>> round(float(loss), 4)
    0.9189
    """
    predicted = predict_targets(model, batch, key)
    return mean_loss(-log_likelihoods(predicted), predicted.weights), predicted.model


class Predicted(NamedTuple):
    """The prediction for a batch, the targets it is seen to match, and the new model."""

    prediction: Any
    y: Any
    weights: Any
    model: Any


class TargetLoss(abc.ABC):
    """An objective that is the mean of a loss for each target, so it can be padded and weighted."""

    def __call__(self, model: Any, batch: Any, key: Any = None) -> tuple[Float[Array, ""], Any]:
        predicted = predict_targets(model, batch, key)
        return mean_loss(self.losses(predicted), predicted.weights), predicted.model

    @abc.abstractmethod
    def losses(self, predicted: Predicted) -> Float[Array, "..."]: ...


class _Scored(NamedTuple):
    """In place of another library's distribution, which may not survive being mapped over rows."""

    log_likelihood: Any


def log_likelihoods(predicted: Predicted) -> Float[Array, "..."]:
    prediction, y, weights, _ = predicted
    if isinstance(prediction, _Scored):
        return checked_against(prediction.log_likelihood, weights)
    return log_likelihood(prediction, y, weights)


def mean_loss(losses: Float[Array, "..."], weights: Any) -> Float[Array, ""]:
    dtype = at_least_float32(losses.dtype)
    return losses.mean(dtype=dtype) if weights is None else mean(losses.astype(dtype), 1.0, weights)


def parts_of(batch: Any) -> tuple[Any, Any, Any]:
    """The inputs, targets and weights of a batch, with None for those that it lacks."""
    if hasattr(batch, "shape") or isinstance(batch, dict):
        return None, batch, None
    if isinstance(batch, tuple | list) and len(batch) in (2, 3):
        return batch[0], batch[1], batch[2] if len(batch) == 3 else None
    raise _wrong_form(batch)


def predict_targets(
    model: Any, batch: Any, key: Any, row_keys: Callable[[Any, Any], Any] = split_key
) -> Predicted:
    """`row_keys(key, rows)` gives each row its key."""
    x, y, weights = parts_of(batch)
    if x is None and _needs_input(model):
        raise _wrong_form(batch)
    given = y, weights
    if not is_group(y):  # A group is read by the structure of the prediction.
        y, weights = _read(y, weights)
    if x is None:
        prediction, model = call(model, key=key)
        if is_foreign(prediction):
            refuse_groups(y)
            prediction = _Scored(log_likelihood(prediction, y))
    else:
        xs, rows = read_rows(model, x)
        prediction, model = apply_with_keys(
            model, xs, row_keys(key, rows), lambda output: _scored_if_foreign(output, y, rows)
        )
    if has_tree_values(prediction):
        return Predicted(prediction, *read_tree_targets(prediction, *given, x is None), model)
    refuse_groups(y)
    if isinstance(prediction, Distribution):
        # Without inputs, one prediction serves every row.
        check_target_shape(prediction, y.shape, y.shape[:1] or (1,) if x is None else ())
    elif not isinstance(prediction, _Scored):
        raise TypeError(
            f"A likelihood needs a distribution, but the model returned a "
            f"{type(prediction).__name__}. End it with nn.Head, or write an objective of your own."
        )
    return Predicted(prediction, y, weights, model)


def _read(y: Any, weights: Any) -> tuple[Any, Any]:
    refuse_groups(y)
    given = y if isinstance(y, Between) else as_array(y, "y")
    if weights is not None:
        weights = read_weights(weights, given.shape, "weights", may_vanish=True)
    return as_batch_targets(y, "y", weights), weights


def _scored_if_foreign(output: Any, y: Any, rows: int) -> Any:
    if not is_foreign(output):
        return output
    refuse_groups(y)
    if y.shape[:1] != (rows,):
        raise ValueError(f"x has {rows} rows but y has shape {y.shape}. Give one row per example.")
    if hasattr(output, "batch_shape") and hasattr(output, "event_shape"):
        expected = rows, *output.batch_shape, *output.event_shape
        if y.shape != expected:
            raise ValueError(
                f"The targets have shape {y.shape}, but the predicted {type(output).__name__} "
                f"takes {expected}. Give targets of that shape, and labels as integers."
            )
    return _Scored(log_likelihood(output, y[jax.lax.axis_index(BATCH_AXIS)]))


def _wrong_form(batch: Any) -> TypeError:
    size = f" of {len(batch)}" if isinstance(batch, tuple | list) else ""
    return TypeError(
        f"This objective takes data as a pair (x, y), or as (x, y, weights), not as a "
        f"{type(batch).__name__}{size}. Pass the pair, with several inputs inside x, or write an "
        "objective of your own."
    )


def _needs_input(model: Any) -> bool:
    parameters = inspect.signature(model).parameters.values()
    return any(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters)
