"""Ready-made objectives: `objective(model, batch, key) -> (loss, model)`."""

import dataclasses
import inspect
import math
import numbers
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax.lax import stop_gradient
from jaxtyping import Array, Float

from vernal.core.calling import call
from vernal.distributions import Distribution, Independent
from vernal.metrics.inputs import check_target_shape, refuse_groups
from vernal.metrics.structure import class_count, describe
from vernal.nn.batching import apply
from vernal.nn.data import as_array, narrowed
from vernal.nn.tabular import Regressor

__all__ = ["beta_nll", "nll"]


def nll(model: Any, batch: Any, key: Any = None) -> tuple[Float[Array, ""], Any]:
    """The mean negative log-likelihood of a batch `(x, y)`, and the model with its new state.

    For a model that takes no input, such as `nn.Learnable`, the batch may be `y` alone.
    """
    prediction, y, model = predict_targets(model, batch, key)
    log_prob = prediction.log_prob(y)
    return -log_prob.mean(dtype=jnp.promote_types(log_prob.dtype, jnp.float32)), model


def beta_nll(beta: Any) -> Callable[..., tuple[Float[Array, ""], Any]]:
    """The objective of Seitzer et al. (2022): each target's gradient times its variance ** `beta`.

    Under `nll` a network can give up on hard rows, by predicting a large variance there. `beta` = 0
    is `nll`, and 1 gives a normal's mean the gradient of the squared error; 0.5 is usual. A
    location-scale family is weighted by its squared scale, which heavy tails leave finite. The
    weights suit standardised targets, so those of an `nn.Regressor` are in its own standard units.

    Only the gradient is weighted. The loss reported is the plain `nll`, because the weighted one
    rewards too small a variance, and `fit` chooses checkpoints by it.

    >>> vn.objectives.beta_nll(0.5)
    beta_nll(0.5)
    """
    if isinstance(beta, bool) or not isinstance(beta, numbers.Real):
        raise TypeError(
            f"beta must be a Python number, not a {type(beta).__name__}. Make the objective "
            "first, as in fit(..., objective=beta_nll(0.5))."
        )
    if not 0 <= float(beta) < math.inf:
        raise ValueError(f"beta must be finite and at least 0, not {beta}. The usual value is 0.5.")
    return _BetaNLL(float(beta))


@dataclasses.dataclass(frozen=True)
class _BetaNLL:
    """Unlike a closure it equals its like, so a second `fit` finds the first one's program."""

    beta: float

    def __call__(self, model: Any, batch: Any, key: Any = None) -> tuple[Float[Array, ""], Any]:
        prediction, y, model = predict_targets(model, batch, key)
        each = _independent_numbers(prediction)
        each = each._cast(jnp.promote_types(each._float_type, jnp.float32))
        spread = each._parameters()["scale"] if each._is_location_scale else each.stddev()
        losses = -each.log_prob(y)
        # Zero, but with the gradient of the losses.
        changes = losses - stop_gradient(jnp.where(jnp.isinf(losses), 0, losses))
        # In small units the gradients would sink below Adam's epsilon, and nothing be learnt.
        unit = model.y_scale if isinstance(model, Regressor) else 1
        weights = stop_gradient(spread / unit) ** (2 * self.beta)
        per_target = stop_gradient(losses) + weights * changes
        return per_target.mean() * math.prod(prediction.event_shape), model

    def __repr__(self) -> str:
        return f"beta_nll({self.beta})"


def _independent_numbers(prediction: Distribution) -> Distribution:
    while isinstance(prediction, Independent):
        prediction = prediction.base
    if prediction.event_shape or class_count(prediction):
        raise TypeError(
            "beta_nll weights each number by its own variance, so it takes neither labels nor "
            f"coordinates that depend on each other, but the model predicts a "
            f"{describe(prediction)} of event_shape {prediction.event_shape}. Use objectives.nll."
        )
    return prediction


def predict_targets(model: Any, batch: Any, key: Any) -> tuple[Distribution, Any, Any]:
    """The prediction for a batch, the targets it is seen to match, and the new model."""
    is_pair = isinstance(batch, tuple | list) and len(batch) == 2
    if is_pair:
        (prediction, model), y = apply(model, batch[0], key), batch[1]
    elif hasattr(batch, "shape") and not _needs_input(model):
        (prediction, model), y = call(model, key=key), batch
    else:
        size = f" of {len(batch)}" if isinstance(batch, tuple | list) else ""
        raise TypeError(
            f"This objective takes data as a pair (x, y), not as a {type(batch).__name__}{size}. "
            "Pass the pair, with several inputs inside x, or write an objective of your own."
        )
    if not isinstance(prediction, Distribution):
        raise TypeError(
            f"A likelihood needs a distribution, but the model returned a "
            f"{type(prediction).__name__}. End it with nn.Head, or write an objective of your own."
        )
    refuse_groups(y)
    y = jnp.asarray(narrowed(as_array(y, "y"), "y", y))
    # Without inputs, one prediction serves every row.
    check_target_shape(prediction, y.shape, () if is_pair else y.shape[:1] or (1,))
    return prediction, y, model


def _needs_input(model: Any) -> bool:
    parameters = inspect.signature(getattr(model, "members", model)).parameters.values()
    return any(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters)
