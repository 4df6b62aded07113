"""An exponential moving average of the parameters."""

import numbers
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from vernal.core.annotations import Self
from vernal.core.batched import Shape
from vernal.core.module import Module
from vernal.core.precision import at_least_float32


class Average(Module):
    """A debiased moving average: the parameters that it starts from have no weight in it.

    Attributes:
        rate: 1 - decay, which a float holds to more digits than the decay.
        weight: The sum of the weights of all steps so far, which tends to 1.
    """

    params: Any
    rate: Any
    weight: Any

    def after(self, params: Any) -> Self:
        weight = self.weight + self.rate * (1 - self.weight)

        def moved(mean: Any, new: Any) -> Any:
            return mean + (self.rate / weight).astype(mean.dtype) * (new.astype(mean.dtype) - mean)

        return self.replace(params=jax.tree.map(moved, self.params, params), weight=weight)


def checked_decay(decay: Any) -> float:
    is_number = isinstance(decay, numbers.Real) or getattr(decay, "shape", None) == ()
    if isinstance(decay, bool) or not is_number or not 0 <= float(decay) < 1:
        raise ValueError(
            f"average is the decay of a moving average, at least 0 and below 1, such as 0.999, "
            f"not {decay!r}."
        )
    return float(decay)


def with_decay(average: Average | None, decay: Any, params: Any, members: Shape) -> Average:
    """The average that there is, or else a new one of these parameters."""
    rate = jax.device_put(np.full(members, 1 - checked_decay(decay), np.float32))
    if average is not None:
        return average.replace(rate=rate)
    upcast = jax.tree.map(lambda array: jnp.asarray(array, at_least_float32(array.dtype)), params)
    return Average(upcast, rate, jax.device_put(np.zeros(members, np.float32)))
