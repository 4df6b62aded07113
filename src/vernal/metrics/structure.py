"""What a prediction is made of: its coordinates, its families and its classes."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from vernal.distributions import (
    Bernoulli,
    Categorical,
    Censored,
    Distribution,
    Independent,
    Mixture,
    ZeroInflated,
)


def coordinates(pred: Distribution) -> Distribution:
    """A scalar distribution for each number in the targets."""
    return pred._marginals() if pred.event_shape else pred


def parts(pred: Distribution) -> tuple[Distribution, ...]:
    """The distributions whose values this one passes on unchanged, if it has any."""
    if isinstance(pred, Mixture):
        return pred.components if pred._is_listed else (pred.components,)
    return (pred.base,) if isinstance(pred, Independent | Censored | ZeroInflated) else ()


def families(pred: Distribution) -> list[Distribution]:
    """The innermost `parts`."""
    return [leaf for part in parts(pred) for leaf in families(part)] or [pred]


def describe(pred: Distribution) -> str:
    names = " and ".join(dict.fromkeys(type(leaf).__name__ for leaf in families(pred)))
    return f"{type(pred).__name__} of {names}" if parts(pred) else names


def class_count(pred: Distribution) -> int | None:
    """The number of labels that a classifier's prediction has; None for any other."""
    leaves = families(pred)
    if not all(isinstance(leaf, Bernoulli | Categorical) for leaf in leaves):
        return None
    return max(leaf.num_classes if isinstance(leaf, Categorical) else 2 for leaf in leaves)


def all_labels(pred: Distribution) -> Float[Array, "..."]:
    """Each label along a first axis, before those of the targets."""
    labels = jnp.arange(class_count(pred) or 0, dtype=pred._float_type)
    return labels.reshape(-1, *[1] * len(pred.batch_shape + pred.event_shape))


def class_probs(pred: Distribution) -> Float[Array, "..."]:
    """The probability of each label, along a last axis."""
    return jnp.moveaxis(coordinates(pred).prob(all_labels(pred)), 0, -1)


def class_log_probs(pred: Distribution) -> Float[Array, "..."]:
    return jnp.moveaxis(coordinates(pred).log_prob(all_labels(pred)), 0, -1)


def one_hot(y: Float[Array, "..."], count: int) -> Bool[Array, "..."]:
    """All False for a value that is not a label."""
    return y[..., None] == jnp.arange(count, dtype=y.dtype)
