"""`expect`: from its arguments to a result in the right dtype, or to NaN and a warning."""

import warnings
from typing import Any

import jax.numpy as jnp
import numpy as np

from vernal.core.kernels import numeric_kernel, standard_promotion
from vernal.core.trees import is_traced
from vernal.distributions import evaluation
from vernal.special.elementary import Floats
from vernal.stats.expectations.averages import Average, Function


def expectation(
    frozen: Any,
    func: Function | None,
    ends: tuple[Any, Any],
    conditional: bool,
    most: int | None,
    advice: str,
) -> Floats:
    label, given, dtypes = f"{type(frozen).__name__}.expect", {}, [frozen._float_type]
    for name, end in zip(("lb", "ub"), ends, strict=True):
        if end is not None:
            given[name], dtype = frozen._checked_numbers(end, name)
            dtypes.append(dtype)
    low, high = given.get("lb", -np.inf), given.get("ub", np.inf)
    with standard_promotion():
        if not is_traced(is_ordered := low <= high) and not np.all(is_ordered):
            raise ValueError(f"{label}: lb must be at most ub, but they are {low} and {high}.")
        dtype = jnp.result_type(*dtypes)
        frozen, _ = evaluation.in_working_precision(frozen, dtype)
        average = frozen._average_over(func or _identity, given.get("lb"), given.get("ub"), most)
    result, has_failed = _finished(frozen, average, is_ordered, bool(conditional), dtype)
    if not is_traced(has_failed) and has_failed:
        message = f"{label} did not converge, so the affected results are NaN. {advice}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return result


def _identity(x: Floats) -> Floats:
    return x


@numeric_kernel
def _finished(
    frozen: Any, average: Average, is_ordered: Any, conditional: bool, dtype: Any
) -> tuple[Floats, Any]:
    mean, log_mass, is_settled = average
    factor = jnp.where(log_mass > -jnp.inf, 1.0, jnp.nan) if conditional else jnp.exp(log_mass)
    result = mean * factor * jnp.where(is_settled & is_ordered, 1.0, jnp.nan)
    return evaluation.finish(frozen, result, result.shape, 0, dtype), ~jnp.all(is_settled)
