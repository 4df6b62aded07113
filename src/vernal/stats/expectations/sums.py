"""Expectations over counts, term by term. The families' quadrature uses non-integer points."""

from typing import Any

import jax.numpy as jnp
from jax.lax import stop_gradient

from vernal.core.kernels import numeric_kernel, standard_promotion
from vernal.core.skeleton import Packed
from vernal.core.trees import is_traced
from vernal.distributions import Distribution
from vernal.distributions.averaging import shape_of
from vernal.special.elementary import Floats
from vernal.stats.expectations import averages
from vernal.stats.expectations.averages import Average, Function

# Numbers of terms. Outside a trace each is tried in turn, and inside one only the first.
_LENGTHS = (2**12, 2**16, 2**20, 2**23)
_MOST_ELEMENTS = 2**25
_LOG_NEGLIGIBLE = -40.0  # Of the share of the probability that may be left out.


def summed(
    d: Distribution, function: Function, low: Floats, high: Floats, most: int | None
) -> Average:
    lengths = iter([most] if most else _LENGTHS)
    average = _over(d, function, low, high, next(lengths))
    for length in lengths:
        if is_traced(average.is_settled) or average.is_settled.all():
            break
        if length * average.mean.size <= _MOST_ELEMENTS:
            average = _over(d, function, low, high, length)
    return average


def _over(d: Distribution, function: Function, low: Floats, high: Floats, length: int) -> Average:
    k, *rest = _window(d, low, high, length)
    with standard_promotion():
        return _total(averages.values_of(function, k), *rest)


@numeric_kernel
def _window(d: Distribution, low: Floats, high: Floats, length: int) -> tuple[Any, ...]:
    """Counts near the mean, their log masses, which are near a cut, and whether they suffice."""
    shape, fixed = shape_of(d, low, high), stop_gradient(Packed(d)).unpack()
    first, last = fixed.support.bounds
    low, high = stop_gradient(
        (jnp.maximum(jnp.ceil(low), first), jnp.minimum(jnp.floor(high), last))
    )
    start = jnp.maximum(jnp.minimum(jnp.floor(fixed.mean()) - length // 2, high - length + 1), low)
    start, steps = jnp.broadcast_to(start, shape), jnp.arange(length, dtype=low.dtype)
    steps, end = steps.reshape(-1, *[1] * len(shape)), start + (length - 1)
    k = jnp.clip(jnp.minimum(start + steps, high), first, last)
    logs = jnp.where(start + steps <= high, d.log_prob(k), -jnp.inf)

    is_cut_below, is_cut_above = start > low, end < high
    is_far = is_cut_below & (steps < length // 16) | is_cut_above & (steps >= length - length // 16)
    lost = jnp.maximum(
        jnp.where(is_cut_below, fixed.log_cdf(start - 1), -jnp.inf),
        jnp.where(is_cut_above, fixed.log_sf(end), -jnp.inf),
    )
    # Past this, floats skip whole numbers.
    is_exact = abs(k).max(0) < 2 / jnp.finfo(k.dtype).eps
    return k, logs, is_far, (lost <= logs.max(0) + _LOG_NEGLIGIBLE) & is_exact


@numeric_kernel
def _total(values: Floats, logs: Floats, is_far: Any, is_whole: Any) -> Average:
    shares, log_mass = averages.normalised(logs)
    terms = averages.weighted(shares, values)
    # Beyond these, a share underflows, however large the function is.
    is_far |= shares < float(jnp.finfo(logs.dtype).tiny) ** 0.75
    far, size = jnp.where(is_far, abs(terms), 0).sum(0), abs(terms).sum(0)
    is_settled = (far <= averages.tolerance(logs) / 100 * size) & (size < jnp.inf)
    return Average(terms.sum(0), log_mass, is_whole & is_settled)
