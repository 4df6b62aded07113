"""The log-likelihood of exact or censored targets, for `metrics.nll` and the objectives."""

import math
from typing import Any

import jax
import jax.numpy as jnp

from vernal.core.kernels import numeric_kernel
from vernal.core.precision import at_least_float32
from vernal.data.between import Between, is_between
from vernal.distributions import Distribution, Independent
from vernal.distributions.by_rows import by_rows
from vernal.distributions.compound.joint_base import TreeValued, has_tree_values
from vernal.distributions.structure import describe
from vernal.special.elementary import Floats


def is_foreign(prediction: Any) -> bool:
    """Whether it is another library's distribution."""
    return hasattr(prediction, "log_prob") and not isinstance(prediction, Distribution)


def log_likelihood(pred: Any, y: Any, weights: Any = None) -> Floats:
    """One for each event in `y`, or for each weight if there are more. Their mean is an event's."""
    if is_foreign(pred):
        return checked_against(_foreign_log_likelihood(pred, y), weights)
    if has_tree_values(pred):
        is_censored = any(map(is_between, jax.tree.leaves(y, is_between)))
        return _log_censored_parts(pred, y) if is_censored else pred.log_prob(y)
    share = 1
    while weights is not None and weights.ndim > len(y.shape) - len(pred.event_shape):
        if not isinstance(pred, Independent):
            raise ValueError(
                f"The weights have shape {weights.shape}, but a {describe(pred)} of event_shape "
                f"{pred.event_shape} scores the coordinates of a target together. Give weights of "
                f"shape {y.shape[: len(y.shape) - len(pred.event_shape)]}."
            )
        share *= math.prod(pred.event_shape[: pred.n])
        pred = pred.base
    values = by_rows(_log_between, pred, y) if isinstance(y, Between) else pred.log_prob(y)
    return values if share == 1 else values * share


@numeric_kernel
def _log_between(pred: Distribution, y: Between) -> Floats:
    dtype = at_least_float32(jnp.result_type(pred._float_type, y.low, y.high))
    low, high = jnp.asarray(y.low, dtype), jnp.asarray(y.high, dtype)
    is_valid = (low <= high).all(tuple(range(-len(pred.event_shape), 0))) & pred._is_valid()
    return pred._cast(dtype)._log_between(low, high) * jnp.where(is_valid, 1.0, jnp.nan)


@numeric_kernel
def _log_censored_parts(pred: TreeValued, y: Any) -> Floats:
    dtype = at_least_float32(jnp.result_type(pred._float_type, *jax.tree.leaves(y)))
    y, is_valid = jax.tree.map(lambda array: jnp.asarray(array, dtype), y), pred._is_valid()
    for (_, part), own in zip(pred._named_parts("y"), pred._leaves_of(y, "y")[0], strict=True):
        if is_between(own):
            is_valid &= (own.low <= own.high).all(tuple(range(-len(part.event_shape), 0)))
    return pred._cast(dtype)._log_prob(y) * jnp.where(is_valid, 1.0, jnp.nan)


def _foreign_log_likelihood(pred: Any, y: Any) -> Floats:
    name = type(pred).__name__
    if isinstance(y, Between):
        raise TypeError(
            f"Censored targets need one of Vernal's distributions, not another library's {name}."
        )
    values = jnp.asarray(pred.log_prob(y))
    if values.shape != y.shape[: values.ndim]:
        raise ValueError(
            f"Targets of shape {y.shape} do not match the predicted {name}, whose log_prob "
            f"broadcasts them to {values.shape}. Give one target for each distribution predicted, "
            "as with y[:, 0] or y[:, None]."
        )
    return values


def checked_against(log_likelihoods: Floats, weights: Any) -> Floats:
    if weights is not None and weights.ndim > log_likelihoods.ndim:
        raise ValueError(
            f"The weights have shape {weights.shape}, but the prediction's log_prob has shape "
            f"{log_likelihoods.shape}. Give weights of that shape."
        )
    return log_likelihoods
