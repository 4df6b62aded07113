"""The continuous ranked probability score."""

import math

import jax.numpy as jnp
from jax.lax import erf
from jaxtyping import Array, Float

from vernal.core.annotations import Numeric
from vernal.core.kernels import numeric_kernel
from vernal.distributions import Distribution
from vernal.metrics.inputs import read_pair
from vernal.metrics.integration import integrated_crps
from vernal.special.elementary import Floats, divide

_FAR = 40.0  # This many standard deviations out, the density is 0 in float64.


def crps(pred: Distribution, y: Numeric) -> Float[Array, ""]:
    """The mean continuous ranked probability score, over rows and coordinates.

    It is the integral over x of (cdf(x) - [y <= x])^2: a proper score in the units of `y`, which
    for a point prediction is the absolute error. Normals and their mixtures have a closed form.
    Any other prediction with a cdf is integrated adaptively, without sampling.

    Args:
        pred: The predicted distribution, with a batch axis of rows.
        y: The observed targets, one for each row.

    >>> round(float(metrics.crps(dist.Normal(0.0, 1.0), [0.0])), 4)
    0.2337
    """
    return _crps(*read_pair(pred, y, "crps"))


@numeric_kernel
def _crps(pred: Distribution, y: Floats) -> Floats:
    pred = pred._coordinates()
    normals = pred._as_normals()
    scores = integrated_crps(pred, y) if normals is None else _closed_form(normals, y)
    return (scores * jnp.where(pred._is_valid(), 1.0, jnp.nan)).mean()


def _closed_form(normals: Floats, y: Floats) -> Floats:
    """E|X - y| - E|X - X'| / 2, in which each difference is a mixture of normals too."""
    weights, loc, scale = normals
    to_target = (weights * _mean_distance(loc - y[..., None], scale)).sum(-1)
    pairs = _mean_distance(
        loc[..., None] - loc[..., None, :], jnp.hypot(scale[..., None], scale[..., None, :])
    )
    return to_target - (weights[..., None] * weights[..., None, :] * pairs).sum((-2, -1)) / 2


def _mean_distance(loc: Floats, scale: Floats) -> Floats:
    """E|X| for a normal X."""
    is_far = abs(loc) > _FAR * scale
    z = divide(jnp.where(is_far, 0, loc), scale) * math.sqrt(0.5)
    return jnp.where(
        is_far, abs(loc), loc * erf(z) + scale * math.sqrt(2 / math.pi) * jnp.exp(-z * z)
    )
