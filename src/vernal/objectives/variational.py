"""The evidence lower bound of an unnormalised density."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import vmap
from jaxtyping import Array, Float, PyTree

from vernal.core.annotations import Count, KeyLike, Model, Scalar
from vernal.core.calling import call, split_key
from vernal.core.counts import positive_count
from vernal.core.module import Module, field
from vernal.core.precision import at_least_float32
from vernal.distributions import Distribution
from vernal.distributions.structure import describe


def elbo(
    log_density: Callable[[PyTree], Scalar], *, samples: Count = 64
) -> Callable[[Model, None, KeyLike], tuple[Float[Array, ""], PyTree]]:
    """An objective for variational inference: it fits a model to a density, and takes no data.

    The loss is the negative evidence lower bound (ELBO). That is the KL divergence from the model
    to the density, less the log of that density's normalising constant. The model takes no input
    and returns a reparameterised distribution, as `nn.Flow` and `nn.Learnable` do.

    Args:
        log_density: The log of the density at one point, up to a constant. A point is one whole
            draw of the model, with any batch axes that it has, and a pytree for a `dist.Joint`.
        samples: The number of draws that each step averages over.

    >>> objective = vn.objectives.elbo(lambda z: -((z - 3) ** 2) / 2)
    >>> run = vn.fit(nn.Learnable(dist.Normal()), objective=objective, key=key, progress=False)
    >>> print(run.model().mean().round(1))
    3.0
    """
    if not callable(log_density):
        raise TypeError(
            f"log_density must be a function of one point, such as d.log_prob, not {log_density!r}."
        )
    return NegativeELBO(log_density, positive_count(samples, "samples"))


class NegativeELBO(Module):
    log_density: Callable[[Any], Any]
    samples: int = field(static=True)

    def __call__(self, model: Any, batch: Any, key: Any) -> tuple[Float[Array, ""], Any]:
        if batch is not None:
            raise TypeError(
                "elbo takes no data: any data belong inside log_density. Call vn.fit(model, "
                "objective=..., key=key), or give a step None for its batch."
            )
        if key is None:
            raise TypeError("elbo draws from the model, and so needs a key.")
        model_key, draw_key = split_key(key, 2)
        guide, model = call(model, key=model_key)
        draws, own = _checked_guide(guide).to_event().sample_and_log_prob(draw_key, self.samples)
        target = jnp.asarray(vmap(self.log_density)(draws))
        if target.shape != own.shape:
            point = jax.tree.map(lambda array: array.shape[1:], draws)
            raise ValueError(
                f"log_density gave shape {target.shape[1:]} for one point of shape "
                f"{point}. Return one number: sum its terms."
            )
        dtype = at_least_float32(own.dtype)
        return own.mean(dtype=dtype) - target.mean(dtype=dtype), model


def _checked_guide(guide: Any) -> Distribution:
    if not isinstance(guide, Distribution):
        raise TypeError(
            f"elbo needs a model that returns one of Vernal's distributions, not a "
            f"{type(guide).__name__}. Use nn.Flow, or wrap a distribution in nn.Learnable."
        )
    if not guide.reparameterized:
        raise TypeError(
            f"Gradients do not flow through the draws of a {describe(guide)}, so elbo cannot fit "
            "it. Use a continuous family that is not a mixture, or nn.Flow for several modes."
        )
    return guide
