"""The energy score, which is the CRPS of vectors."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import checkpoint
from jax.lax import scan
from jaxtyping import Array, Float

from vernal.core.annotations import Count, KeyLike, Numeric
from vernal.core.batched import padded_to
from vernal.core.calling import checked_key
from vernal.core.counts import count_from
from vernal.core.indexing import is_shared
from vernal.core.kernels import numeric_kernel
from vernal.core.module import Module
from vernal.core.skeleton import split
from vernal.distributions import Distribution
from vernal.distributions.by_rows import by_rows
from vernal.metrics.inputs import read_weighted
from vernal.metrics.reductions import mean
from vernal.special.elementary import Floats, sqrt_or_zero

# Draws are made, and paired with each other, this many at a time. More pairs gain little.
_GROUP = 16


class _Numbered(Module):
    """Targets with their places, so that a row's draws do not depend on how the rows are cut."""

    y: Any
    places: Any

    @property
    def shape(self) -> Any:
        return self.y.shape


def energy_score(
    pred: Distribution,
    y: Numeric,
    *,
    key: KeyLike,
    samples: Count = 256,
    weights: Numeric | None = None,
) -> Float[Array, ""]:
    """The mean energy score, which generalises the CRPS to vectors.

    It is E|X - y| - E|X - X'| / 2 in the Euclidean norm, estimated from draws without bias. This is
    a proper score of the joint distribution, in the units of `y`. For a scalar it is the CRPS. It
    needs only `sample`, and has gradients if sampling is reparameterised.

    Args:
        pred: The predicted distribution, with a batch axis of rows.
        y: The observed targets, one for each row.
        key: The random key for the draws.
        samples: The minimum number of draws for each row. The Monte Carlo error falls as 1 /
            sqrt(samples * rows).
        weights: A weight for each row. A weight of 0 leaves its target out.

    >>> pred = dist.Normal(jnp.zeros(2), 1e-6).to_event()
    >>> round(float(metrics.energy_score(pred, [[3.0, 4.0]], key=key)), 3)
    5.0
    """
    pred, y, weights = read_weighted(pred, y, weights, "energy_score")
    shape = y.shape[: y.ndim - len(pred.event_shape)]
    if weights is not None and weights.ndim > len(shape):
        raise ValueError(
            f"The energy score takes the coordinates of a target together, so its weights have "
            f"the shape {shape}, not {weights.shape}."
        )
    targets = _Numbered(y, np.arange(math.prod(shape), dtype=np.uint32).reshape(shape))
    count = count_from(2, samples, "samples")
    return mean(by_rows(_energy, pred, targets, checked_key(key), count), 1.0, weights)


@numeric_kernel
def _energy(pred: Distribution, targets: _Numbered, key: Any, count: int) -> Floats:
    shape, groups = targets.places.shape, -(-count // _GROUP)
    size = -(-count // groups)
    arrays, skeleton = split(padded_to(pred, len(shape)))
    axes = [None if is_shared(array, shape) else 0 for array in arrays]

    def flat(array: Any, axis: int | None) -> Any:
        core = array.shape[len(shape) :]
        if axis is None:
            return array.reshape(core)
        return jnp.broadcast_to(array, shape + core).reshape(-1, *core)

    def of_row(arrays: list[Any], y: Floats, place: Any) -> Floats:
        def of_group(_: None, key: Any) -> tuple[None, Floats]:
            draws = skeleton.join(arrays).sample(key, size).astype(y.dtype)
            return None, _estimate((draws - y).reshape(size, -1))

        keys = jax.random.split(jax.random.fold_in(key, place), groups)
        return scan(checkpoint(of_group), None, keys)[1].mean()

    rows = list(map(flat, arrays, axes)), flat(targets.y, 0), targets.places.ravel()
    scores = jax.vmap(of_row, (axes, 0, 0))(*rows).reshape(shape)
    return scores * jnp.where(pred._is_valid(), 1.0, jnp.nan)


def _estimate(errors: Floats) -> Floats:
    """From draws less the target. Leaving out the pair of a draw with itself removes the bias."""
    largest = jax.lax.stop_gradient(abs(errors).max())
    unit = jnp.where(largest > 0, largest, 1)  # Squares may overflow or underflow.
    errors, size = errors / unit, len(errors)
    to_target = sqrt_or_zero((errors**2).sum(-1)).mean()
    between = sqrt_or_zero(((errors[:, None] - errors) ** 2).sum(-1)).sum() / (size * (size - 1))
    return unit * (to_target - between / 2)
