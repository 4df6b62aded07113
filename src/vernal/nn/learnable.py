"""A distribution as a trainable model."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from vernal.constraints import Constraint
from vernal.core.module import Module, frozen_field
from vernal.core.trees import is_traced
from vernal.distributions import Distribution
from vernal.nn.free_parameters import constrain, free_domains
from vernal.parameters.declaration import declarations


class Learnable(Module):
    """Hold a distribution's parameters unconstrained, so no optimiser can make them invalid.

    Calling it returns the distribution, whatever the input. Each array is learned in the shape it
    has: one `scale` for three `loc`s stays one. One that is bounded by another parameter is learned
    as its distance from that bound, so in the shape of both.

    Args:
        distribution: The starting point.
        fixed: Values of parameters, or parts of a compound, that are not learned.
        constraints: Domains to keep parameters in, in place of the family's.

    A name in either may be that of a parameter inside a compound, if only one part has it. The
    distribution is learned in at least float32.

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
        constraints: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(distribution, Distribution):
            raise TypeError(
                f"Learnable takes a distribution, such as dist.Normal(0, 1), not {distribution!r}."
            )
        fixed, fixed_in = _sorted_by_part(distribution, fixed or {})
        constraints, constraints_in = _sorted_by_part(distribution, constraints or {})
        for name in fixed.keys() & (fixed_in.keys() | constraints_in.keys()):
            raise ValueError(f"{name} is fixed as a whole. Drop the entries for its parameters.")
        start = distribution.replace(**fixed)
        self.start = start = start._cast(jnp.promote_types(start._float_type, jnp.float32))
        defaults = {name: d.constraint for name, d in start._declared().items()}
        self.domains = free_domains(type(start), defaults, fixed, constraints)
        self.raw = {name: _unconstrained(start, name, d) for name, d in self.domains.items()}
        self.parts = {
            name: Learnable(part, fixed=fixed_in.get(name), constraints=constraints_in.get(name))
            for name, part in _parts(start).items()
            if name not in fixed
        }

    def __call__(self, x: Any = None, *, key: Any = None) -> Distribution:
        values = constrain(type(self.start), self.domains, self.raw, self.start._parameters())
        return self.start.replace(**values, **{name: part() for name, part in self.parts.items()})


def _parts(distribution: Distribution) -> dict[str, Distribution]:
    fields = {name: getattr(distribution, name) for name in distribution._core_ranks()}
    return {name: part for name, part in fields.items() if isinstance(part, Distribution)}


def _has(distribution: Distribution, name: str) -> bool:
    parts = _parts(distribution)
    is_own = name in parts or name in declarations(type(distribution))
    return is_own or any(_has(part, name) for part in parts.values())


def _sorted_by_part(
    distribution: Distribution, options: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The options that are the distribution's own, and those that are for each of its parts."""
    own, inner, parts = {}, {}, _parts(distribution)
    for name, value in options.items():
        is_own = name in parts or name in declarations(type(distribution))
        holders = [] if is_own else [n for n, part in parts.items() if _has(part, name)]
        if len(holders) > 1:
            raise ValueError(
                f"Both {' and '.join(holders)} have a parameter {name}. Fix a part as a whole, or "
                "make a Learnable of each part and join them in a module of your own."
            )
        (inner.setdefault(holders[0], {}) if holders else own)[name] = value
    return own, inner


def _unconstrained(start: Distribution, name: str, domain: Constraint) -> Any:
    parameters = start._parameters()
    raw = domain._bind(parameters)._unconstrain(parameters[name])
    if not is_traced(raw) and not np.isfinite(raw).all():
        raise ValueError(
            f"{name} starts at {parameters[name]}, which is not strictly inside its domain "
            f"({domain}). Start it inside, or put it in fixed=."
        )
    return raw
