"""Temperature scaling of a classifier's probabilities."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.nn import softmax
from jaxtyping import Array, Float

from vernal.core.annotations import Numeric, Scalar
from vernal.core.kernels import numeric_kernel
from vernal.core.placement import is_on_host, like_on_device
from vernal.core.trees import is_traced
from vernal.data.weights import aligned
from vernal.distributions import Bernoulli, Categorical, Distribution
from vernal.distributions.by_rows import by_rows
from vernal.distributions.structure import families
from vernal.metrics.inputs import read_classifier, read_labels
from vernal.metrics.labels import class_log_probs, one_hot
from vernal.parameters.conversion import as_numbers
from vernal.special.elementary import Floats
from vernal.special.roots import invert_increasing

_LEAST_LENGTH = 1024
_FAULTS = (
    "The prediction holds NaN. Look for invalid parameters inside `with vn.checks():`.",
    "The prediction gives some label in y a probability of 0, which no temperature changes. "
    "Build it from logits, or drop those rows.",
    "Every label in y is the most probable one, so the likelihood has no best temperature above 0. "
    "Give more rows, which the model was not trained on.",
    "The prediction is no better than random guessing on these rows, so the best temperature is "
    "infinite. Check that its rows and labels line up with those of y.",
)


def fit_temperature(
    pred: Distribution, y: Numeric, *, weights: Numeric | None = None
) -> Float[Array, ""]:
    """The temperature that minimises the `nll` of `apply_temperature` on held-out rows.

    It is above 1 for a classifier that is overconfident. If there is no best temperature, this
    raises an error that says why, or under jit gives NaN.

    Args:
        pred: The predicted distribution of labels, with a batch axis of rows.
        y: The true labels, numbered from 0.
        weights: A weight for each row, or for each position in a row. A weight of 0 leaves its
            target out.

    >>> pred = dist.Bernoulli(probs=0.9)  # Odds of 9 to 1, where 3 to 1 would be right.
    >>> round(float(metrics.fit_temperature(pred, [1, 1, 1, 0])), 4)
    2.0
    """
    pred = read_classifier(pred, "fit_temperature", "fit_conformal")
    pred, y, weights = read_labels(pred, y, weights, "fit_temperature")
    temperature, faults = _best_temperature(*_padded(by_rows(_log_probs, pred, y), y, weights))
    if not is_traced(faults) and np.any(faults):
        raise ValueError(_FAULTS[np.argmax(faults)])
    return temperature


@numeric_kernel
def _log_probs(pred: Distribution, y: Floats) -> Floats:
    logits = class_log_probs(pred)
    return jnp.broadcast_to(logits, y.shape + logits.shape[-1:])


def _padded(logits: Floats, y: Floats, weights: Any) -> list[Any]:
    """With copies of the last label, up to one of a few lengths, and the weight of each label."""
    weights = np.ones((), y.dtype) if weights is None else weights.astype(y.dtype)
    weights = aligned(weights, y.ndim)
    if not all(map(is_on_host, (logits, y, weights))):
        return [logits, y, jnp.broadcast_to(weights, y.shape)]
    places = np.arange(max(_LEAST_LENGTH, 1 << (y.size - 1).bit_length()))
    rows = np.minimum(places, y.size - 1)
    tables = np.asarray(logits).reshape(y.size, -1)[rows], np.asarray(y).ravel()[rows]
    weights = np.broadcast_to(weights, y.shape).ravel()[rows] * (places < y.size)
    return like_on_device([*tables, weights], [logits])


@numeric_kernel
def _best_temperature(logits: Floats, y: Floats, weights: Floats) -> tuple[Floats, Any]:
    """With gaps measured from the top logit, the best temperature expects the gap observed."""

    def average(values: Floats) -> Floats:
        return (weights * values).sum() / weights.sum()

    logits = jnp.where(weights[..., None] == 0, 0, logits)
    is_possible, is_label = logits > -jnp.inf, one_hot(y, logits.shape[-1])
    gaps = jnp.where(is_possible, logits.max(-1, keepdims=True) - logits, 0)
    observed = average(jnp.where(is_label, gaps, 0).sum(-1))

    def expected(inverse_temperature: Floats) -> tuple[Floats, Floats]:
        """Minus the log of the mean expected gap, and its derivative."""
        probs = softmax(jnp.where(is_possible, -inverse_temperature * gaps, -jnp.inf))
        mean = (probs * gaps).sum(-1)
        offsets = gaps - mean[..., None]
        variance = (probs * offsets * offsets).sum(-1)
        return -jnp.log(average(mean)), average(variance) / average(mean)

    by_guessing = average(gaps.sum(-1) / is_possible.sum(-1, y.dtype))
    is_ruled_out = ~(is_label & is_possible).any(-1).all()
    faults = jnp.stack(
        [jnp.isnan(logits).any(), is_ruled_out, observed == 0, observed >= by_guessing]
    )
    target = jnp.where(faults.any(), jnp.nan, -jnp.log(observed))
    return 1 / invert_increasing(expected, target, jnp.ones((), y.dtype), 0, math.inf), faults


def apply_temperature(pred: Distribution, temperature: Scalar) -> Distribution:
    """Divide a prediction's logits by `temperature`. The top label is unchanged.

    A mixture is pooled first, so the result is one `Bernoulli` or `Categorical`. A vector of
    labels becomes one with independent coordinates.

    Args:
        pred: The predicted distribution of labels, with a batch axis of rows.
        temperature: A number above 0, as from `fit_temperature`.

    >>> print(metrics.apply_temperature(dist.Categorical(probs=[1, 9]), 2.0).probs.round(4))
    [0.25 0.75]
    """
    pred = read_classifier(pred, "apply_temperature", "fit_conformal")
    value = as_numbers(temperature, "temperature")
    if np.ndim(value) or not (is_traced(value) or 0 < float(value) < math.inf):
        raise ValueError(
            f"temperature must be one finite number above 0, not {temperature}. Get it from "
            "fit_temperature(pred, y)."
        )
    return by_rows(_tempered, pred, None, jnp.asarray(value, pred._float_type))


@numeric_kernel
def _tempered(pred: Distribution, _: None, temperature: Floats) -> Distribution:
    logits = class_log_probs(pred)
    temperature = jnp.where(temperature > 0, temperature, jnp.nan)
    # An infinity must stay out of what is differentiated.
    is_ruled_out = logits == -jnp.inf
    logits = jnp.where(is_ruled_out, -jnp.inf, jnp.where(is_ruled_out, 0, logits) / temperature)
    if all(isinstance(leaf, Bernoulli) for leaf in families(pred)):
        return Bernoulli(logits=logits[..., 1] - logits[..., 0]).to_event(len(pred.event_shape))
    return Categorical(logits=logits).to_event(len(pred.event_shape))
