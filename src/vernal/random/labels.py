"""Draws among finitely many outcomes. Probabilities as small as 2^-63 are sampled correctly."""

from typing import Any

import jax.numpy as jnp
from jax.lax import fori_loop, optimization_barrier, rem, scan, stop_gradient
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from vernal.core.batched import Shape
from vernal.random.bits import Source, Stream, size_of, streams
from vernal.random.noise import as_uniform
from vernal.random.rejection import first_accepted, rejected
from vernal.special.elementary import Floats
from vernal.special.varying import varying_like


def _odds_mark(p: Floats, q: Floats) -> Floats:
    """The smaller of two probabilities that sum to 1, with a minus sign if it is `q`."""
    return stop_gradient(jnp.where(p > q, -q, p))


def _happens(source: Source, mark: Floats) -> Bool[Array, "..."]:
    is_rare = as_uniform(source.words(2), mark.dtype) <= abs(mark)
    return is_rare != jnp.signbit(mark)


def bernoulli(key: PRNGKeyArray, p: Floats, q: Floats, shape: Shape) -> Int[Array, "..."]:
    """1 with probability `p`, and 0 with `q` = 1 - p."""
    return _happens(Source.of(streams(key)[0], shape), _odds_mark(abs(p), abs(q))).astype(jnp.int32)


def _propose_below(source: Source, count: Array) -> Array:
    (word,) = source.words(1)
    rest = rem(word, count)
    is_in_last_run = word - rest > -count  # That run of `count` words is cut short.
    return jnp.where(is_in_last_run, rejected(jnp.int32), rest.astype(jnp.int32))


def below(key: PRNGKeyArray, count: Array, shape: Shape) -> Int[Array, "..."]:
    """Uniform integers below a uint32 `count`, wrapped to int32. JAX's are biased if it is big."""
    return first_accepted(_propose_below, streams(key)[0], shape, count)


def _tree(weights: Floats) -> Floats:
    """For each node of a binary tree over the last axis, root first: the mark of turning right.

    Unlike a running sum, these probabilities lose no small weight beside large ones.
    """
    depth = max(weights.shape[-1] - 1, 1).bit_length()
    padding = [(0, 0)] * (weights.ndim - 1) + [(0, 2**depth - weights.shape[-1])]
    sums, levels = jnp.pad(stop_gradient(abs(weights)), padding), []
    for _ in range(depth):
        left, right = jnp.unstack(sums.reshape(*sums.shape[:-1], sums.shape[-1] // 2, 2), axis=-1)
        sums = left + right
        levels.append(_odds_mark(right, left) / sums)
    return jnp.concatenate(levels[::-1], -1)


def _descend(stream: Stream, trees: Floats, position: Array, shape: Shape) -> Int[Array, "..."]:
    """A label from the tree at each `position` among the flattened batch of `trees`."""
    nodes, marks = trees.shape[-1], trees.ravel()

    def turn(level: Any, node: Array) -> Array:
        mark = marks.at[position * nodes + node].get(mode="clip", wrap_negative_indices=False)
        return 2 * node + 1 + _happens(Source.of(stream, shape, level), optimization_barrier(mark))

    root = varying_like(jnp.zeros(shape, jnp.int32), lambda: (stream, marks, position))
    return fori_loop(0, nodes.bit_length(), turn, root) - nodes if root.size else root


def _positions(shape: Shape) -> Array:
    return jnp.arange(size_of(shape), dtype=jnp.int32).reshape(shape)


def categorical(key: PRNGKeyArray, weights: Floats, shape: Shape) -> Int[Array, "..."]:
    """Labels in proportion to the last axis. Once its tree is built, each costs log(K) steps."""
    return _descend(streams(key)[0], _tree(weights), _positions(weights.shape[:-1]), shape)


def markov_chain(
    key: PRNGKeyArray, start: Floats, moves: Floats, shape: Shape, steps: int
) -> Array:
    """Paths of states along a new last axis, given the weights of the first and of each move."""
    own, positions = streams(key, steps), _positions(moves.shape[:-2]) * start.shape[-1]
    tree = _tree(moves)

    def move(state: Array, stream: Stream) -> tuple[Array, Array]:
        state = _descend(stream, tree, positions + state, shape)
        return state, state

    first = _descend(own[0], _tree(start), _positions(start.shape[:-1]), shape)
    first = varying_like(first, lambda: tree)
    return jnp.moveaxis(jnp.concatenate([first[None], scan(move, first, own[1:])[1]]), 0, -1)
