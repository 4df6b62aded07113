"""What `fit` does unless told otherwise."""

import dataclasses
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import optax

from vernal.bijectors import Stack
from vernal.core.module import Module
from vernal.core.trees import children
from vernal.ensemble.members import Ensemble
from vernal.nn.learnable import Learnable
from vernal.nn.stacked import Stacked

STEPS = 3000
VALIDATION_SHARE = 0.1

_PEAK_RATE = 1e-2
_WEIGHT_DECAY = 0.1
_WARM_UP_SHARE = 0.05
# The other normalisation layers have only vectors.
_NEVER_DECAYED = Learnable | eqx.nn.LayerNorm | eqx.nn.RMSNorm
_STACKS = Stacked | Stack | Ensemble


def batch_size(rows: int) -> int:
    """Larger for more rows, so that the steps still pass over them many times."""
    return 64 if rows < 4000 else 128 if rows < 8000 else 256


def reach(steps: int) -> float:
    """About the furthest that a parameter can move: the sum of all learning rates."""
    return _PEAK_RATE * steps / 2


def _is_decayed(node: Any, stacked: int = 0) -> Any:
    """Weight matrices alone. Decay would bias an offset, a gain or a distribution towards zero."""
    if (parts := children(node)) is None:
        return node.ndim - stacked > 1
    spared, stacked = _spared_fields(node), stacked + isinstance(node, _STACKS)
    masks = [
        jax.tree.map(lambda _: False, part)
        if isinstance(node, _NEVER_DECAYED) or getattr(key, "name", None) in spared
        else _is_decayed(part, stacked)
        for key, part in parts
    ]
    return jax.tree.unflatten(jax.tree.structure(node), jax.tree.leaves(masks))


def _spared_fields(node: Any) -> set[str]:
    fields = dataclasses.fields(node) if dataclasses.is_dataclass(node) else ()
    marked = {field.name for field in fields if not field.metadata.get("weight_decay", True)}
    return marked | ({"bias", "g"} if isinstance(node, eqx.nn.WeightNorm) else {"bias"})


def with_schedule_rewound(opt_state: Any) -> Any:
    """The default optimiser's state for a new run. Its moments stay."""

    def is_schedule(node: Any) -> bool:
        return isinstance(node, optax.ScaleByScheduleState)

    def rewound(node: Any) -> Any:
        return jax.tree.map(jnp.zeros_like, node) if is_schedule(node) else node

    return jax.tree.map(rewound, opt_state, is_leaf=is_schedule)


def warmed_cosine(peak: float, count: Any, steps: Any) -> Any:
    done = (count + 1).astype(jnp.float32) / (steps + 1).astype(jnp.float32)
    decay = (1 + jnp.cos(jnp.pi * jnp.minimum(done, 1))) / 2
    return peak * jnp.minimum(done / _WARM_UP_SHARE, 1) * decay


class DefaultOptimizer(Module):
    """AdamW on clipped gradients, warmed up and then decayed along a cosine.

    `steps` is an array, so that runs of any length share one compilation.
    """

    steps: Any

    def _rate(self, count: Any) -> Any:
        return warmed_cosine(_PEAK_RATE, count, self.steps)

    def _build(self) -> optax.GradientTransformation:
        adamw = optax.adamw(self._rate, weight_decay=_WEIGHT_DECAY, mask=_is_decayed)
        return optax.chain(optax.clip_by_global_norm(1.0), adamw)

    def init(self, params: Any) -> Any:
        return self._build().init(params)

    def update(self, updates: Any, state: Any, params: Any = None) -> Any:
        return self._build().update(updates, state, params)
