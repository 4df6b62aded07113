"""Sums over the number of claims behind a Tweedie amount, after Dunn and Smyth (2005).

The terms are unimodal. A fixed number of counts is taken around the mode, with a stride above 1 if
the terms spread widely. By Poisson's summation formula, that changes the sum by less than rounding.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import jit
from jax.lax import stop_gradient

from vernal.special.divergences import between_rates
from vernal.special.elementary import HALF_LOG_2PI, Floats, is_double, log1p, select
from vernal.special.gamma import stirling_error
from vernal.special.incomplete import log_gamma_tails
from vernal.special.logs import Positive, Tails, both_tails
from vernal.special.ratios import deviance
from vernal.special.rows import log_sum_exp
from vernal.special.saddle import log_poisson_mass

_WIDEST_STRIDE = 1.2  # In units of the terms' scale. More would show in the sixth digit.


class Claims(NamedTuple):
    """An amount x, in the terms of the Poisson sum of gamma variables."""

    shape: Any  # That of one claim.
    expected: Positive  # The mean number of claims.
    needed: Positive  # The number that is most likely to sum to x.
    amount: Positive  # x times the rate of a claim.


def _counts(centre: Floats, below: Floats, above: Floats, nodes: int) -> tuple[Floats, Floats]:
    """Counts from 1 up on a new last axis, and their stride, given the scale on each side."""
    reach, skew = (8.7, 14) if is_double(centre) else (5.5, 5)
    start = jnp.maximum(jnp.floor(centre - reach * below) - 1, 1)
    stride = jnp.ceil((centre + reach * above + skew - start) / (nodes - 1))
    steps = jnp.arange(nodes, dtype=centre.dtype)
    return stop_gradient((start[..., None] + stride[..., None] * steps, stride))


def _is_huge(count: Floats) -> Any:
    """Whether floats no longer hold the whole numbers around it."""
    return count > 0.5 / jnp.finfo(count.dtype).eps


def _on_last_axis(tree: Any) -> Any:
    return jax.tree.map(lambda array: array[..., None], tree)


@jit
def log_density(claims: Claims) -> Floats:
    """The log density of log x."""
    shape, expected, needed, amount = claims
    misfit = between_rates(needed, expected) + between_rates(needed.times(shape), amount)
    is_huge = _is_huge(needed.value)
    mode = select(is_huge, Positive(1.0, 0.0), needed)
    scale = jnp.sqrt(stop_gradient(mode.value / (1 + shape)))
    counts, stride = _counts(mode.value, scale, scale, 72 if is_double(shape) else 28)
    own, mode = _on_last_axis((shape, mode))
    terms = (1 + own) * deviance(counts, mode, True) + stirling_error(counts * own)
    log_sum = log_sum_exp(-terms - stirling_error(counts)) + jnp.log(stride)
    gaussian = (needed.log - log1p(shape)) / 2 + HALF_LOG_2PI
    return jnp.where(is_huge, gaussian, log_sum) + jnp.log(shape) / 2 - 2 * HALF_LOG_2PI - misfit


@jit
def log_tails(claims: Claims) -> Tails:
    """The log CDF and log survival function. They are NaN where there are too many terms to sum."""
    shape, expected, needed, amount = claims
    is_lower = (needed.value < expected.value) & (expected.value > 1)
    centre = jnp.where(is_lower, needed.value, jnp.maximum(needed.value, expected.value))
    # A Poisson mass falls on one side of the mode, and a gamma tail more steeply on the other.
    wide, narrow = jnp.sqrt(stop_gradient(centre)), jnp.sqrt(stop_gradient(centre / (1 + shape)))
    down, up = select(is_lower, (wide, narrow), (narrow, wide))
    counts, stride = _counts(centre, down, up, 128 if is_double(shape) else 64)
    own, mean, x = _on_last_axis((shape, expected, amount))
    below, above = log_gamma_tails(counts * own, x)
    terms = log_poisson_mass(counts, mean) + jnp.where(is_lower[..., None], below, above)
    log_tail = log_sum_exp(terms) + jnp.log(stride)
    log_tail = jnp.where(is_lower, jnp.logaddexp(log_tail, -expected.value), log_tail)
    is_coarse = stride > jnp.maximum(1, _WIDEST_STRIDE * narrow)
    # So far out, the tail is the density to within the rounding of their logs.
    is_far = -log_tail > 0.5 / jnp.finfo(shape.dtype).eps
    log_tail = jnp.where(is_coarse & ~is_far, jnp.nan, jnp.minimum(log_tail, 0))
    return both_tails(log_tail, is_lower)
