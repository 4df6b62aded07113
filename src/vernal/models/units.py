"""Predicting in the units of the targets, from a network whose outputs are near 1."""

import warnings
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from vernal.core.kernels import standard_promotion
from vernal.core.trees import is_traced
from vernal.data.arrays import may_lose_digits
from vernal.data.scaling import MANY, center_and_spread, is_inlier
from vernal.data.weights import aligned
from vernal.distributions import Distribution
from vernal.distributions.structure import describe
from vernal.distributions.units import Units

_FAR_FROM_ONE = 1e3  # Beyond this factor the default optimiser was seen to fall short.
_COARSEST_UNIT = 300  # In spreads of most targets. Training resolves little that is finer.
_FINEST_SPACING = 0.01
_FLOAT64_NOISE = 1e-14


def standardization(data: Any, given: Any = None) -> tuple[Array, Array]:
    """The centre and the scale of each column; a constant column is only shifted.

    Inputs come with the array as it was `given`, whose digits the network will get to see.
    """
    dtype, limits = data.dtype, jnp.finfo(data.dtype)
    xp, data = (jnp, data) if is_traced(data) else (np, data.astype(np.float64))
    mean, spread = center_and_spread(xp, data, is_input=given is not None)
    # Below the spacing of the floats, a standard deviation would magnify rounding alone.
    scale = xp.where(spread == 0, 1, xp.maximum(spread, limits.eps * abs(mean) + limits.tiny))
    if may_lose_digits(given):
        exact, spread = center_and_spread(np, given.astype(np.float64), is_input=True)
        is_fine = is_coarse(exact, spread, dtype) & (spread > _FLOAT64_NOISE * abs(exact))
        # The centre itself is rounded, and must not lie many units from the data.
        spread = np.maximum(spread, abs(exact - exact.astype(dtype)) / 2)
        mean, scale = np.where(is_fine, exact, mean), np.where(is_fine, spread, scale)
    return jnp.asarray(mean, dtype), jnp.asarray(scale, dtype)


def is_coarse(mean: Any, scale: Any, dtype: Any) -> Any:
    """Whether floats near the mean of a column lie far apart relative to its scale."""
    return jnp.finfo(dtype).eps * abs(mean) > _FINEST_SPACING * scale


def units_of(y: Any, prediction: Distribution, exposure: Any = None) -> tuple[Array, Array]:
    """The shift and the scale for `in_units`, for predictions like this one."""
    if exposure is not None:
        return _units_of_rates(y, prediction, exposure)
    if prediction._units is Units.SHIFT_AND_SCALE:
        return _standardized_targets(y)
    size = _typical_size(y)
    if prediction._units is Units.SCALE:
        return jnp.zeros_like(size), jnp.asarray(size)
    if not is_traced(size) and (np.maximum(size, 1 / size) > _FAR_FROM_ONE).any():
        warnings.warn(
            f"y is typically {size} in size, and Regressor cannot change the units of a "
            f"{describe(prediction)}, so training may fall short. Rescale y, or choose another "
            "family. A custom family needs a _scaled hook.",
            stacklevel=2,
        )
    return jnp.zeros_like(size), jnp.ones_like(size)


def _standardized_targets(y: Any) -> tuple[Array, Array]:
    if not is_traced(y):
        for column in y.astype(np.float64).reshape(len(y), -1).T:
            _warn_of_far_group(column)
    return standardization(y)


def _warn_of_far_group(y: np.ndarray) -> None:
    """One outlier is an error. Several may be errors, a missing-value code, or the signal."""
    is_kept, is_near = is_inlier(np, y), is_inlier(np, y, MANY)
    if y[is_kept].std() > _COARSEST_UNIT * y[is_near].std():
        far, effect = (
            y[~is_near],
            "They are modelled, which leaves the predictions for the other targets coarse",
        )
    elif (~is_kept).sum() > 1:
        far, effect = y[~is_kept], "They are taken for outliers, and predictions may ignore them"
    else:
        return
    warnings.warn(
        f"{len(far)} of the {len(y)} targets lie far from all others, such as {far[0]:g}. "
        f"{effect}. If they are errors, drop them. If not, predict the logarithm of y, or choose "
        "a family with a long tail, such as LogNormal.",
        stacklevel=2,
    )


def _units_of_rates(y: Any, prediction: Distribution, exposure: Any) -> tuple[Array, Array]:
    exposure = aligned(exposure, y.ndim)
    if prediction._units is Units.FIXED:
        raise TypeError(
            f"An exposure multiplies the mean, which a {describe(prediction)} does not allow. "
            "Choose a family such as Poisson, NegativeBinomial or Gamma."
        )
    if prediction._units is Units.SHIFT_AND_SCALE:
        return _standardized_targets(y / exposure)
    # One event in a short exposure is a huge rate, so a median of the rates would be far off.
    size = jnp.asarray(abs(y).mean(0) / exposure.mean(), y.dtype)
    return jnp.zeros_like(size), jnp.where(size > 0, size, 1)


@standard_promotion()
def in_units(prediction: Distribution, shift: Array, scale: Array) -> Distribution:
    """The prediction for `shift + scale * y`. Counts get `scale` times their mean."""
    units = prediction._units
    scaled = prediction._scaled(scale) if units >= Units.SCALE else prediction
    return scaled._shifted(shift) if units is Units.SHIFT_AND_SCALE else scaled


def _typical_size(y: Any) -> Any:
    """The median size in each column, zeros aside: a mean would follow a heavy tail."""
    xp = jnp if is_traced(y) else np
    sizes = xp.where((y == 0).all(0), 1, xp.where(y == 0, xp.nan, abs(y)))
    return xp.nanmedian(sizes, 0).astype(y.dtype)
