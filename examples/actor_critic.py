"""A soft actor-critic with an ensemble of critics and a target network, in a plain Optax loop.

The task is to steer a point to the origin. Its best policy is known, so the result can be checked.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

import vernal as vn
from vernal import distributions as dist
from vernal import nn

DISCOUNT, TEMPERATURE, TARGET_RATE = 0.9, 0.05, 0.05
STEP_SIZE, ACTION_COST = 0.5, 0.5


def environment(position, action):
    """The next position, and the reward."""
    return position + STEP_SIZE * action, -(position**2 + ACTION_COST * action**2)


def best_gain():
    """The best mean action is -gain * position, by the Riccati equation."""
    cost = gain = 0.0
    for _ in range(200):
        gain = DISCOUNT * cost * STEP_SIZE / (ACTION_COST + DISCOUNT * cost * STEP_SIZE**2)
        cost = 1 + ACTION_COST * gain**2 + DISCOUNT * cost * (1 - STEP_SIZE * gain) ** 2
    return gain


class Critic(vn.Module):
    mlp: eqx.nn.MLP

    def __call__(self, pair):
        return self.mlp(jnp.stack(pair))


class Agent(vn.Module):
    actor: nn.Sequential
    critics: vn.Ensemble
    targets: vn.Ensemble = vn.frozen_field()

    def __init__(self, *, key):
        def make_critic(key):
            return Critic(eqx.nn.MLP(2, "scalar", 32, 2, jax.nn.gelu, key=key))

        body_key, head_key, critics_key = jax.random.split(key, 3)
        body = eqx.nn.Linear("scalar", 16, key=body_key)
        self.actor = nn.Sequential([body, jnp.tanh, nn.Head(dist.Normal, 16, key=head_key)])
        self.critics = self.targets = vn.Ensemble(make_critic, 2, key=critics_key)


def soft_value(actor, critics, positions, key):
    """The most cautious critic's value of the actor's action, plus a bonus for entropy."""
    actions, log_probs = vn.apply(actor, positions)[0].sample_and_log_prob(key)
    values, _ = vn.apply(critics, (positions, actions))  # A column for each critic.
    return values.min(-1) - TEMPERATURE * log_probs


def loss(agent, key):
    start_key, action_key, next_key, actor_key = jax.random.split(key, 4)
    positions = jax.random.uniform(start_key, (128,), minval=-1.5, maxval=1.5)
    # Exploration is wider than the policy, so that the critics also see what it would not do.
    policy, _ = vn.apply(vn.stop_gradient(agent.actor), positions)
    actions = dist.Normal(policy.mean().clip(-2, 2), 0.5).sample(action_key)
    reached, rewards = environment(positions, actions)
    later = soft_value(vn.stop_gradient(agent.actor), agent.targets, reached, next_key)

    def squared_error(critic):
        values, _ = vn.apply(critic, (positions, actions))
        return jnp.mean((values - rewards - DISCOUNT * later) ** 2)

    gain = soft_value(agent.actor, vn.stop_gradient(agent.critics), positions, actor_key)
    return agent.critics.map(squared_error).sum() - gain.mean()


def main(steps=3000):
    init_key, key = jax.random.split(jax.random.key(0))
    params, state, static = vn.partition(Agent(key=init_key))  # The targets are in `state`.
    optimizer = optax.adam(optax.cosine_decay_schedule(0.01, steps))

    def step(carry, key):
        params, state, opt_state = carry
        grads = jax.grad(lambda params: loss(vn.combine(params, state, static), key))(params)
        updates, opt_state = optimizer.update(grads, opt_state, params)
        params = optax.apply_updates(params, updates)
        targets = optax.incremental_update(params.critics, state.targets, TARGET_RATE)
        return (params, state.replace(targets=targets), opt_state), None

    start = params, state, optimizer.init(params)
    (params, state, _), _ = jax.lax.scan(step, start, jax.random.split(key, steps))

    agent, positions = vn.combine(params, state, static), np.linspace(-1, 1, 21)
    gain = -np.polyfit(positions, vn.predict(agent.actor, positions).mean(), 1)[0]
    print(f"The actor's gain is {gain:.3f}, and the best is {best_gain():.3f}.")
    return agent, gain


if __name__ == "__main__":
    main()
