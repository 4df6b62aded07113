"""The classes of a prediction of labels."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from vernal.distributions import Distribution


def class_count(pred: Distribution) -> int | None:
    """The number of labels that a classifier's prediction has; None for any other."""
    return pred._class_count if pred._has_labels else None


def all_labels(pred: Distribution) -> Float[Array, "..."]:
    """Each label along a first axis, before those of the targets."""
    labels = jnp.arange(pred._class_count or 0, dtype=pred._float_type)
    return labels.reshape(-1, *[1] * len(pred.batch_shape + pred.event_shape))


def class_probs(pred: Distribution) -> Float[Array, "..."]:
    """The probability of each label, along a last axis."""
    return jnp.moveaxis(pred._coordinates().prob(all_labels(pred)), 0, -1)


def class_log_probs(pred: Distribution) -> Float[Array, "..."]:
    return jnp.moveaxis(pred._coordinates().log_prob(all_labels(pred)), 0, -1)


def one_hot(y: Float[Array, "..."], count: int) -> Bool[Array, "..."]:
    """All False for a value that is not a label."""
    return y[..., None] == jnp.arange(count, dtype=y.dtype)
