"""Keeping held arrays at size 1 along a mapped axis that they do not depend on.

Otherwise a prediction for N rows would hold N copies of each network in it.
"""

import math
from typing import Any

import jax
from jax.custom_batching import custom_vmap
from jax.lax import stop_gradient

from vernal.core.axes import Site
from vernal.core.batched import held_flags
from vernal.core.placement import is_key


def unmapped_held(result: Any, outputs: list[Site], mapped_input: Any) -> list[bool]:
    """Inside a `vmap`: which arrays of its result can do without the mapped axis.

    One array of each value must have the axis, or the value would not know its size.
    """
    held = [
        flag and s.axis is not None for flag, s in zip(held_flags(result), outputs, strict=True)
    ]
    if not any(held):
        return held
    varies = iter(
        _vary([s.array for s, flag in zip(outputs, held, strict=True) if flag], mapped_input)
    )
    flags = [flag and not next(varies) for flag in held]
    for name in {site.name for site in outputs}:
        own = [i for i, site in enumerate(outputs) if site.name == name and site.axis is not None]
        if own and all(flags[i] for i in own):
            flags[min(own, key=lambda i: math.prod(outputs[i].array.shape))] = False
    return flags


def _vary(arrays: list[Any], mapped_input: Any) -> list[bool]:
    """Which arrays the innermost `vmap` maps. With its input among them, it runs the rule."""
    seen: list[list[bool]] = []

    @custom_vmap
    def probe(*arrays: Any) -> tuple[()]:
        return ()

    @probe.def_vmap
    def note(size: int, is_mapped: list[bool], *arrays: Any) -> tuple[tuple[()], tuple[()]]:
        seen.append(is_mapped[1:])
        return (), ()

    every = [mapped_input, *arrays]
    probe(*stop_gradient([jax.random.key_data(a) if is_key(a) else a for a in every]))
    return seen[0] if seen else [True] * len(arrays)
