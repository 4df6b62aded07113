"""The estimators' optimiser: AdamW that sets a network's noise by its validation loss.

A network whose held-out loss is above its training loss has begun to overfit, and is overconfident.
So the noise rises until the two nearly agree, and it fades away on data that have none themselves.
Weight decay follows the noise.
"""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import optax

from vernal.core.module import Module
from vernal.train.defaults import warmed_cosine
from vernal.train.optimizers import on_validation

_PEAK_RATE = 1e-2
_GATE_SPEED = 5  # Gates move this much faster than weights, and so can select columns early.
_GATE_PENALTY = 5  # In nats of the whole table, for each unit of a gate's size.
_DECAY_PER_NOISE = 1.5
_LEAST_NOISE, _MOST_NOISE = 1e-6, 0.5
_GAIN = 60  # A gap of one nat that lasted the whole run would move the log of the noise this far.
_WIDEST_GAP = 0.3
_MEMORY = 0.96  # The training loss is averaged over about the 25 steps between two checks.


def _reporting_its_value() -> optax.GradientTransformationExtraArgs:
    def update(updates: Any, state: Any, params: Any = None, **extra: Any) -> Any:
        return extra["value"], state

    return optax.GradientTransformationExtraArgs(optax.init_empty_state, update)


_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.98))
_LATEST_VALIDATION_LOSS = on_validation(_reporting_its_value())


class State(NamedTuple):
    count: Any
    adam: Any
    listener: Any
    training_loss: Any


class SelfRegularizing(Module):
    """For a ready-made network with an encoder and noise. Its fields are arrays, so that any run
    shares one compilation. `gap` is how far, in nats, the held-out loss may be above the other."""

    steps: Any
    rows: Any
    gap: Any

    def init(self, params: Any) -> State:
        count, loss = jnp.zeros((), jnp.int32), jnp.zeros((), float)
        return State(count, _ADAM.init(params), _LATEST_VALIDATION_LOSS.init(loss), loss)

    def update(
        self, grads: Any, state: State, params: Any, *, value: Any = None, **_: Any
    ) -> tuple[Any, State]:
        gates, log_noise = params.encoder.gates, params._noise.log_variance
        penalty = _GATE_PENALTY / self.rows
        pulled = jax.tree.map(lambda g, x: g + penalty * jnp.sign(x), grads.encoder.gates, gates)
        moves, adam = _ADAM.update(eqx.tree_at(_gates, grads, pulled), state.adam)
        faster = jax.tree.map(lambda move: _GATE_SPEED * move, _gates(moves))
        rate = warmed_cosine(_PEAK_RATE, state.count, self.steps)
        decay = _DECAY_PER_NOISE * jnp.exp(log_noise)

        def step(move: Any, weight: Any) -> Any:
            return -rate * (move + decay * weight if weight.ndim > 1 else move)

        updates = jax.tree.map(step, eqx.tree_at(_gates, moves, faster), params)
        memory = jnp.minimum(_MEMORY, state.count / (state.count + 1))
        trained = memory * state.training_loss + (1 - memory) * value
        held_out, listener = _LATEST_VALIDATION_LOSS.update(jnp.nan * value, state.listener)
        excess = jnp.clip(jnp.nan_to_num(held_out - trained - self.gap), -_WIDEST_GAP, _WIDEST_GAP)
        limits = math.log(_LEAST_NOISE), math.log(_MOST_NOISE)
        change = jnp.clip(log_noise + _GAIN / self.steps * excess, *limits) - log_noise
        updates = eqx.tree_at(lambda tree: tree._noise.log_variance, updates, change)
        return updates, State(state.count + 1, adam, listener, trained)


def rewound(train_state: Any) -> Any:
    """Ready to warm up and decay once more."""
    own = train_state.opt_state
    return train_state.replace(opt_state=own._replace(count=jnp.zeros_like(own.count)))


def _gates(network: Any) -> Any:
    return network.encoder.gates
