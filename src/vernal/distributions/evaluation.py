"""What every method does around a family's formula: cast, mask, broadcast and mark the invalid.

Each function takes a `Distribution` first. A `dtype` of None means that `x` is yet to be checked.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from vernal.core.batched import Shape, broadcast_shapes
from vernal.core.checks import checks_enabled, raised_if
from vernal.core.kernels import numeric_kernel
from vernal.core.precision import at_least_float32
from vernal.core.skeleton import split
from vernal.core.trees import is_traced
from vernal.parameters.networks import over_batch
from vernal.special.elementary import Floats
from vernal.special.partials import by_partials

# The value of each form of the CDF below the support, and above it.
_TAIL_LIMITS = {
    "_cdf": (0.0, 1.0),
    "_sf": (1.0, 0.0),
    "_log_cdf": (-np.inf, 0.0),
    "_log_sf": (0.0, -np.inf),
}


def in_working_precision(d: Any, dtype: Any) -> tuple[Any, Any]:
    """The distribution in the precision that formulas run in, and that precision."""
    working = at_least_float32(dtype)
    return d._cast(working), working


def finish(d: Any, result: Any, shape: Shape, event_rank: int, dtype: Any) -> Array:
    """Broadcast and cast a result, and make it NaN (or -1) where the parameters are invalid."""
    is_valid = jnp.expand_dims(d._is_valid(), range(-event_rank, 0))
    result = jnp.broadcast_to(result, shape)
    if jnp.issubdtype(dtype, jnp.integer):
        return jnp.where(is_valid, result.astype(dtype), -1)
    # A product, unlike `where`, makes the gradient NaN too.
    return (result * jnp.where(is_valid, 1.0, jnp.nan)).astype(dtype)


def _has_nan(x: Floats, event_rank: int) -> Array:
    return jnp.isnan(x).any(tuple(range(-event_rank, 0))) if event_rank else jnp.isnan(x)


def _finish_at(d: Any, result: Any, x: Floats, dtype: Any) -> Floats:
    is_nan = _has_nan(x, len(d.event_shape))
    shape = broadcast_shapes(is_nan.shape, d.batch_shape)
    return finish(d, jnp.where(is_nan, jnp.nan, result), shape, 0, dtype)


@numeric_kernel
def density(d: Any, x: Any, dtype: Any, log: bool) -> Floats:
    x, dtype = d._event(x) if dtype is None else (x, dtype)
    d, working = in_working_precision(d, dtype)
    if log and d._masks_itself:
        return d._hooks._log_prob(x).astype(dtype)
    # Before the cast: how nearly a vector must sum to 1 depends on its original dtype.
    support = d.support
    x, is_inside = x.astype(working), support.contains(x)
    keep = jnp.expand_dims(is_inside, range(-support.event_rank, 0))
    safe = jnp.where(keep, x, support._example(x.shape, working))
    result, outside = (_log_formula(d, safe), -jnp.inf) if log else (d._hooks._prob(safe), 0.0)
    is_valid, is_nan = d._is_valid(), _has_nan(x, support.event_rank)
    if is_valid.size != 1 and any(array.ndim > is_valid.ndim for array in split(d)[0]):
        # Below, each kernel of a gradient would check every row's vectors again.
        return _finish_at(d, jnp.where(is_inside, result, outside), x, dtype)
    # A product carries NaN to the gradient. With the choice last, XLA stores one array for a sum.
    result = jnp.where(
        (is_inside & ~is_nan) | ~is_valid,
        result * jnp.where(is_valid, 1.0, jnp.nan),
        jnp.where(is_nan, jnp.nan, outside),
    )
    return jnp.broadcast_to(result, broadcast_shapes(is_nan.shape, d.batch_shape)).astype(dtype)


def _log_formula(d: Any, x: Floats) -> Floats:
    if not d._goes_by_partials:
        return d._hooks._log_prob(x)
    arrays, skeleton = split(d)
    return by_partials(lambda x, *arrays: skeleton.join(arrays)._log_prob(x), x, *arrays)


@numeric_kernel
def tail(d: Any, x: Any, dtype: Any, hook: str) -> Floats:
    x, dtype = d._event(x) if dtype is None else (x, dtype)
    d, working = in_working_precision(d, dtype)
    x = x.astype(working)
    if d.event_shape:
        return _finish_at(d, getattr(d._hooks, hook)(x), x, dtype)
    inner, finished = _inside_support(d, x, dtype)
    return finished(getattr(d._hooks, hook)(inner), hook)


@numeric_kernel
def log_tails(d: Any, x: Floats) -> tuple[Floats, Floats]:
    """`log_cdf` and `log_sf` of a scalar in working precision, from one formula if it has one."""
    inner, finished = _inside_support(d, x, x.dtype)
    below, above = d._hooks._log_tails(inner)
    return finished(below, "_log_cdf"), finished(above, "_log_sf")


def _inside_support(d: Any, x: Floats, dtype: Any) -> tuple[Floats, Callable[..., Floats]]:
    """A safe argument for a CDF hook, and a function that finishes that hook's result at x."""
    support = d.support
    low, high = support.bounds
    is_below, is_above = (x < low) if d._has_atoms else (x <= low), x >= high
    inner = jnp.floor(x) if support.is_discrete else x
    is_outside = is_below | is_above | ~jnp.isfinite(x)

    def finished(result: Floats, hook: str) -> Floats:
        below, above = _TAIL_LIMITS[hook]
        result = jnp.where(is_above, above, jnp.where(is_outside, below, result))
        return _finish_at(d, result, x, dtype)

    return jnp.where(is_outside, support._example((), x.dtype), inner), finished


@numeric_kernel
def quantiles(d: Any, level: Any, dtype: Any, hook: str) -> list[Floats]:
    """One quantile for `_icdf` and `_isf`, and both for `_interval`."""
    d, working = in_working_precision(d, dtype)
    shape = broadcast_shapes(level.shape, d.batch_shape)
    level = jnp.expand_dims(level.astype(working), range(len(shape) - level.ndim))
    is_inner = (level > 0) & (level < 1)
    found = getattr(d._hooks, hook)(jnp.where(is_inner, level, 0.5))

    def finished(result: Floats, at_zero: Any, at_one: Any) -> Floats:
        end = jnp.where(level == 0, at_zero, jnp.where(level == 1, at_one, jnp.nan))
        return finish(d, jnp.where(is_inner, result, end), shape, 0, dtype)

    low, high = d._extremes()
    if hook == "_interval":
        return [finished(found[0], low, high), finished(found[1], high, low)]
    return [finished(found, low, high) if hook == "_icdf" else finished(found, high, low)]


def _statistic(d: Any, hook: str, event_shape: Shape, dtype: Any) -> Array:
    shape = d.batch_shape + event_shape  # First, since it says what is wrong with a broken tree.
    d, _ = in_working_precision(d, d._float_type)
    result = over_batch(d, hook, [], len(event_shape)) if d._held_ranks else getattr(d, hook)()
    return finish(d, result, shape, len(event_shape), dtype)


statistic = numeric_kernel(_statistic)


@numeric_kernel
def summary(d: Any, _: None, hook: str) -> Array:
    """A `statistic` that every family has, and whose shape and dtype follow from its name."""
    copies = {"_entropy": 0, "_covariance": 2}.get(hook, 1)
    dtype = d.dtype if hook == "_mode" else d._float_type
    return _statistic(d, hook, d.event_shape * copies, dtype)


@functools.partial(numeric_kernel, new_axes=lambda d, key, sample_shape, _: len(sample_shape))
def draw_unchecked(d: Any, key: Any, sample_shape: Shape, with_log_prob: bool) -> Any:
    """The result, and for counts whether any is too large."""
    dtype, float_type = d.dtype, d._float_type
    d, _ = in_working_precision(d, float_type)
    shape, event_shape, safe = sample_shape + d.batch_shape, d.event_shape, d._made_valid()
    if with_log_prob:
        x, log_prob = safe._hooks._sample_and_log_prob(key, shape)
    else:
        x, log_prob = safe._hooks._sample(key, shape), None
    if x.shape != shape + event_shape:
        raise ValueError(
            f"{type(d).__name__}._sample returned shape {x.shape}, not {shape + event_shape}. "
            "Draw noise of the whole shape, so that no two elements share it."
        )
    is_too_large = safe._is_too_large(x)
    if is_too_large is not None:
        is_too_large = is_too_large.any(tuple(range(len(shape), x.ndim))) & d._is_valid()
        if log_prob is not None:
            log_prob = jnp.where(is_too_large, jnp.nan, log_prob)
    x = finish(d, safe._inside(x, dtype), x.shape, len(event_shape), dtype)
    result = (x, finish(d, log_prob, shape, 0, float_type)) if with_log_prob else x
    return result, None if is_too_large is None else is_too_large.any()


def draw(d: Any, key: Any, sample_shape: Shape, with_log_prob: bool) -> Any:
    return refuse_large_counts(d, *draw_unchecked(d, key, sample_shape, with_log_prob))


def refuse_large_counts(d: Any, result: Any, is_too_large: Any) -> Any:
    message = (
        f"{type(d).__name__}: a count is past {2**31 - 1:,}, the largest that int32 holds. For "
        "counts this large, draw from a Normal or a Gamma of the same mean and variance instead."
    )
    if is_traced(is_too_large):
        return raised_if(result, is_too_large, message) if checks_enabled() else result
    if is_too_large:
        raise ValueError(message)
    return result
