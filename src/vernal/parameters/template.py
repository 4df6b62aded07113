"""`Template`: from a network's output vector to a valid distribution or bijector."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from vernal.constraints import Constraint
from vernal.constraints.intervals import with_static_bounds
from vernal.core.module import Module, frozen_field
from vernal.parameters.declaration import declarations, in_use
from vernal.parameters.free import split_vector
from vernal.parameters.parametrized import Parametrized
from vernal.parameters.unconstrained import Unconstrained


class Template(Module):
    """Turn any vector of `size` numbers into a value like the one given. Zeros give that value.

    The vector holds each parameter in the shape it has, a compound's own before its parts'.
    The weights of any network in the value are this module's `params`.
    """

    _structure: Unconstrained
    _origin: list[Array] = frozen_field()

    def __init__(
        self,
        value: Parametrized,
        fixed: Mapping[str, Any],
        constraints: Mapping[str, Any],
        *,
        is_layer: bool = False,
    ) -> None:
        unconstrained = (_InLayer if is_layer else _Predicted)(value, fixed, constraints)
        self._origin = list(_raw_arrays(unconstrained))
        self._structure = _with_raw(unconstrained, iter([None] * len(self._origin)))

    @property
    def size(self) -> int:
        return sum(math.prod(array.shape) for array in self._origin)

    def __call__(self, vector: Float[Array, "size ..."]) -> Any:
        """Any further axes become batch axes, for a value that has none of its own."""
        steps = split_vector(vector, [array.shape for array in self._origin])
        batch = tuple(range(1 - vector.ndim, 0))

        def moved(start: Array, step: Array) -> Array:
            raw = jnp.expand_dims(start.astype(step.dtype), batch) + step
            return jnp.moveaxis(raw, batch, range(len(batch)))

        return _with_raw(self._structure, map(moved, self._origin, steps))._built()


class _Predicted(Unconstrained):
    """Uses the parameterisations and domains that `nn.Head` predicts for a class."""

    __init__ = Unconstrained.__init__  # A type checker would otherwise make one from the fields.

    def _free_parameters(
        self, start: Parametrized, fixed: Mapping[str, Any], constraints: Mapping[str, Any]
    ) -> tuple[Parametrized, dict[str, Constraint]]:
        start = _in_predicted_form(start, [*fixed, *constraints])
        kept = {*start._never_learned, *start._kept_from_template} - constraints.keys()
        declared = start._declared().items()
        return start, {
            n: d.predicted for n, d in declared if n not in kept and not d.constraint.is_discrete
        }


class _InLayer(_Predicted):
    """Uses the domains that a flow layer predicts."""

    __init__ = Unconstrained.__init__

    def _free_parameters(
        self, start: Parametrized, fixed: Mapping[str, Any], constraints: Mapping[str, Any]
    ) -> tuple[Parametrized, dict[str, Constraint]]:
        start, domains = super()._free_parameters(start, fixed, constraints)
        domains |= dict(start._domains_in_a_layer)
        # A layer holds its template, and has recorded how many arrays there are in it.
        return start, {name: with_static_bounds(domain) for name, domain in domains.items()}


def _in_predicted_form(start: Parametrized, named: list[str]) -> Parametrized:
    """Logits in place of probabilities, say, which would round to 0 or 1."""
    given, wanted = start._declared(), in_use(type(start), named)
    for name in wanted.keys() - given.keys():
        if isinstance(getattr(type(start), name, None), property):
            (old,) = given.keys() - wanted.keys()
            batch = start._parameters()[old].shape[: len(start.batch_shape)]
            return start.replace(**{name: getattr(start, name)[tuple(map(slice, batch))]})
    return start


def _raw_arrays(node: Unconstrained) -> Iterator[Array]:
    yield from (node.raw[name] for name in _in_order(node))
    for name in sorted(node._parts):
        yield from _raw_arrays(node._parts[name])


def _with_raw(node: Unconstrained, supply: Iterator[Any]) -> Unconstrained:
    raw = {name: next(supply) for name in _in_order(node)}
    return node.replace(
        raw=raw, _parts={n: _with_raw(node._parts[n], supply) for n in sorted(node._parts)}
    )


def _in_order(node: Unconstrained) -> list[str]:
    """A dict that has been through a transform is sorted by key, so take the order afresh."""
    return [name for name in declarations(type(node._start)) if name in node.raw]
