"""Ready-made objectives: `objective(model, batch, key) -> (loss, model)`."""

import inspect
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal.core.batched import Shape
from vernal.core.calling import call
from vernal.distributions import Distribution
from vernal.nn.batching import apply
from vernal.nn.data import as_array, is_table, narrowed

__all__ = ["nll"]


def nll(model: Any, batch: Any, key: Any = None) -> tuple[Float[Array, ""], Any]:
    """The mean negative log-likelihood of a batch `(x, y)`, and the model with its new state.

    For a model that takes no input, such as `nn.Learnable`, the batch may be `y` alone.
    """
    prediction, y, model = predict_targets(model, batch, key)
    log_prob = prediction.log_prob(y)
    return -log_prob.mean(dtype=jnp.promote_types(log_prob.dtype, jnp.float32)), model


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
    if y is None or isinstance(y, dict):
        raise TypeError(
            f"y must be one array of targets, not {'None' if y is None else 'a dict'}. Stack "
            "several targets as its columns, or write an objective of your own."
        )
    if isinstance(y, tuple) and not is_table(y):
        # Stacked, they would put targets first and rows second.
        raise TypeError("y must be one array of targets, not a tuple. Use numpy.column_stack(y).")
    y = jnp.asarray(narrowed(as_array(y, "y"), "y", y))
    # Without inputs, one prediction serves every row.
    _check_targets(prediction, y.shape, () if is_pair else y.shape[:1] or (1,))
    return prediction, y, model


def _needs_input(model: Any) -> bool:
    parameters = inspect.signature(getattr(model, "members", model)).parameters.values()
    return any(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters)


def _check_targets(prediction: Distribution, shape: Shape, rows: Shape) -> None:
    expected = rows + prediction.batch_shape + prediction.event_shape
    if shape == expected:
        return
    message = (
        f"targets have shape {shape} but the prediction has batch_shape {prediction.batch_shape} "
        f"and event_shape {prediction.event_shape}. "
    )
    if shape == (*expected, 1):
        square = jnp.broadcast_shapes(shape, expected) if len(expected) == 1 and not rows else None
        message += f"They would broadcast to {square}. " if square else ""
        raise ValueError(message + "Pass y[:, 0], or give the head event_size=1.")
    if (*shape, 1) == expected:
        raise ValueError(message + "Pass y[:, None], or drop the prediction's last axis.")
    raise ValueError(
        message + f"Give targets of shape {expected}: labels as integers, not one-hot, and "
        "vectors to a head with event_size=."
    )
