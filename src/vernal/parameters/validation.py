"""Checking parameters whose values can be read, on the host."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vernal.core.precision import at_least_float32
from vernal.core.trees import is_traced
from vernal.parameters.conversion import is_float
from vernal.parameters.declaration import Declaration


def is_readable(value: Any) -> bool:
    return not is_traced(value) and getattr(value, "is_fully_addressable", True)


def reject_invalid(
    family: str, declared: Mapping[str, Declaration], values: Mapping[str, tuple[Any, Any]]
) -> None:
    """`values` holds each parameter that can be read, and the dtype that it is stored in."""
    for name, declaration in declared.items():
        for bound in declaration.named_bounds:
            if bound not in list(declared)[: list(declared).index(name)]:
                raise TypeError(
                    f"{family}: {name} is bounded by {bound!r}, which is not an earlier "
                    "parameter. Declare the bound first."
                )
        if name in values and not _is_well_inside(*values[name], declaration.interior):
            _check_each_entry(family, name, declaration, values)


def _is_well_inside(value: Any, dtype: Any, interior: tuple[float, float] | None) -> bool:
    """A fast test, by two reductions, that nearly every valid parameter passes. NaN fails it."""
    if interior is None or dtype.itemsize < 4:
        return False
    array, (low, high) = np.asarray(value), interior
    return array.size > 0 and low < array.item(array.argmin()) <= array.item(array.argmax()) < high


def _check_each_entry(
    family: str, name: str, declaration: Declaration, values: Mapping[str, tuple[Any, Any]]
) -> None:
    constraint, bounds = declaration.constraint, declaration.named_bounds
    if not all(bound in values for bound in bounds):
        return
    with np.errstate(all="ignore"):
        array = _as_computed(*values[name])
        domain = (
            constraint._bind({b: _as_computed(*values[b]) for b in bounds})
            if bounds
            else constraint
        )
        is_valid = np.asarray(domain.contains(array))
    if is_valid.all():
        return
    index = tuple(map(int, np.argwhere(~is_valid)[0]))
    core = array.shape[array.ndim - constraint.event_rank :]
    value = np.broadcast_to(array, is_valid.shape + core)[index]
    raise ValueError(
        f"{family}: {name} must be {constraint}, but it is {value!s}"
        f"{f' at index {index}' if index else ''} as {array.dtype}. Pass a valid "
        "value; nn.Head keeps a network's outputs valid."
    )


def _as_computed(value: Any, dtype: Any) -> np.ndarray:
    """`value` as the formulas will see it: rounded to `dtype`, and 0 if subnormal."""
    array = np.asarray(value).astype(dtype, copy=False)
    if not is_float(array):
        return array
    array = array.astype(at_least_float32(dtype), copy=False)
    return np.where(abs(array) < np.finfo(array.dtype).tiny, 0, array)
