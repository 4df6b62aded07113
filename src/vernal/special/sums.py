"""Sums that the obvious way would get wrong, or could not bound."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax.lax import cummax, cumsum, scan, stop_gradient, while_loop
from jax.nn import sigmoid

from vernal.special import normal
from vernal.special.elementary import Floats, is_double, log_or_minus_inf, select

# Terms are summed within about this distance of an end, and integrated beyond it. The change-over
# is gradual, over this width in the log of the distance, so that each part stays smooth.
_CHANGE_OVER, _CHANGE_WIDTH = 24.0, 0.2
_MOST_STEPS = 1024


def sum_of_others(x: Floats) -> Floats:
    """`x.sum(-1, keepdims=True) - x`, without the cancellation where one entry dominates."""
    zero = jnp.zeros_like(x[..., :1])
    before = jnp.concatenate([zero, x[..., :-1].cumsum(-1)], -1)
    return before + jnp.concatenate([x[..., :0:-1].cumsum(-1)[..., ::-1], zero], -1)


def split_series(
    log_step: Callable[[Floats], Floats], index: Floats, last: Floats, is_used: Any
) -> tuple[Floats, Floats, Floats, Any]:
    """The logs of the sum before a term of a falling series, of that term, and of the sum from it.

    The terms are numbered 0 to `last`, the first is 1, and `log_step(j)` is the log of term j + 1
    over term j. The fourth result says where the sum came to an end.
    """
    negligible = jnp.log(jnp.finfo(index.dtype).eps / 4)

    def is_open(j: Floats, log_term: Floats) -> Any:
        return is_used & (j <= last) & ((j <= index) | (log_term > negligible))

    def step(state: tuple[Floats, ...]) -> tuple[Floats, ...]:
        j, log_term, before, chosen, after = state
        continues = is_open(j, log_term)
        # From the chosen term on, that is the unit.
        chosen, log_term = select(j == index, (log_term, 0), (chosen, log_term))
        term = jnp.where(continues, jnp.exp(log_term), 0)
        before, after = select(j < index, (before + term, after), (before, after + term))
        return j + 1, jnp.where(continues, log_term + log_step(j), log_term), before, chosen, after

    j, log_term, before, chosen, after = while_loop(
        lambda state: (state[0] < _MOST_STEPS) & is_open(*state[:2]).any(),
        step,
        (jnp.zeros((), index.dtype), *[jnp.zeros(is_used.shape, index.dtype)] * 4),
    )
    is_summed = is_used & ~is_open(j, log_term) & jnp.isfinite(chosen)
    return jnp.log(before), chosen, chosen + jnp.log(after), is_summed


def running_sum(x: Floats, reverse: bool = False) -> Floats:
    """`cumsum` along the last axis of x >= 0. Whatever the rounding, only an x above 0 moves it."""
    sums = cumsum(x, x.ndim - 1, reverse)
    fixed = stop_gradient(sums)
    return cummax(jnp.where(x > 0, fixed, 0), x.ndim - 1, reverse) + (sums - fixed)


def running_log_sum(logs: Floats, reverse: bool = False) -> Floats:
    """`log(cumsum(exp(logs)))` along the last axis. JAX's has no gradient at -inf."""

    def add(carry: tuple[Floats, Floats], log: Floats) -> Any:
        """The total is in units of the largest term so far."""
        total, before = carry
        peak = jnp.maximum(before, stop_gradient(log))
        carry = total * jnp.exp(before - peak) + jnp.exp(log - peak), peak
        return carry, carry

    logs = jnp.moveaxis(logs, -1, 0)
    start = jnp.zeros_like(logs[0]), jnp.full_like(logs[0], jnp.finfo(logs.dtype).min)
    totals, peaks = scan(add, start, logs, reverse=reverse)[1]
    return jnp.moveaxis(log_or_minus_inf(totals) + peaks, 0, -1)


def summation_rule(last: Floats) -> tuple[Floats, Floats, Floats]:
    """A fixed number of points k, `last - k`, and weights, to sum a function over 0 to `last`.

    The function must be smooth and, as a tail of a mass is, vary the more slowly the further from
    both ends it matters. Sum and integral then agree to rounding, by Poisson's summation formula.
    The points lie along a new first axis.
    """
    # From where and to where the change-over shows in the last digit, and the nodes up to 2^31.
    start, end, nodes = (4.5, 120, 320) if is_double(last) else (8.0, 72, 176)
    last, column = stop_gradient(last), (-1,) + (1,) * last.ndim
    steps = jnp.arange(end, dtype=last.dtype).reshape(column)
    near, far = jnp.minimum(steps, jnp.maximum(last, 0)), jnp.maximum(last - steps, 0)
    summed = jnp.where(steps <= last, _share(steps, -1), 0)

    reach = jnp.log(jnp.maximum(last / start - 1, 1))
    logits = reach * jnp.linspace(-1, 1, nodes, dtype=last.dtype).reshape(column)
    x, y = jnp.maximum(last, 0) * sigmoid(logits), jnp.maximum(last, 0) * sigmoid(-logits)
    integrated = _share(x, 1) * _share(y, 1) * x * sigmoid(-logits) * (2 * reach / (nodes - 1))
    return (
        jnp.concatenate([near, far, x]),
        jnp.concatenate([far, near, y]),
        jnp.concatenate([summed, summed * _share(far, 1), integrated]),
    )


def _share(distance: Floats, side: int) -> Floats:
    """How much of a term is integrated, or for `side` -1 summed."""
    return normal.cdf(jnp.log(distance / _CHANGE_OVER) * (side / _CHANGE_WIDTH))


def expectation(
    function: Callable[[Floats, Floats], Floats],
    log_mass: Callable[[Floats, Floats], Floats],
    mean: Floats,
    largest: Floats,
) -> Floats:
    """The mean of a smooth `function(k, log_mass(k, largest - k))` for a count k.

    Both functions get the counts along a new first axis.
    """
    mean, largest = jnp.broadcast_arrays(*stop_gradient((mean, largest)))
    middle, zero = jnp.floor(mean), jnp.zeros_like(mean)
    above = largest - middle
    k, rest, weights = summation_rule(jnp.stack([middle, above - 1]))
    k, rest = k + jnp.stack([zero, middle + (above > 0)]), rest + jnp.stack([above, zero])
    k, rest, weights = (a.reshape(2 * len(a), *mean.shape) for a in (k, rest, weights))
    logs = log_mass(k, rest)
    is_possible = (weights > 0) & (logs > -jnp.inf)
    logs = jnp.where(is_possible, logs, 0)
    masses = jnp.where(is_possible, weights * jnp.exp(logs), 0)
    return (masses * jnp.where(is_possible, function(k, logs), 0)).sum(0) / masses.sum(0)


def last_count(mean: Floats, dispersion: Any) -> Floats:
    """Where to end an endless sum, given the variance over the mean."""
    return jnp.ceil(mean + 50 * (jnp.sqrt(mean * dispersion) + dispersion))
