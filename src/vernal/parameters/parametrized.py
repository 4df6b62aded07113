"""Everything that follows from a family's declaration: conversion, validation and dtype."""

import dataclasses
import functools
from typing import Any, ClassVar, cast

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from vernal.constraints import Constraint
from vernal.core.annotations import Self
from vernal.core.batched import Batched, Shape, broadcast_shapes, located, public_name
from vernal.core.checks import checks_enabled, raised_if
from vernal.core.held import HeldRanks, forgetting_replaced, map_held, recorded_ranks
from vernal.core.module import field
from vernal.core.placement import to_host
from vernal.core.precision import at_least_float32
from vernal.core.skeleton import split
from vernal.core.trees import is_traced
from vernal.parameters.conversion import (
    as_argument,
    as_count,
    as_float,
    as_numbers,
    chosen_dtype,
    float_type,
    is_float,
    on_device,
)
from vernal.parameters.declaration import (
    Declaration,
    alternatives,
    declarations,
    in_use,
    ordinary_fields,
)
from vernal.parameters.networks import has_network
from vernal.parameters.validation import is_readable, reject_invalid

_HASHED_ENTRIES = 8
_LISTS = (list, tuple)


class Parametrized(Batched):
    """A `Batched` value whose arrays are declared with `parameter`, or held in ordinary fields."""

    _held_ranks: HeldRanks = field(static=True, default=(), init=False, repr=False)
    _never_learned: ClassVar[tuple[str, ...]] = ()  # Parameters that describe the data.
    _kept_from_template: ClassVar[tuple[str, ...]] = ()  # Fixed too, unless given a constraint.
    _takes_batches: ClassVar[bool] = False  # Whether its hooks give a network many events at once.
    # The domains in which a flow layer predicts parameters, if they differ from a head's.
    _domains_in_a_layer: ClassVar[tuple[tuple[str, Constraint], ...]] = ()

    def _declared(self) -> dict[str, Declaration]:
        family = type(self)
        if not (options := alternatives(family)):
            return declarations(family)
        return in_use(family, [n for n, own in options.items() if getattr(self, own) is not None])

    def _parameters(self) -> dict[str, Any]:
        return {name: getattr(self, d.field) for name, d in self._declared().items()}

    def _core_ranks(self) -> dict[str, int]:
        return {d.field: d.rank for d in self._declared().values()}

    def replace(self, **fields: object) -> Self:
        """Return a copy with some parameters changed.

        As in the constructor, the values are converted to arrays and validated, and their batch
        axes are aligned.
        """
        declared = declarations(type(self))
        if (options := alternatives(type(self))).keys() & fields.keys():
            fields = dict.fromkeys(options) | fields
        named = {
            declared[name].field if name in declared else name: v for name, v in fields.items()
        }
        return cast(Self, Batched.replace(forgetting_replaced(self, named), **named))

    def _prepare(self) -> None:
        self._check_alternatives()
        declared = self._declared()
        numbers = {
            n: as_numbers(getattr(self, d.field), self._label(n)) for n, d in declared.items()
        }
        arrays = self._converted(numbers)
        for name, array in arrays.items():
            object.__setattr__(self, declared[name].field, array)
        if ordinary := ordinary_fields(type(self)):
            parts = {located(name)[0] for name in self._core_ranks()}
            held = self._held_fields([name for name in ordinary if name not in parts])
            object.__setattr__(self, "_held_ranks", recorded_ranks(self, held))
        else:
            object.__setattr__(self, "_held_ranks", ())
        super()._prepare()
        self._check_sizes()
        # Under jit, converting a concrete array gives a tracer, so check what was given.
        readable = {n: (v, arrays[n].dtype) for n, v in numbers.items() if is_readable(v)}
        reject_invalid(type(self).__name__, declared, readable)
        for name, declaration in declared.items() if checks_enabled() else ():
            value = self._raise_if_invalid(getattr(self, declaration.field), name)
            object.__setattr__(self, declaration.field, value)

    def _held_fields(self, ordinary: list[str]) -> list[str]:
        """The fields whose arrays are unbatched and gain batch axes: all, if one is a network.

        Without a network, arrays are left as they were given, since they may have batch axes
        already.
        """
        return ordinary if any(has_network(getattr(self, name)) for name in ordinary) else []

    def _label(self, name: str) -> str:
        return f"{type(self).__name__}: {name}"

    def _check_sizes(self) -> None:
        """Override this to raise a `ValueError` if the sizes of the parameters do not match."""

    def _check_rows(self, vector: str, other: str, is_square: bool = False) -> None:
        """Raise unless `other` has one row, or entry, for each coordinate of `vector`."""
        cores = {public_name(name): core for name, _, core in self._parts()}
        size, shape = cores[vector], cores[other]
        if shape[:1] != size or (is_square and shape != size * 2):
            wanted = (
                "a square matrix with a row" if is_square else ("an entry", "a row")[len(shape) - 1]
            )
            raise ValueError(
                f"{self._label(vector)} has {size[0]} coordinates, but {other} is "
                f"{' by '.join(map(str, shape))}. Give {wanted} for each coordinate."
            )

    def _check_alternatives(self) -> None:
        options = alternatives(type(self))
        count = sum(getattr(self, name) is not None for name in options.values())
        if options and count != 1:
            raise ValueError(
                f"{type(self).__name__} takes exactly one of {', '.join(options)}, but got "
                f"{'more than one' if count else 'none'}. Pass one, by keyword."
            )

    def _converted(self, numbers: dict[str, Any]) -> dict[str, Array]:
        reals = {n: getattr(self, d.field) for n, d in self._declared().items() if d.is_real}
        chosen = chosen_dtype(
            [v if isinstance(v, _LISTS) else numbers[n] for n, v in reals.items()]
        )
        if chosen is None and reals:  # Numbers and lists then follow a compound's base.
            parts = (self._part(name) for name in self._core_ranks())
            chosen = chosen_dtype([p._dtype_leaves() for p in parts if isinstance(p, Parametrized)])
        return {
            n: on_device(as_float(v, chosen) if n in reals else as_count(v, self._label(n)))
            for n, v in numbers.items()
        }

    def _is_in_domain(self, name: str) -> Bool[Array, "..."]:
        parameters = {n: jnp.asarray(v) for n, v in self._parameters().items()}
        return self._declared()[name].constraint._bind(parameters)._contains(parameters[name])

    def _raise_if_invalid(self, value: Any, name: str) -> Any:
        is_invalid = ~self._is_in_domain(name)
        if not is_traced(is_invalid):
            return value
        message = f"{self._label(name)} must be {self._declared()[name].constraint}."
        return raised_if(value, is_invalid, message)

    def _is_valid(self) -> Bool[Array, "..."]:
        """Where the parameters are in their domains. It broadcasts to `batch_shape`."""
        masks = [jnp.asarray(True)]
        for name in self._declared():
            mask = self._is_in_domain(name)
            masks.append(self._raise_if_invalid(mask, name) if checks_enabled() else mask)
        for name, _, consumed in self._parts():
            if isinstance(part := self._part(name), Parametrized):
                mask = part._is_valid()
                masks.append(mask.all(tuple(range(-min(len(consumed), mask.ndim), 0))))
        return functools.reduce(jnp.logical_and, masks)

    def _made_valid(self) -> Self:
        """Swap invalid parameters for valid ones, on which no sampler can hang."""
        values: dict[str, Any] = {}
        fields: dict[str, Any] = {}
        for name, declaration in self._declared().items():
            value, constraint = (
                getattr(self, declaration.field),
                declaration.constraint._bind(values),
            )
            keep = jnp.expand_dims(constraint.contains(value), range(-constraint.event_rank, 0))
            example = constraint._example(value.shape, self._float_type).astype(value.dtype)
            fields[declaration.field] = values[name] = jnp.where(keep, value, example)
        for name in self._core_ranks():
            if isinstance(part := self._part(name), Parametrized):
                fields[name] = part._made_valid()
        return self._with_parts(fields)

    def _dtype_leaves(self) -> list[Any]:
        """The arrays that decide the dtype of results."""
        return [leaf for leaf in jax.tree.leaves(self) if is_float(leaf)]

    @property
    def _float_type(self) -> Any:
        return float_type(self._dtype_leaves())

    def _cast(self, dtype: Any) -> Self:
        """This value with its floats in `dtype`, and arrays for numbers set by `eqx.tree_at`."""
        fields = {}
        for name in self._core_ranks():
            part = self._part(name)
            if isinstance(part, Parametrized):
                fields[name] = part._cast(dtype)
            else:
                is_real = is_float(part) or isinstance(part, int | float)
                fields[name] = jnp.asarray(part, dtype) if is_real else part
        held = map_held(self, lambda x, _: jnp.asarray(x, dtype) if is_float(x) else x)
        return held._with_parts(fields)

    def _widened(self) -> Self:
        """This value in at least float32."""
        return self._cast(at_least_float32(self._float_type))

    def _argument(self, value: Any, name: str) -> tuple[Any, Any]:
        """The argument of a method as floats, and the dtype of the result."""
        own = self._dtype_leaves()
        dtype = float_type(own)
        x, chosen = as_argument(value, self._label(name), dtype)
        return x, dtype if chosen is None or chosen == dtype else float_type([x, *own])

    def _shape_with(self, x: Any, event_shape: Shape, name: str) -> Shape:
        """The batch axes of an argument, broadcast against those of this value."""
        cut = x.ndim - len(event_shape)
        if cut < 0 or x.shape[cut:] != event_shape:
            raise ValueError(
                f"{self._label(name)} has shape {x.shape}, whose last axes are not the event_shape "
                f"{event_shape}. Pass an array whose shape ends with the event_shape."
            )
        batch_shape = self.batch_shape
        try:
            return broadcast_shapes(x.shape[:cut], batch_shape)
        except ValueError:
            raise ValueError(
                f"{self._label(name)} has shape {x.shape}, which does not broadcast against "
                f"batch_shape {batch_shape} and event_shape {event_shape}. Put extra axes first, "
                f"as in {name}[:, None]."
            ) from None

    def __hash__(self) -> int:
        """Equal values hash alike. Arrays have no hash, and `jax.jit(d.log_prob)` needs one."""
        arrays = split(self)[0]
        if not all(map(is_readable, arrays)):
            return id(self)
        # A few entries tell most values apart. Adding 0 turns -0.0 into the 0.0 that it equals.
        heads = ((to_host(array).flat[:_HASHED_ENTRIES] + 0).tobytes() for array in arrays)
        return hash((type(self), *heads))

    def __eq__(self, other: object) -> Any:
        with jax.ensure_compile_time_eval():  # JAX's caches compare their keys inside traces too.
            return super().__eq__(other)

    def _shapes_shown(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        try:
            shapes = self._shapes_shown()
        except Exception:  # Leaves may be any placeholder, and a repr must not fail.
            shapes = []
        return _outline(self, shapes)


def _outline(value: Any, extra: list[str] | None = None) -> str:
    if isinstance(value, Parametrized):
        names = (f.name for f in dataclasses.fields(value) if f.repr)
        fields = ((public_name(name), getattr(value, name, None)) for name in names)
        shown = [f"{name}={_outline(part)}" for name, part in fields if part is not None]
        return f"{type(value).__name__}({', '.join(shown + (extra or []))})"
    if isinstance(value, eqx.Module):
        return f"{type(value).__name__}(...)"
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_outline, value))}]"
    if not (hasattr(value, "shape") and hasattr(value, "dtype")):
        return repr(value)
    if value.shape == () and hasattr(value, "item") and not is_traced(value):
        return str(value)
    return f"{value.dtype}{list(value.shape)}"
