"""What a sum and an integral share: the call of the user's function, and the result."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.lax import stop_gradient

from vernal.special.elementary import Floats, is_double, log_or_minus_inf

Function = Callable[[Floats], Any]


class Average(NamedTuple):
    """The average of a function over a range."""

    mean: Any  # Given that the variable lies in the range. It is 0 if it cannot.
    log_mass: Any
    is_settled: Any


def tolerance(like: Floats) -> float:
    """The largest estimated error of a result, as a share of the mean size of the function."""
    return 1e-7 if is_double(like) else 1e-3


def values_of(function: Function, x: Floats) -> Floats:
    values = jnp.asarray(function(x))
    if jnp.iscomplexobj(values):
        raise TypeError(
            "expect: func must be real-valued, but it returned complex numbers. Take the "
            "expectations of its real and imaginary parts separately."
        )
    if values.shape not in (x.shape, ()):
        raise ValueError(
            f"expect: func must return one number for each element, but it mapped shape {x.shape} "
            f"to {values.shape}. For several functions, use jax.vmap, or give the parameters a "
            "batch axis."
        )
    return jnp.broadcast_to(values.astype(x.dtype), x.shape)


def normalised(logs: Floats) -> tuple[Floats, Floats]:
    """Shares that sum to 1 along the first axis, or are all 0, and the log of their total."""
    shift = stop_gradient(logs.max(0))
    shift = jnp.where(shift == -jnp.inf, 0, shift)
    weights = jnp.exp(logs - shift)
    total = weights.sum(0)
    return weights / jnp.where(total == 0, 1, total), shift + log_or_minus_inf(total)


def weighted(shares: Floats, values: Floats) -> Floats:
    """The products. A value with no share may be infinite."""
    return shares * jnp.where(shares == 0, 0, values)


def joined(first: Average, second: Average) -> Average:
    """The average over the union of two disjoint ranges."""
    shares, log_mass = normalised(jnp.stack([first.log_mass, second.log_mass]))
    mean = weighted(shares, jnp.stack([first.mean, second.mean])).sum(0)
    return Average(mean, log_mass, first.is_settled & second.is_settled)
