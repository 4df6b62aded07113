"""The negative log-likelihood."""

import inspect
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from vernal.core.annotations import KeyLike, Model
from vernal.core.calling import call
from vernal.core.precision import at_least_float32
from vernal.data.arrays import as_array, narrowed
from vernal.distributions import Distribution
from vernal.ensemble.batching import apply
from vernal.metrics.inputs import check_target_shape, refuse_groups


def nll(model: Model, batch: PyTree, key: KeyLike | None = None) -> tuple[Float[Array, ""], PyTree]:
    """The mean negative log-likelihood of a batch, and the model with its new state.

    Args:
        model: A module that returns a distribution for one example.
        batch: `(x, y)`. For a model that takes no input, such as `nn.Learnable`, it may be `y`
            alone.
        key: For a random model.

    >>> loss, _ = vn.objectives.nll(lambda x: dist.Normal(x, 1.0), (jnp.ones(4), jnp.ones(4)))
    >>> round(float(loss), 4)
    0.9189
    """
    prediction, y, model = predict_targets(model, batch, key)
    log_prob = prediction.log_prob(y)
    return -log_prob.mean(dtype=at_least_float32(log_prob.dtype)), model


def predict_targets(
    model: Any, batch: Any, key: Any, apply: Any = apply
) -> tuple[Distribution, Any, Any]:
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
