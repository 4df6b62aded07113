"""Splitting an ensemble's uncertainty into the members' own and their disagreement."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal.core.kernels import numeric_kernel
from vernal.distributions import Distribution, Mixture
from vernal.distributions.by_rows import by_rows
from vernal.distributions.structure import describe
from vernal.metrics.inputs import read_classifier, read_prediction
from vernal.metrics.labels import all_labels, class_count
from vernal.special.elementary import Floats

Parts = tuple[Float[Array, "..."], Float[Array, "..."]]


def decompose_variance(pred: Distribution) -> Parts:
    """Split an ensemble's predictive variance into `(aleatoric, epistemic)` parts.

    The first is the members' mean variance, and the second is the variance of their means. Each has
    the shape of `pred.variance()`, which is their sum. The members are the components of the
    outermost `Mixture`.

    Args:
        pred: The `Mixture` that an `Ensemble` predicts.

    >>> pred = dist.Mixture(dist.Categorical(probs=[1, 1]), dist.Normal([-3.0, 3.0], 4.0))
    >>> [float(part) for part in metrics.decompose_variance(pred)]
    [16.0, 9.0]
    """
    pred = _read_mixture(pred, "decompose_variance")
    if (class_count(pred) or 0) > 2:
        raise TypeError(
            "The variance of a class label depends on how the classes are numbered. Use "
            "decompose_entropy."
        )
    return by_rows(_variances, pred, None)


@numeric_kernel
def _variances(pred: Mixture, _: None) -> tuple[Floats, Floats]:
    return _finished(pred, *pred._variance_parts())


def decompose_entropy(pred: Distribution) -> Parts:
    """Split the predictive entropy of an ensemble of classifiers into `(aleatoric, epistemic)`.

    Both are in nats, with a value for each predicted label. The first is the members' mean entropy.
    The second is the mutual information between the label and the member. Their sum is the entropy
    of the ensemble's prediction.

    Args:
        pred: The `Mixture` that an `Ensemble` predicts.

    >>> pred = dist.Mixture(dist.Categorical(probs=[1, 1]), dist.Bernoulli(probs=[0.0, 1.0]))
    >>> [round(float(part), 4) for part in metrics.decompose_entropy(pred)]
    [0.0, 0.6931]
    """
    pred = read_classifier(pred, "decompose_entropy", "decompose_variance")
    return by_rows(_entropies, _read_mixture(pred, "decompose_entropy"), None)


@numeric_kernel
def _entropies(pred: Mixture, _: None) -> tuple[Floats, Floats]:
    labels, each = all_labels(pred), pred._coordinates()
    assert isinstance(each, Mixture)
    return _finished(pred, *each._entropy_parts(labels))


def _finished(pred: Mixture, aleatoric: Floats, epistemic: Floats) -> tuple[Floats, Floats]:
    is_valid = jnp.expand_dims(pred._is_valid(), range(-len(pred.event_shape), 0))
    spoil = jnp.broadcast_to(jnp.where(is_valid, 1.0, jnp.nan), pred.batch_shape + pred.event_shape)
    return aleatoric * spoil, epistemic * spoil


def _read_mixture(pred: Any, caller: str) -> Mixture:
    pred = read_prediction(pred, caller)
    if not isinstance(pred, Mixture):
        raise TypeError(
            f"{caller} compares the members of a Mixture, but the prediction is a "
            f"{describe(pred)}. Predict with a vn.Ensemble, or mix several predictions with "
            "dist.Mixture."
        )
    return pred
