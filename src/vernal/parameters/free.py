"""Which of a family's parameters are learned, and how real numbers map onto them."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from vernal.constraints import Constraint
from vernal.core.batched import Shape
from vernal.core.kernels import standard_promotion
from vernal.core.module import refuse_unknown_names
from vernal.parameters.declaration import declarations


def free_domains(
    family: type,
    defaults: Mapping[str, Constraint],
    fixed: Mapping[str, Any],
    overrides: Mapping[str, Any],
) -> dict[str, Constraint]:
    """The domain of each parameter in `defaults` that is not fixed, in the declared order."""
    name_of_family = family.__name__
    refuse_unknown_names(name_of_family, "parameter", overrides, declarations(family))
    for name, override in overrides.items():
        if name in fixed:
            raise ValueError(f"{name} is both fixed and given a constraint. Keep one of the two.")
        if name not in defaults:
            raise ValueError(
                f"This {name_of_family} is not parameterised by {name}, but by {[*defaults]}. Give "
                "constraints for those parameters only."
            )
        if not isinstance(override, Constraint):
            raise TypeError(
                f"The constraint for {name} is {override!r}. Give one from vernal.constraints."
            )
        if override.event_rank != defaults[name].event_rank:
            raise ValueError(
                f"{name} has event_rank {defaults[name].event_rank}, but its constraint "
                f"({override}) has event_rank {override.event_rank}. Give a constraint of equal "
                "rank."
            )
    domains = {name: overrides.get(name, d) for name, d in defaults.items() if name not in fixed}
    for name, domain in domains.items():
        if domain.is_discrete:
            raise ValueError(
                f"{name_of_family}'s {name} is an integer, which cannot be learned. "
                f"Pass fixed={{{name!r}: value}}."
            )
    for name in fixed.keys() & defaults.keys():
        for bound in defaults[name]._named_bounds():
            if bound in domains and bound not in overrides:
                raise ValueError(
                    f"{name} is fixed, but must be {defaults[name]}, and {bound} is learned. Fix "
                    f"{bound} too, or keep it in range with constraints={{{bound!r}: ...}}."
                )
    return domains


@standard_promotion()
def constrain(
    family: type,
    domains: Mapping[str, Constraint],
    raw: Mapping[str, Array],
    fixed: Mapping[str, Any],
) -> dict[str, Array]:
    """The free parameters' values. A domain may depend on fixed and on earlier parameters."""
    values: dict[str, Array] = {}
    # A dict that has been through a transform is sorted by key, so take the order afresh.
    for name in declarations(family):
        if name in domains:
            values[name] = domains[name]._bind({**fixed, **values})._constrain(raw[name])
    return values


def split_vector(vector: Array, shapes: Sequence[Shape]) -> list[Array]:
    """Cut a vector into arrays of these shapes, in order. Any further axes stay last."""
    ends = list(itertools.accumulate(map(math.prod, shapes)))
    pieces = jnp.split(vector, ends[:-1])
    pairs = zip(pieces, shapes, strict=True)
    return [piece.reshape((*shape, *vector.shape[1:])) for piece, shape in pairs]
