"""A distribution as a trainable model."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp

from vernal.constraints import Constraint
from vernal.core.module import Module, frozen_field
from vernal.core.trees import is_traced
from vernal.distributions import Distribution
from vernal.nn.free_parameters import constrain, free_domains


class Learnable(Module):
    """Hold a distribution's parameters unconstrained, so no optimiser can make them invalid.

    Calling it returns the distribution, whatever the input. Each array is learned in the shape it
    has: one `scale` for three `loc`s stays one.

    Args:
        distribution: The starting point.
        fixed: Values of parameters, or parts of a compound, that are not learned.
        constraints: Domains to keep parameters in, in place of the family's.

    >>> print(nn.Learnable(dist.Normal(1.0, 2.0))().stddev().round(4))
    2.0
    """

    raw: dict[str, Any]
    parts: dict[str, "Learnable"]
    start: Distribution = frozen_field()
    domains: dict[str, Constraint] = frozen_field()

    def __init__(
        self,
        distribution: Any,
        *,
        fixed: Mapping[str, Any] | None = None,
        constraints: Mapping[str, Constraint] | None = None,
    ) -> None:
        if not isinstance(distribution, Distribution):
            raise TypeError(
                f"Learnable takes a distribution, such as dist.Normal(0, 1), not {distribution!r}."
            )
        fixed = fixed or {}
        self.start = start = distribution.replace(**fixed)
        defaults = {name: d.constraint for name, d in start._declared().items()}
        self.domains = free_domains(type(start), defaults, fixed, constraints or {})
        self.raw = {name: _unconstrained(start, name, d) for name, d in self.domains.items()}
        self.parts = {
            name: Learnable(getattr(start, name))
            for name in start._core_ranks()
            if name not in fixed and isinstance(getattr(start, name), Distribution)
        }

    def __call__(self, x: Any = None) -> Distribution:
        values = constrain(type(self.start), self.domains, self.raw, self.start._parameters())
        return self.start.replace(**values, **{name: part() for name, part in self.parts.items()})


def _unconstrained(start: Distribution, name: str, domain: Constraint) -> Any:
    parameters = start._parameters()
    raw = domain._bind(parameters)._unconstrain(parameters[name])
    if not is_traced(raw) and not jnp.isfinite(raw).all():
        raise ValueError(
            f"{name} starts at {parameters[name]}, which is not strictly inside its domain "
            f"({domain}). Start it inside, or put it in fixed=."
        )
    return raw
