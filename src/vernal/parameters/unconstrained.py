"""A distribution or bijector as unconstrained real numbers, and the way back to a valid value."""

from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import GetAttrKey, SequenceKey
from jaxtyping import Array

from vernal.constraints import Constraint
from vernal.core.batched import located
from vernal.core.kernels import standard_promotion
from vernal.core.module import Module, frozen_field
from vernal.core.partition import Role, role
from vernal.core.trees import Path, is_traced
from vernal.parameters.declaration import declarations
from vernal.parameters.free import constrain, free_domains
from vernal.parameters.networks import network_arrays
from vernal.parameters.parametrized import Parametrized


class Unconstrained(Module):
    """A value split into unconstrained trainable arrays and a frozen remainder.

    Attributes:
        raw: The unconstrained arrays of the value's own parameters, by name.
    """

    raw: dict[str, Array]
    _parts: dict[str, "Unconstrained"]
    _start: Parametrized = frozen_field()  # With None for what is in `_weights`, here or below.
    _domains: dict[str, Constraint] = frozen_field()
    _weights: dict[str, Any] | None  # Those of the networks in its ordinary fields, by field.

    def __init__(
        self, value: Parametrized, fixed: Mapping[str, Any], constraints: Mapping[str, Any]
    ) -> None:
        fixed, fixed_in = _sorted_by_part(value, fixed)
        constraints, constraints_in = _sorted_by_part(value, constraints)
        for name in fixed.keys() & (fixed_in.keys() | constraints_in.keys()):
            raise ValueError(
                f"{name} is fixed as a whole, so its parameters cannot also be fixed or "
                "constrained. Drop the entries for its parameters."
            )
        listed = {name: part for name, part in fixed.items() if "[" in name}
        fields = {name: given for name, given in fixed.items() if name not in listed}
        start = value._with_parts(listed).replace(**fields)._widened()
        start, defaults = self._free_parameters(start, fixed, constraints)
        self._domains = free_domains(type(start), defaults, fixed, constraints)
        self.raw = {name: _unconstrained(start, name, d) for name, d in self._domains.items()}
        self._parts = {
            name: self._of_part(part, fixed_in.get(name, {}), constraints_in.get(name, {}))
            for name, part in _inner(start).items()
            if not {name, _field(name)} & fixed.keys()
        }
        weights, start = _split_weights(start, fixed)
        self._weights = weights or None
        self._start = start._with_parts({n: _without_weights(start._part(n)) for n in self._parts})

    def _free_parameters(
        self, start: Parametrized, fixed: Mapping[str, Any], constraints: Mapping[str, Any]
    ) -> tuple[Parametrized, dict[str, Constraint]]:
        """The value in the form that is learned, and the domain of each parameter that can be."""
        declared = start._declared().items()
        return start, {n: d.constraint for n, d in declared if n not in start._never_learned}

    def _of_part(
        self, part: Parametrized, fixed: Mapping[str, Any], constraints: Mapping[str, Any]
    ) -> "Unconstrained":
        return type(self)(part, fixed, constraints)

    def _built(self) -> Any:
        start = self._start
        values = constrain(type(start), self._domains, self.raw, start._parameters())
        parts = {name: part._built() for name, part in self._parts.items()}
        for name, weights in (self._weights or {}).items():
            parts[name] = eqx.combine(weights, getattr(start, name))
        return start._with_parts(parts).replace(**values)

    def _path_in_revision_0(self, path: Path, has_moved: bool) -> Path:
        """In revision 0 of the checkpoint layout, `_start` held every array but the `raw` ones."""
        field, key, *rest = path
        if field.name == "_weights":
            return (GetAttrKey("_start"), GetAttrKey(key.key), *rest)
        if field.name != "_parts" or rest[0].name != "_start":
            return path
        name, index = located(key.key)
        place = [GetAttrKey(name)] if index is None else [GetAttrKey(name), SequenceKey(index)]
        return (rest[0], *place, *rest[1:])


def _split_weights(value: Parametrized, fixed: Any = ()) -> tuple[dict[str, Any], Any]:
    """The trainable arrays of a value's own networks, by field, and the value without them."""
    nodes = [n for n in network_arrays(value) if n.path[0].name not in fixed]
    paths = {node.path for node in nodes if role(node) is Role.PARAM}
    if not paths:
        return {}, value
    is_weight = jax.tree.map_with_path(lambda path, _: path in paths, value)
    weights, rest = eqx.partition(value, is_weight)
    names = dict.fromkeys(path[0].name for path in paths)
    kept = {name: getattr(rest, name) for name in names}
    return {name: getattr(weights, name) for name in names}, value._with_parts(kept)


def _without_weights(value: Parametrized) -> Parametrized:
    parts = {name: _without_weights(part) for name, part in _inner(value).items()}
    return _split_weights(value)[1]._with_parts(parts)


def _inner(value: Parametrized) -> dict[str, Parametrized]:
    fields = {name: value._part(name) for name in value._core_ranks()}
    return {name: part for name, part in fields.items() if isinstance(part, Parametrized)}


def _field(part_name: str) -> str:
    return located(part_name)[0]


def _owns(value: Parametrized, name: str) -> bool:
    parts = _inner(value)
    return name in {
        *parts,
        *map(_field, parts),
        *declarations(type(value)),
        *dict(value._held_ranks),
    }


def _has(value: Parametrized, name: str) -> bool:
    return _owns(value, name) or any(_has(part, name) for part in _inner(value).values())


def _sorted_by_part(
    value: Parametrized, options: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The options that are the value's own, and those that are for each of its parts."""
    own, inner, parts = {}, {}, _inner(value)
    for name, option in options.items():
        is_own = _owns(value, name)
        holders = [] if is_own else [n for n, part in parts.items() if _has(part, name)]
        if len(holders) > 1:
            raise ValueError(
                f"Both {' and '.join(holders)} have a parameter {name}. Fix a part as a whole, or "
                "give each part a layer of its own and join them in your module."
            )
        (inner.setdefault(holders[0], {}) if holders else own)[name] = option
    return own, inner


def _unconstrained(start: Parametrized, name: str, domain: Constraint) -> Array:
    parameters = start._parameters()
    with standard_promotion():
        raw = jnp.asarray(domain._bind(parameters)._unconstrain(parameters[name]))
    if not is_traced(raw) and not np.isfinite(raw).all():
        raise ValueError(
            f"{name} starts at {parameters[name]}, which is not strictly inside its domain "
            f"({domain}). It must be at least 1e-18 and a few ULPs from each bound. Move it "
            "further inside, put it in fixed=, or give it another domain in constraints=."
        )
    return raw
