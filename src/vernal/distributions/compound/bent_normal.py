"""The moments and the entropy of a normal variable seen through splines, by quadrature."""

from typing import Any

import jax.numpy as jnp

from vernal.bijectors import Chain
from vernal.special.elementary import HALF_LOG_2PI, Floats
from vernal.special.normal_averages import nodes_between


class BentNormal:
    """The distribution of `bijector.forward(loc + scale * Z)`, for an elementwise bijector."""

    def __init__(self, loc: Floats, scale: Floats, bijector: Any, knots: list[Floats]) -> None:
        shape = jnp.broadcast_shapes(loc.shape, scale.shape, bijector.batch_shape)
        joined = jnp.concatenate([jnp.broadcast_to(own, (len(own), *shape)) for own in knots])
        z, self._average = nodes_between(jnp.moveaxis((joined - loc) / scale, 0, -1))
        self._values, self._log_slopes = bijector._hooks._forward_and_log_det(loc + scale * z)
        self._median, self._scale = bijector._hooks._forward(loc), scale

    @classmethod
    def of(cls, base: Any, bijector: Any) -> "BentNormal | None":
        """None unless the base is a normal and the bijector has knots."""
        normals, steps, knots = base._as_normals(), bijector._steps(), []
        if normals is None or normals.shape[-1] != 1:
            return None
        for index, step in enumerate(steps):
            if (own := step._knots()) is not None:
                knots.append(Chain(steps[:index][::-1])._inverse(jnp.moveaxis(own, -1, 0)))
        return cls(normals[1, ..., 0], normals[2, ..., 0], bijector, knots) if knots else None

    def mean(self) -> Floats:
        return self._median + self._average(self._values - self._median)

    def stddev(self) -> Floats:
        offsets = self._values - self.mean()
        unit = self._average(abs(offsets))  # The variance itself may overflow or underflow.
        return unit * jnp.sqrt(self._average((offsets / unit) ** 2))

    def entropy(self) -> Floats:
        return jnp.log(self._scale) + (HALF_LOG_2PI + 0.5) + self._average(self._log_slopes)
