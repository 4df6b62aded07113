"""A distribution as a trainable model."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from vernal.constraints import Constraint
from vernal.core.module import Module, frozen_field
from vernal.core.trees import is_traced
from vernal.nn.free_parameters import constrain, free_domains
from vernal.parameters.declaration import declarations
from vernal.parameters.parametrized import Parametrized


class Learnable(Module):
    """Hold a distribution's parameters unconstrained, so no optimiser can make them invalid.

    Calling it returns the distribution, whatever the input. Each array is learned in the shape it
    has: one `scale` for three `loc`s stays one. One that is bounded by another parameter is learned
    as its distance from that bound, so in the shape of both.

    Args:
        distribution: The starting point. It may be a bijector too.
        fixed: Values of parameters, or parts of a compound, that are not learned. A listed
            part is named as "components[0]".
        constraints: Domains to keep parameters in, in place of the family's.

    A name in either may be that of a parameter inside a compound, if only one part has it. The
    distribution is learned in at least float32.

    Attributes:
        raw: The unconstrained arrays of the distribution's own parameters, by name.

    >>> print(nn.Learnable(dist.Normal(1.0, 2.0))().stddev().round(4))
    2.0
    """

    raw: dict[str, Any]
    _parts: dict[str, "Learnable"]
    _start: Parametrized = frozen_field()
    _domains: dict[str, Constraint] = frozen_field()

    def __init__(
        self,
        distribution: Any,
        *,
        fixed: Mapping[str, Any] | None = None,
        constraints: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(distribution, Parametrized):
            raise TypeError(
                f"Learnable takes a distribution, such as dist.Normal(0, 1), not {distribution!r}."
            )
        fixed, fixed_in = _sorted_by_part(distribution, fixed or {})
        constraints, constraints_in = _sorted_by_part(distribution, constraints or {})
        for name in fixed.keys() & (fixed_in.keys() | constraints_in.keys()):
            raise ValueError(f"{name} is fixed as a whole. Drop the entries for its parameters.")
        listed = {name: part for name, part in fixed.items() if "[" in name}
        fields = {name: value for name, value in fixed.items() if name not in listed}
        start = distribution._with_parts(listed).replace(**fields)
        self._start = start = start._cast(jnp.promote_types(start._float_type, jnp.float32))
        learned = start._declared().keys() - start._never_learned
        defaults = {name: d.constraint for name, d in start._declared().items() if name in learned}
        self._domains = free_domains(type(start), defaults, fixed, constraints)
        self.raw = {name: _unconstrained(start, name, d) for name, d in self._domains.items()}
        self._parts = {
            name: Learnable(part, fixed=fixed_in.get(name), constraints=constraints_in.get(name))
            for name, part in _inner(start).items()
            if not {name, _field(name)} & fixed.keys()
        }

    def __call__(self, x: Any = None, *, key: Any = None) -> Any:
        """The distribution with the current parameters. Both arguments are ignored."""
        values = constrain(type(self._start), self._domains, self.raw, self._start._parameters())
        parts = {name: part() for name, part in self._parts.items()}
        return self._start._with_parts(parts).replace(**values)


def _inner(distribution: Parametrized) -> dict[str, Parametrized]:
    fields = {name: distribution._part(name) for name in distribution._core_ranks()}
    return {name: part for name, part in fields.items() if isinstance(part, Parametrized)}


def _field(part_name: str) -> str:
    return part_name.partition("[")[0]


def _owns(distribution: Parametrized, name: str) -> bool:
    parts = _inner(distribution)
    return name in {*parts, *map(_field, parts), *declarations(type(distribution))}


def _has(distribution: Parametrized, name: str) -> bool:
    return _owns(distribution, name) or any(_has(p, name) for p in _inner(distribution).values())


def _sorted_by_part(
    distribution: Parametrized, options: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The options that are the distribution's own, and those that are for each of its parts."""
    own, inner, parts = {}, {}, _inner(distribution)
    for name, value in options.items():
        is_own = _owns(distribution, name)
        holders = [] if is_own else [n for n, part in parts.items() if _has(part, name)]
        if len(holders) > 1:
            raise ValueError(
                f"Both {' and '.join(holders)} have a parameter {name}. Fix a part as a whole, or "
                "make a Learnable of each part and join them in a module of your own."
            )
        (inner.setdefault(holders[0], {}) if holders else own)[name] = value
    return own, inner


def _unconstrained(start: Parametrized, name: str, domain: Constraint) -> Any:
    parameters = start._parameters()
    raw = domain._bind(parameters)._unconstrain(parameters[name])
    if not is_traced(raw) and not np.isfinite(raw).all():
        raise ValueError(
            f"{name} starts at {parameters[name]}, which is not strictly inside its domain "
            f"({domain}) by 1e-18 and a few roundings. Move it in, or put it in fixed=."
        )
    return raw
