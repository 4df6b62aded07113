"""What `fit` does unless told otherwise."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from vernal.core.module import Module
from vernal.ensemble.members import Ensemble
from vernal.nn.learnable import Learnable
from vernal.nn.stacked import Stacked

STEPS = 3000
VALIDATION_SHARE = 0.1

_PEAK_RATE = 1e-2
_WEIGHT_DECAY = 0.1
_WARM_UP_SHARE = 0.05


def batch_size(rows: int) -> int:
    """Larger for more rows, so that the steps still pass over them many times."""
    return 64 if rows < 4000 else 128 if rows < 8000 else 256


def reach(steps: int) -> float:
    """About the furthest that a parameter can move: the sum of all learning rates."""
    return _PEAK_RATE * steps / 2


def _is_decayed(params: Any, stacked: int = 0) -> Any:
    """Weight matrices alone. Decay would bias an offset or a learned distribution towards zero."""

    def flag(path: Any, node: Any) -> Any:
        if isinstance(node, Learnable):
            return jax.tree.map(lambda _: False, node)
        if isinstance(node, Stacked | Ensemble):
            parts, structure = jax.tree.flatten(node, is_leaf=lambda part: part is not node)
            return structure.unflatten(_is_decayed(parts, stacked + 1))
        return node.ndim - stacked > 1 and not jax.tree_util.keystr(path).endswith(".bias")

    return jax.tree.map_with_path(
        flag, params, is_leaf=lambda node: isinstance(node, Learnable | Stacked | Ensemble)
    )


class DefaultOptimizer(Module):
    """AdamW on clipped gradients, warmed up and then decayed along a cosine.

    `steps` is an array, so that runs of any length share one compilation.
    """

    steps: Any

    def _rate(self, count: Any) -> Any:
        done = (count + 1).astype(jnp.float32) / (self.steps + 1).astype(jnp.float32)
        decay = (1 + jnp.cos(jnp.pi * jnp.minimum(done, 1))) / 2
        return _PEAK_RATE * jnp.minimum(done / _WARM_UP_SHARE, 1) * decay

    def _build(self) -> optax.GradientTransformation:
        adamw = optax.adamw(self._rate, weight_decay=_WEIGHT_DECAY, mask=_is_decayed)
        return optax.chain(optax.clip_by_global_norm(1.0), adamw)

    def init(self, params: Any) -> Any:
        return self._build().init(params)

    def update(self, updates: Any, state: Any, params: Any = None) -> Any:
        return self._build().update(updates, state, params)
