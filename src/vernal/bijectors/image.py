"""Testing whether a value is in the image of a chain that has a bounded inner step."""

from typing import Any

import jax.numpy as jnp
from jax.lax import stop_gradient

from vernal.bijectors.compound import Block
from vernal.core.skeleton import Packed
from vernal.special.bounded import is_unbounded, moved_inside
from vernal.special.elementary import Floats

_ULPS = 256  # The error allowed in a round trip. That through exp alone is up to 88.


def pull_back_and_check(whole: Block, y: Floats) -> tuple[Floats, Floats, Any]:
    """`whole._pull_back(y)`, and whether y, which is in the codomain, is beyond the image.

    `_pull_back` moves such a y into the image, as it must one that has only rounded off it. To tell
    the two apart, the moved value goes forwards again, through the maps after the bound alone.
    """
    steps = whole._steps()
    bounded = [i for i, step in enumerate(steps[:-1]) if not is_unbounded(step.codomain.bounds)]
    if not bounded:
        return *whole._pull_back(y), False
    blocks = _as_blocks(steps, whole.domain.event_rank)
    outer, x, start = blocks[bounded[0] + 1 :], y, y
    log_det, is_moved = jnp.zeros((), y.dtype), False
    for index in reversed(range(len(blocks))):
        block = blocks[index]
        if index in bounded:
            given, x = x, moved_inside(x, block.codomain.bounds, x.dtype)
            is_moved |= (x != given).any(tuple(range(-block.codomain.event_rank, 0)))
        if index == bounded[0]:
            start = x
        x, change = block._pull_back(x)
        log_det += change
    typical = jnp.full_like(start, blocks[bounded[0]].codomain._example(start.shape, start.dtype))
    outer, again, y = stop_gradient(Packed((outer, jnp.stack([start, typical]), y))).unpack()
    for block in outer:
        again = block._forward(again)
    axes = tuple(range(-whole.codomain.event_rank, 0))
    slack = _ULPS * jnp.finfo(y.dtype).eps * (abs(y) + abs(again[1])).max(axes)
    return x, log_det, is_moved & ~(abs(again[0] - y).max(axes) <= slack)


def _as_blocks(steps: list[Any], rank: int) -> list[Block]:
    """Each step as a map of whole events, of which the first has `rank` axes."""
    blocks = []
    for step in steps:
        blocks.append(Block(step, rank - step.domain.event_rank))
        rank = blocks[-1].codomain.event_rank
    return blocks
