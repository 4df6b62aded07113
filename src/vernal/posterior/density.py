"""The posterior density of a network's parameters, as a function of one vector."""

import math
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from vernal import constraints
from vernal.bijectors import biject_to
from vernal.core.kernels import standard_promotion
from vernal.core.module import Module
from vernal.core.partition import combine, partition
from vernal.core.precision import at_least_float32
from vernal.core.programs import Program, compiled, shapes_of, trace
from vernal.data.weights import aligned
from vernal.distributions import Distribution
from vernal.distributions.compound.joint_base import has_tree_values
from vernal.objectives.likelihood import log_likelihoods, parts_of, predict_targets
from vernal.transforms.vmap import filter_vmap


class Density(Module):
    """One chain's view of the posterior.

    A position is the offset from the member's own parameters, so that small steps are not rounded
    away. Under a prior with bounds, it is in the coordinates of `biject_to`.
    """

    member: Any
    prior: Any

    def _start(self) -> tuple[Any, Callable[[Any], Any]]:
        """In JAX's default float, which BlackJAX's own arrays have."""
        return ravel_pytree(jax.tree.map(lambda a: a.astype(float), partition(self.member)[0]))

    def origin(self) -> Any:
        """The position of the member itself."""
        return jnp.zeros_like(self._start()[0])

    def is_broken(self) -> Any:
        """Whether the member's parameters are NaN or overflow, which is no fault of the prior."""
        return ~jnp.isfinite((self._start()[0] ** 2).sum())

    def _values(self, position: Any) -> tuple[Any, Any]:
        """The parameters in one vector, and the log of the volume that they gain."""
        start = self._start()[0]
        if not isinstance(self.prior, Distribution) or self.prior.support == constraints.real:
            return start + position, 0.0
        onto = biject_to(self.prior.support)
        values, log_det = onto.forward_and_log_det(onto.inverse(start) + position)
        return values.astype(start.dtype), log_det.sum()

    def params(self, position: Any, upcast: Callable[[Any], Any] = at_least_float32) -> Any:
        """In the member's dtypes, but by default not in half precision, which rounds steps away."""
        params, own = self._start()[1](self._values(position)[0]), partition(self.member)[0]
        return jax.tree.map(lambda array, like: array.astype(upcast(like.dtype)), params, own)

    def log_prior(self, position: Any) -> Any:
        if isinstance(self.prior, Distribution):
            values, log_det = self._values(position)
            return (self.prior.log_prob(values).sum() + log_det).astype(position.dtype)
        log_prior = self.prior(self.params(position))
        if not eqx.is_array_like(log_prior) or jnp.shape(log_prior) != ():
            raise TypeError(
                "A prior that is a function must return one number, the log density of all the "
                "parameters. Sum its terms over jax.tree.leaves(params)."
            )
        return jnp.asarray(log_prior, position.dtype)

    def log_likelihoods(self, position: Any, batch: Any) -> Any:
        """One for each row. A weight says how many times its target was seen."""
        predicted = predict_targets(combine(self.params(position), self.member), batch, None)
        values, weights = log_likelihoods(predicted).astype(position.dtype), parts_of(batch)[2]
        if weights is not None:
            pred = predicted.prediction
            if isinstance(pred, Distribution) and not has_tree_values(pred):
                # Weighted coordinates come scaled so that their mean, not their sum, is an event's.
                values /= math.prod(values.shape[len(predicted.y.shape) - len(pred.event_shape) :])
            weights = aligned(weights.astype(values.dtype), values.ndim)
            values = jnp.where(weights == 0, 0, values) * weights
        return values.reshape(len(values), -1).sum(1)


class OverChains:
    """`function(density, own, *shared)` for all chains under one vmap, compiled once.

    `own` has a first axis of chains. An equal program is not compiled again, whatever the prior's
    closure holds, and so the arguments must keep the shapes that they have in the first call.
    """

    def __init__(self, function: Callable[..., Any], densities: Density) -> None:
        self._function, self._densities, self._traced = function, densities, None

    def __call__(self, own: Any, *shared: Any) -> Any:
        if self._traced is None:
            traced = trace(self._mapped, self._densities, *shapes_of((own, shared)))
            self._traced = traced._replace(constants=jax.device_put(traced.constants))
        program, constants, result = self._traced
        return result.join(compiled(Program.__call__, program)(constants, own, shared))

    @standard_promotion()
    def _mapped(self, densities: Density, own: Any, shared: Any) -> Any:
        def one(member: Any, own: Any) -> Any:
            return self._function(Density(member, densities.prior), own, *shared)

        return filter_vmap(one)(densities.member, own)
