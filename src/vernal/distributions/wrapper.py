"""`Wrapper`: the base of distributions that are made from one other."""

from typing import Any

import jax.numpy as jnp

from vernal import constraints
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution, checked_distribution
from vernal.distributions.units import Units
from vernal.special.elementary import Floats


class Wrapper(Distribution):
    """The base class for a distribution that is built from another one, `base`.

    It shares the batch axes of `base`. Its `support`, `event_shape` and `reparameterized` are those
    of `base` unless a subclass overrides them. A subclass's hooks call the public methods of
    `base`. `nn.Head` and `nn.Learnable` predict or learn the parameters of `base` too.

    Attributes:
        base: The distribution that is wrapped.

    >>> class Smoothed(dist.Wrapper):
    ...     noise: jax.Array = dist.parameter(constraints.unit_interval)
    ...
    ...     def _log_prob(self, x):
    ...         even = self.noise / self.base.num_classes
    ...         return jnp.log((1 - self.noise) * self.base.prob(x) + even)
    >>> print(Smoothed(dist.Categorical(probs=[0, 1]), [0.0, 0.5]).prob(0).round(4))
    [0.   0.25]
    """

    base: Distribution

    def _prepare(self) -> None:
        checked_distribution(self.base, type(self).__name__)
        super()._prepare()

    def _core_ranks(self) -> dict[str, int]:
        return {"base": 0} | super()._core_ranks()

    @property
    def event_shape(self) -> Shape:
        return self.base.event_shape

    @property
    def support(self) -> constraints.Constraint:
        return self.base.support

    @property
    def reparameterized(self) -> bool:
        return self.base.reparameterized

    @property
    def _has_atoms(self) -> bool:
        return self.base._has_atoms or super()._has_atoms

    def _atom_count(self, x: Floats) -> Any:
        own = super()._atom_count(x)
        return jnp.maximum(own, self.base._atom_count(x)) if self.base._has_atoms else own

    def _wrapped(self) -> tuple[Distribution, ...]:
        return (self.base,)

    @property
    def _units(self) -> Units:
        return min(super()._units, self.base._units)
