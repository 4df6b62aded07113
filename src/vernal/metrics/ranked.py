"""The continuous ranked probability score."""

import math
from typing import Any

import jax.numpy as jnp
from jax.lax import erf
from jaxtyping import Array, Float

from vernal.core.skeleton import kernel
from vernal.distributions import Distribution, Mixture, Normal
from vernal.metrics.inputs import read_pair
from vernal.metrics.integration import integrated_crps
from vernal.metrics.structure import coordinates, parts
from vernal.special.elementary import Floats, divide

_FAR = 40.0  # This many standard deviations out, the density is 0 in float64.


def crps(pred: Any, y: Any) -> Float[Array, ""]:
    """The mean continuous ranked probability score, over rows and coordinates.

    It is the integral over x of (cdf(x) - [y <= x])^2: a proper score in the units of `y`, which
    for a point prediction is the absolute error. Normals and their mixtures have a closed form.
    Any other prediction with a cdf is integrated adaptively, without sampling.

    >>> round(float(metrics.crps(dist.Normal(0.0, 1.0), [0.0])), 4)
    0.2337
    """
    return _crps(*read_pair(pred, y, "crps"))


@kernel
def _crps(pred: Distribution, y: Floats) -> Floats:
    pred = coordinates(pred)
    scores = _closed_form(pred, y) if _is_made_of_normals(pred) else integrated_crps(pred, y)
    return (scores * jnp.where(pred._is_valid(), 1.0, jnp.nan)).mean()


def _is_made_of_normals(pred: Distribution) -> bool:
    if isinstance(pred, Mixture):
        return all(map(_is_made_of_normals, parts(pred)))
    return type(pred) is Normal


def _closed_form(pred: Distribution, y: Floats) -> Floats:
    """E|X - y| - E|X - X'| / 2, in which each difference is a mixture of normals too."""
    weights, loc, scale = _flattened(pred)
    to_target = (weights * _mean_distance(loc - y[..., None], scale)).sum(-1)
    pairs = _mean_distance(
        loc[..., None] - loc[..., None, :], jnp.hypot(scale[..., None], scale[..., None, :])
    )
    return to_target - (weights[..., None] * weights[..., None, :] * pairs).sum((-2, -1)) / 2


def _flattened(pred: Any) -> Floats:
    """The weights, means and scales, stacked, with all the normals along a last axis."""
    if not isinstance(pred, Mixture):
        each = jnp.broadcast_arrays(jnp.ones_like(pred.loc), pred.loc, pred.scale)
        return jnp.stack(each)[..., None]
    shape, masses = pred.batch_shape, pred.mixing._masses()

    def weighted(part: Distribution, mass: Floats) -> Floats:
        weights, loc, scale = _flattened(part)
        each = jnp.broadcast_arrays(mass[..., None] * weights, loc, scale)
        full = shape + each[0].shape[len(shape) :]
        return jnp.stack([jnp.broadcast_to(a, full).reshape(*shape, -1) for a in each])

    if pred._is_listed:
        return jnp.concatenate([weighted(d, masses[..., i]) for i, d in enumerate(parts(pred))], -1)
    return weighted(pred.components, masses)


def _mean_distance(loc: Floats, scale: Floats) -> Floats:
    """E|X| for a normal X."""
    is_far = abs(loc) > _FAR * scale
    z = divide(jnp.where(is_far, 0, loc), scale) * math.sqrt(0.5)
    return jnp.where(
        is_far, abs(loc), loc * erf(z) + scale * math.sqrt(2 / math.pi) * jnp.exp(-z * z)
    )
