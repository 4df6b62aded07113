"""What `fit` does unless told otherwise."""

from typing import Any

import jax.numpy as jnp
import optax

from vernal.core.module import Module

STEPS = 3000
BATCH_SIZE = 64

_PEAK_RATE = 1e-2
_WEIGHT_DECAY = 0.1
_WARM_UP_SHARE = 0.05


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
        adamw = optax.adamw(self._rate, weight_decay=_WEIGHT_DECAY)
        return optax.chain(optax.clip_by_global_norm(1.0), adamw)

    def init(self, params: Any) -> Any:
        return self._build().init(params)

    def update(self, updates: Any, state: Any, params: Any = None) -> Any:
        return self._build().update(updates, state, params)
