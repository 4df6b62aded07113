"""The likelihood with gradients weighted by the predicted variance."""

import dataclasses
import math
import numbers
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax.lax import stop_gradient
from jaxtyping import Array, Float, PyTree

from vernal.distributions import Distribution, Independent
from vernal.distributions.compound.joint_base import has_tree_values
from vernal.distributions.structure import describe
from vernal.metrics.labels import class_count
from vernal.metrics.likelihood import log_likelihood
from vernal.objectives.likelihood import Predicted, TargetLoss


def beta_nll(beta: float | numbers.Real) -> Callable[..., tuple[Float[Array, ""], PyTree]]:
    """Make the beta-NLL objective of Seitzer et al. (2022).

    It multiplies each target's gradient by its predicted variance to the power `beta`. Under plain
    `nll` a network can give up on hard rows, by predicting a large variance there. A location-scale
    family is weighted by its squared scale, which is finite even with heavy tails. The weights suit
    standardised targets, so those of an `nn.Regressor` are in its own standardised units.

    Only the gradient is weighted. The loss reported is the plain `nll`, because the weighted one
    rewards too small a variance, and `fit` chooses checkpoints by it.

    Args:
        beta: The exponent. 0 gives `nll`, and 1 gives a normal's mean the gradient of the squared
            error. The usual value is 0.5.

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
    return BetaNLL(float(beta))


@dataclasses.dataclass(frozen=True)
class BetaNLL(TargetLoss):
    """Unlike a closure it compares by value, so a second `fit` reuses the compiled program."""

    beta: float

    def losses(self, predicted: Predicted) -> Float[Array, "..."]:
        """One for each number in the targets, such that their mean is the loss."""
        prediction, y, _, model = predicted
        each = _independent_numbers(prediction)._widened()
        spread = each._spread()
        losses = -log_likelihood(each, y)
        # Zero, but with the gradient of the losses.
        changes = losses - stop_gradient(jnp.where(jnp.isinf(losses), 0, losses))
        # In small units the gradients would sink below Adam's epsilon, and nothing be learnt.
        unit = getattr(model, "_target_unit", 1)
        weights = stop_gradient(spread / unit) ** (2 * self.beta)
        per_target = stop_gradient(losses) + weights * changes
        return per_target * math.prod(prediction.event_shape)

    def __repr__(self) -> str:
        return f"beta_nll({self.beta})"


def _independent_numbers(prediction: Any) -> Distribution:
    if not isinstance(prediction, Distribution):
        raise TypeError(
            "beta_nll needs one of Vernal's distributions. For any other, use objectives.nll."
        )
    if has_tree_values(prediction):
        raise TypeError(
            f"beta_nll takes a distribution of arrays, but the values of a {describe(prediction)} "
            "are pytrees. Use objectives.nll."
        )
    while isinstance(prediction, Independent):
        prediction = prediction.base
    if prediction.event_shape or class_count(prediction):
        raise TypeError(
            "beta_nll weights each number by its own variance, so it takes neither labels nor "
            f"coordinates that depend on each other, but the model predicts a "
            f"{describe(prediction)} of event_shape {prediction.event_shape}. Use objectives.nll."
        )
    return prediction
