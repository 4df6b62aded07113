"""Batch normalisation."""

import math

import jax
import jax.numpy as jnp
from jax.lax import rsqrt, stop_gradient
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from vernal.core.annotations import Count, KeyLike, Numeric, Self
from vernal.core.calling import BATCH_AXIS
from vernal.core.counts import positive_count
from vernal.core.kernels import standard_promotion
from vernal.core.module import Module, field, state_field
from vernal.core.precision import at_least_float32

_LARGEST_PLAIN_SPREAD = 2.0**30  # Beyond it, a sum of squares may overflow in float32.


class BatchNorm(Module):
    """Normalise each feature over the batch, and over any axes after the first.

    Training uses the batch's own statistics, and needs the batch axis that `vn.apply` provides.
    Inference uses running averages, which are corrected for their initial values and use the n - 1
    variance, so they are unbiased from the first step.

    Args:
        features: The size of an example's first axis.
        momentum: The weight of the past in the running averages.
        eps: A constant that is added to the variance, for numerical stability.
        affine: Whether to learn a scale and a shift for each feature.
        inference: Whether to use the running averages. `eqx.nn.inference_mode` sets it.
        dtype: The dtype of the weights. Statistics are kept in at least float32.

    >>> ys, norm = vn.apply(nn.BatchNorm(1), jnp.array([[9.0], [11.0]]))
    >>> print(ys.ravel().round(3), norm.running_mean, norm.running_var)
    [-1.  1.] [10.] [2.]
    """

    weight: Float[Array, " features"] | None
    bias: Float[Array, " features"] | None
    running_mean: Float[Array, " features"] = state_field()
    running_var: Float[Array, " features"] = state_field()
    count: Int[Array, ""] = state_field()
    inference: bool
    momentum: float = field(static=True)
    eps: float = field(static=True)

    def __init__(
        self,
        features: Count,
        *,
        momentum: float = 0.9,
        eps: float = 1e-5,
        affine: bool = True,
        inference: bool = False,
        dtype: DTypeLike = float,
    ) -> None:
        features = positive_count(features, "features")
        if not 0 <= momentum < 1:
            raise ValueError(f"momentum must be at least 0 and below 1, not {momentum}.")
        if not eps >= 0:
            raise ValueError(f"eps must be at least 0, not {eps}.")
        self.weight = jnp.ones(features, dtype) if affine else None
        self.bias = jnp.zeros(features, dtype) if affine else None
        wide = at_least_float32(jnp.result_type(dtype))
        self.running_mean, self.running_var = jnp.zeros(features, wide), jnp.ones(features, wide)
        self.count = jnp.zeros((), jnp.int32)
        self.inference, self.momentum, self.eps = inference, float(momentum), float(eps)

    @standard_promotion()
    def __call__(
        self, x: Numeric, *, key: KeyLike | None = None
    ) -> tuple[Float[Array, "..."], Self]:
        """Return one normalised example, and the layer with its updated statistics."""
        x = jnp.asarray(x)
        if x.shape[:1] != self.running_mean.shape:
            raise ValueError(
                f"BatchNorm has statistics of shape {self.running_mean.shape} but got an example "
                f"of shape {x.shape}. Put features first, and use vn.apply for a batch."
            )
        dtype = jnp.result_type(x, float)
        # Features last, to broadcast against the statistics.
        x = jnp.moveaxis(x, 0, -1).astype(at_least_float32(dtype))
        if self.inference:
            y, updated = (x - self.running_mean) * rsqrt(self.running_var + self.eps), self
        else:
            y, updated = self._observe(x)
        if self.weight is not None and self.bias is not None:
            y = y * self.weight + self.bias
        return jnp.moveaxis(y, -1, 0).astype(dtype), updated

    def _observe(self, x: Float[Array, "..."]) -> tuple[Array, Self]:
        """`x` normalised by its batch, and the layer with its new statistics."""
        size = _batch_size() * math.prod(x.shape[:-1])
        if size < 2:
            raise ValueError(
                "A training BatchNorm got one value for each feature, which has no variance. "
                "Use batches of at least 2 rows, or vn.predict."
            )

        def batch_mean(values: Array) -> Array:
            return jax.lax.pmean(values.mean(tuple(range(x.ndim - 1))), BATCH_AXIS)

        # A sum of large values is rounded, so the mean is refined by the residuals' mean.
        rough = batch_mean(stop_gradient(x))
        offsets = x - rough
        correction, spread = batch_mean(offsets), batch_mean(abs(stop_gradient(offsets)))
        unit = jnp.where(spread > _LARGEST_PLAIN_SPREAD, spread, 1)
        centred = (offsets - correction) / unit
        variance = batch_mean(centred**2)
        y = centred * rsqrt(variance + self.eps / unit / unit)
        mean, variance = rough + correction, variance * unit * unit * (size / (size - 1))
        count = self.count + 1
        # The newest batch's share of all weights so far: 1 at first, 1 - momentum in the end.
        decay = math.log(self.momentum) if self.momentum else -math.inf
        share = (1 - self.momentum) / -jnp.expm1(decay * count.astype(self.running_mean.dtype))
        share = jnp.where(count == 1, 1, share)

        def blend(running: Array, new: Array) -> Array:
            blended = (1 - share) * running + share * stop_gradient(new).astype(running.dtype)
            # An infinity would stay for good.
            return jnp.where(jnp.isinf(variance), running, blended)

        updated = self.replace(
            running_mean=blend(self.running_mean, mean),
            running_var=blend(self.running_var, variance),
            count=count,
        )
        return y, updated


def _batch_size() -> int:
    try:
        return jax.lax.axis_size(BATCH_AXIS)
    except NameError:
        raise RuntimeError(
            "A BatchNorm in training mode needs a batch, but was called outside vn.apply. Use "
            "vn.apply(model, xs) to train, and vn.predict or eqx.nn.inference_mode to predict."
        ) from None
