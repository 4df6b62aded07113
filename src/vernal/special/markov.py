"""Inference in a Markov chain that is seen through evidence.

`evidence[..., t, k]` is the log likelihood of step t in state k. Messages are logs, so a state may
fall any way behind and recover, and are normalised at each step, so rounding does not grow with
the length. Batch axes broadcast.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import scan
from jaxtyping import Array, Bool, Int

from vernal.special.elementary import Floats, finite_peak, log_sum_exp
from vernal.special.logs import Positive


class Chain(NamedTuple):
    start: Positive  # (..., K)
    moves: Positive  # (..., K, K), from a row's state to a column's.


def _by_step(chain: Chain, evidence: Floats) -> Floats:
    """The evidence with every batch axis, and with the steps first."""
    batches = chain.start.log.shape[:-1], chain.moves.log.shape[:-2], evidence.shape[:-2]
    shape = np.broadcast_shapes(*batches) + evidence.shape[-2:]
    return jnp.moveaxis(jnp.broadcast_to(evidence, shape), -2, 0)


def _filter(chain: Chain, evidence: Floats) -> tuple[Floats, Floats, Floats]:
    """The log likelihood, and each step's message and the shift that was taken off it."""

    def step(predicted: Floats, seen: Floats) -> tuple[Floats, tuple[Floats, Floats]]:
        shift = finite_peak(predicted + seen)
        message = predicted + seen - shift
        return log_sum_exp(message[..., None] + chain.moves.log, -2), (message, shift)

    start = jnp.broadcast_to(chain.start.log, evidence.shape[1:])
    messages, shifts = scan(step, start, evidence)[1]
    return shifts.sum(0)[..., 0] + log_sum_exp(messages[-1]), messages, shifts


def _smooth(chain: Chain, evidence: Floats) -> tuple[Floats, tuple[Floats, Floats], Floats]:
    """The log likelihood, and messages forward and back whose sums are the log posteriors."""
    total, forward, shifts = _filter(chain, evidence)

    def step(back: Floats, seen: Floats) -> tuple[Floats, Floats]:
        return log_sum_exp(chain.moves.log + (seen + back)[..., None, :]), back

    last = log_sum_exp(forward[-1])[..., None]
    end = jnp.broadcast_to(-jnp.where(jnp.isfinite(last), last, 0), evidence.shape[1:])
    return total, (forward, shifts), scan(step, end, evidence - shifts, reverse=True)[1]


@jax.custom_jvp
def log_likelihood(chain: Chain, evidence: Floats) -> Floats:
    """Its derivatives are posterior probabilities, so no step's K by K table is stored for them."""
    return _filter(chain, _by_step(chain, evidence))[0]


@log_likelihood.defjvp
def _log_likelihood_jvp(primals: Any, tangents: Any) -> Any:
    (chain, evidence), (d_chain, d_evidence) = primals, tangents
    evidence = _by_step(chain, evidence)
    total, (forward, shifts), back = _smooth(chain, evidence)
    # Rounding drifts along the chain, and each step's posterior must sum to 1.
    drift = log_sum_exp(forward + back)[..., None]
    back = jnp.where(jnp.isfinite(drift), back - drift, -jnp.inf)
    onward = evidence - shifts + back
    by_start = _through(chain.start, d_chain.start, onward[:1]).sum(-1)
    pairs = forward[:-1, ..., None] + onward[1:, ..., None, :]
    by_moves = _through(chain.moves, d_chain.moves, pairs).sum((-2, -1))
    by_evidence = (jnp.moveaxis(jnp.exp(forward + back), 0, -2) * d_evidence).sum((-2, -1))
    return total, by_start + by_moves + by_evidence


def _through(factor: Positive, change: Positive, log_rest: Floats) -> Floats:
    """The change in the sum over steps of `factor * rest`. A factor of 0 has no log to go by."""
    is_zero = factor.log == -jnp.inf
    ceiling = math.log(jnp.finfo(log_rest.dtype).max) / 2
    logs = jnp.where(is_zero, jnp.minimum(log_rest, ceiling), factor.log + log_rest)
    return jnp.exp(logs).sum(0) * jnp.where(is_zero, change.value, change.log)


def posterior_marginals(chain: Chain, evidence: Floats) -> Floats:
    """The log probability of each state at each step."""
    total, (forward, _), back = _smooth(chain, _by_step(chain, evidence))
    logs = forward + back - log_sum_exp(forward + back)[..., None]
    return jnp.where(jnp.isfinite(total)[..., None, None], jnp.moveaxis(logs, 0, -2), jnp.nan)


def most_likely_path(
    chain: Chain, evidence: Floats, is_observed: Bool[Array, "..."]
) -> Int[Array, "..."]:
    """Viterbi's (1967) algorithm. Steps after the last observed one have no say, and are -1."""
    evidence, count = _by_step(chain, evidence), evidence.shape[-1]
    is_live = jnp.moveaxis(is_observed[..., ::-1].cumsum(-1)[..., ::-1] > 0, -1, 0)

    def step(best: Floats, inputs: Any) -> tuple[Floats, Array]:
        seen, is_live = inputs
        scores = (best - finite_peak(best))[..., None] + chain.moves.log
        is_live = is_live[..., None]
        before = jnp.where(is_live, scores.argmax(-2), jnp.arange(count))
        return jnp.where(is_live, scores.max(-2) + seen, best), before

    def step_back(state: Array, before: Array) -> tuple[Array, Array]:
        return jnp.take_along_axis(before, state[..., None], -1)[..., 0], state

    best, befores = scan(step, chain.start.log + evidence[0], (evidence[1:], is_live[1:]))
    first, rest = scan(step_back, best.argmax(-1), befores, reverse=True)
    path = jnp.moveaxis(jnp.concatenate([first[None], rest]), 0, -1)
    is_possible = best.max(-1, keepdims=True) > -jnp.inf
    return jnp.where(jnp.moveaxis(is_live, 0, -1) & is_possible, path, -1)


def _after_move(chain: Chain, rows: Floats) -> Floats:
    return jnp.matmul(rows, chain.moves.value, precision="highest")


def prior_marginals(chain: Chain, num_steps: int) -> Floats:
    """The probability of each state at each step, without evidence."""

    def step(masses: Floats, _: None) -> tuple[Floats, Floats]:
        moved = _after_move(chain, masses[..., None, :])[..., 0, :]
        return moved / moved.sum(-1, keepdims=True), masses

    start = jnp.broadcast_arrays(chain.start.value, chain.moves.value[..., 0])[0]
    return jnp.moveaxis(scan(step, start, None, num_steps)[1], 0, -2)


def later_products(chain: Chain, masses: Floats, values: Floats) -> Floats:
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
