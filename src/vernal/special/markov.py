"""Inference in a Markov chain that is seen through evidence.

`evidence[..., t, k]` is the log likelihood of step t in state k. Messages are logs, so a state may
fall any way behind and recover, and are normalised at each step, so rounding does not grow with
the length. Batch axes broadcast.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.lax import cond, scan
from jaxtyping import Array, Bool, Int

from vernal.core.kernels import standard_promotion
from vernal.special.elementary import Floats, log_or_minus_inf
from vernal.special.linalg import multiply
from vernal.special.logs import Positive
from vernal.special.rows import log_sum_exp, row_peak
from vernal.special.varying import varying_like


class MarkovChain(NamedTuple):
    start: Positive  # (..., K)
    moves: Positive  # (..., K, K), from a row's state to a column's.


def _by_step(chain: MarkovChain, evidence: Floats) -> tuple[Floats, Floats]:
    """The evidence with every batch axis and the steps first, and the total taken off it.

    What all states share at a step is taken off, or at an outlier it would round away the chain.
    """
    shifts = row_peak(evidence)
    batches = chain.start.log.shape[:-1], chain.moves.log.shape[:-2], evidence.shape[:-2]
    shape = jnp.broadcast_shapes(*batches) + evidence.shape[-2:]
    return jnp.moveaxis(jnp.broadcast_to(evidence - shifts, shape), -2, 0), shifts.sum((-2, -1))


def _either_way(function: Callable[..., Any], chain: MarkovChain, evidence: Floats) -> Any:
    """Call `function(chain, evidence by step, is_dense)`, whose first result is the likelihood.

    If no move is very unlikely, a state that is far behind cannot matter again. Messages may then
    leave their logs for a matrix product, which is several times faster.
    """
    is_dense = (chain.moves.value > jnp.finfo(evidence.dtype).tiny ** (1 / 3)).all()
    ways = (functools.partial(function, is_dense=dense) for dense in (True, False))
    evidence, shared = _by_step(chain, evidence)
    total, *rest = cond(is_dense, *ways, chain, evidence)
    return total + shared, *rest


def _moved(logs: Floats, moves: Positive, is_dense: bool) -> Floats:
    """`log(exp(logs) @ moves)`, for logs whose largest is near 0."""
    if is_dense:
        return log_or_minus_inf(multiply(moves.value.mT, jnp.exp(logs)))
    return log_sum_exp(logs[..., None, :] + moves.log.mT)


def _filter(chain: MarkovChain, evidence: Floats, is_dense: bool) -> tuple[Floats, Floats, Floats]:
    """The log likelihood, and each step's message and the shift that was taken off it."""

    def step(predicted: Floats, seen: Floats) -> tuple[Floats, tuple[Floats, Floats]]:
        shift = row_peak(predicted + seen)
        message = predicted + seen - shift
        return _moved(message, chain.moves, is_dense), (message, shift)

    start = jnp.broadcast_to(chain.start.log, evidence.shape[1:])
    messages, shifts = scan(step, varying_like(start, lambda: (chain, evidence)), evidence)[1]
    return shifts.sum(0)[..., 0] + log_sum_exp(messages[-1]), messages, shifts


def _smooth(chain: MarkovChain, evidence: Floats, is_dense: bool) -> tuple[Floats, ...]:
    """The log likelihood, and for each step the messages from before, and from after.

    The sum of the two is the log posterior. The last result is the second with the step's evidence.
    """
    total, forward, shifts = _filter(chain, evidence, is_dense)
    reversed_moves = Positive(*(part.mT for part in chain.moves))

    def step(back: Floats, seen: Floats) -> tuple[Floats, Floats]:
        return _moved(seen + back, reversed_moves, is_dense), back

    end = jnp.zeros_like(forward[0])
    # The first step's message goes nowhere, and a start that is ruled out may make it overflow.
    first, back = scan(step, end, (evidence - shifts)[1:], reverse=True)
    back = jnp.concatenate([first[None], back])
    # Each step is normalised by itself, as rounding drifts along the chain.
    drift = log_sum_exp(forward + back)[..., None]
    back = jnp.where(jnp.isfinite(total)[..., None], back - drift, -jnp.inf)
    return total, forward, back, evidence - shifts + back


@jax.custom_jvp
def log_likelihood(chain: MarkovChain, evidence: Floats) -> Floats:
    """Its derivatives are posterior probabilities, so no step's K by K table is stored for them."""
    return _either_way(lambda *args, **way: _filter(*args, **way)[:1], chain, evidence)[0]


@log_likelihood.defjvp
@standard_promotion()
def _log_likelihood_jvp(primals: Any, tangents: Any) -> Any:
    (chain, evidence), (d_chain, d_evidence) = primals, tangents
    total, by_start, by_moves, by_evidence = _either_way(_derivatives, chain, evidence)
    # A probability of 0 has no log to go by.
    d_start, d_moves = (
        jnp.where(part.log == -jnp.inf, change.value, change.log)
        for part, change in zip(chain, d_chain, strict=True)
    )
    by_pairs = (by_moves * d_moves).sum((-2, -1)) + (by_evidence * d_evidence).sum((-2, -1))
    return total, (by_start * d_start).sum(-1) + by_pairs


def _derivatives(chain: MarkovChain, evidence: Floats, is_dense: bool) -> tuple[Floats, ...]:
    """The log likelihood, and its derivatives in the logs of the start, moves and evidence."""

    def through(factor: Positive, log_rest: Floats) -> Floats:
        ceiling = math.log(jnp.finfo(log_rest.dtype).max) / 2
        at_zero = jnp.minimum(log_rest, ceiling)
        return jnp.exp(jnp.where(factor.log == -jnp.inf, at_zero, factor.log + log_rest))

    total, forward, back, onward = _smooth(chain, evidence, is_dense)
    if is_dense:
        before, after = jnp.exp(forward[:-1]), jnp.exp(onward[1:])
        by_moves = chain.moves.value * jnp.einsum("t...i,t...j", before, after, precision="highest")
    else:
        by_moves = through(chain.moves, forward[:-1, ..., None] + onward[1:, ..., None, :]).sum(0)
    by_evidence = jnp.moveaxis(jnp.exp(forward + back), 0, -2)
    return total, through(chain.start, onward[0]), by_moves, by_evidence


def posterior_marginals(chain: MarkovChain, evidence: Floats) -> Floats:
    """The log probability of each state at each step."""
    total, forward, back, _ = _either_way(_smooth, chain, evidence)
    logs = jnp.moveaxis(forward + back, 0, -2)
    return jnp.where(jnp.isfinite(total)[..., None, None], logs, jnp.nan)


def most_likely_path(
    chain: MarkovChain, evidence: Floats, is_observed: Bool[Array, "..."]
) -> Int[Array, "..."]:
    """Viterbi's (1967) algorithm. Steps after the last observed one have no say, and are -1."""
    evidence, count = _by_step(chain, evidence)[0], evidence.shape[-1]
    is_live = jnp.moveaxis(is_observed[..., ::-1].cumsum(-1)[..., ::-1] > 0, -1, 0)

    def step(best: Floats, inputs: Any) -> tuple[Floats, Array]:
        seen, is_live = inputs
        scores = (best - row_peak(best))[..., None] + chain.moves.log
        is_live = is_live[..., None]
        before = jnp.where(is_live, scores.argmax(-2), jnp.arange(count))
        return jnp.where(is_live, scores.max(-2) + seen, best), before

    def step_back(state: Array, before: Array) -> tuple[Array, Array]:
        return jnp.take_along_axis(before, state[..., None], -1)[..., 0], state

    start = varying_like(chain.start.log + evidence[0], lambda: (chain, is_live))
    best, befores = scan(step, start, (evidence[1:], is_live[1:]))
    first, rest = scan(step_back, best.argmax(-1), befores, reverse=True)
    path = jnp.moveaxis(jnp.concatenate([first[None], rest]), 0, -1)
    is_possible = best.max(-1, keepdims=True) > -jnp.inf
    return jnp.where(jnp.moveaxis(is_live, 0, -1) & is_possible, path, -1)


def _after_move(chain: MarkovChain, rows: Floats) -> Floats:
    return jnp.matmul(rows, chain.moves.value, precision="highest")


def prior_marginals(chain: MarkovChain, num_steps: int) -> Floats:
    """The probability of each state at each step, without evidence."""

    def step(masses: Floats, _: None) -> tuple[Floats, Floats]:
        moved = _after_move(chain, masses[..., None, :])[..., 0, :]
        return moved / moved.sum(-1, keepdims=True), masses

    start = jnp.broadcast_arrays(chain.start.value, chain.moves.value[..., 0])[0]
    return jnp.moveaxis(scan(step, varying_like(start, lambda: chain), None, num_steps)[1], 0, -2)


def later_products(chain: MarkovChain, masses: Floats, values: Floats) -> Floats:
    """E[values[s, state s, i] values[t, state t, j]] at `[..., s, i, t, j]` for s < t, else 0."""
    *batch, steps, count, size = values.shape
    weighted = (masses[..., None] * values).mT.reshape(*batch, steps * size, count)

    def step(carried: Floats, inputs: Any) -> tuple[Floats, Floats]:
        t, own = inputs
        is_new = (jnp.arange(steps * size) // size == t)[:, None]
        products = jnp.matmul(carried, own, precision="highest")
        return _after_move(chain, jnp.where(is_new, weighted, carried)), products

    inputs = jnp.arange(steps), jnp.moveaxis(values, -3, 0)
    products = jnp.moveaxis(scan(step, jnp.zeros_like(weighted), inputs)[1], 0, -2)
    return products.reshape(*batch, steps, size, steps, size)
