"""Reading the arguments of `fit`, as SciPy spells them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from vernal.core.placement import is_in_trace
from vernal.core.trees import is_traced
from vernal.parameters.conversion import as_numbers
from vernal.parameters.declaration import declarations
from vernal.parameters.validation import reject_invalid


class Request(NamedTuple):
    label: str
    names: list[str]  # The shape parameters, `loc` and `scale`.
    data: np.ndarray  # Sorted.
    fixed: dict[str, float]
    guesses: dict[str, float]
    is_single: bool  # Whether the result will be evaluated in float32.


def read(family: Any, data: Any, guesses: Sequence[Any], options: Mapping[str, Any]) -> Request:
    label, options = f"{family.__name__}.fit", dict(options)
    names = [field.name for field in dataclasses.fields(family) if field.init]
    values = as_numbers(data, f"{label}: data")
    if is_in_trace() or any(map(is_traced, jax.tree.leaves((values, guesses, options)))):
        raise TypeError(
            f"{label} needs concrete values. Call it outside jit, grad and vmap, or train an "
            "nn.Learnable of `.distribution`."
        )
    if str(options.pop("method", "mle")).lower() != "mle":
        raise ValueError(f"{label} supports only the method 'MLE'. Leave `method` out.")
    if len(guesses) > len(names) - 2:
        raise TypeError(
            f"{label} takes at most {len(names) - 2} initial guesses by position, one for each "
            f"shape parameter, but got {len(guesses)}. Pass the other guesses as loc= and scale=."
        )
    guessed = dict(zip(names, guesses, strict=False)) | {
        n: options.pop(n, None) for n in names[-2:]
    }
    fixed, allowed = {}, ["loc", "scale"]
    for index, name in enumerate(names):
        spellings = [f"f{name}"] + ([f"f{index}", f"fix_{name}"] if name not in allowed else [])
        given = [value for s in spellings if (value := options.pop(s, None)) is not None]
        if len(given) > 1:
            raise ValueError(f"{label}: {name} is fixed twice. Give one of {', '.join(spellings)}.")
        fixed[name] = given[0] if given else None
        allowed += spellings
    if options:
        raise TypeError(f"{label} takes no {', '.join(options)}. It takes {', '.join(allowed)}.")
    if fixed["scale"] is None and not family._form.has_own_scale:
        fixed["scale"] = 1.0
    if all(value is not None for value in fixed.values()):
        raise ValueError(f"{label}: every parameter is fixed, so there is nothing to fit.")
    is_single = not jax.enable_x64.value or getattr(values, "dtype", None) == np.float32
    fixed, guessed = (_numbers(family, label, given) for given in (fixed, guessed))
    return Request(label, names, _sorted(values, label), fixed, guessed, is_single)


def _numbers(family: Any, label: str, given: dict[str, Any]) -> dict[str, float]:
    arrays = {
        name: np.asarray(as_numbers(value, f"{label}: {name}"), float)
        for name, value in given.items()
        if value is not None
    }
    for name, array in arrays.items():
        if array.ndim:
            raise ValueError(f"{label}: {name} has shape {array.shape}. Give one number.")
    with jax.enable_x64(True):
        reject_invalid(label, declarations(family), {n: (a, a.dtype) for n, a in arrays.items()})
    return {name: float(array) for name, array in arrays.items()}


def _sorted(values: Any, label: str) -> np.ndarray:
    data = np.sort(np.asarray(values, float), axis=None)
    if not data.size:
        raise ValueError(f"{label} got no data. Give at least one value.")
    if count := np.sum(~np.isfinite(data)):
        raise ValueError(
            f"{label}: {count} of the {data.size} values are NaN or infinite. Drop them, as in "
            "data[np.isfinite(data)]."
        )
    return data
