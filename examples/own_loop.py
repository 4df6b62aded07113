"""Train a model with BatchNorm and Dropout in a plain Optax loop, without `fit`."""

import equinox as eqx
import jax
import jax.numpy as jnp
import optax

import vernal as vn
from vernal import distributions as dist
from vernal import metrics, nn

NOISE = 0.3


class Net(vn.Module):
    linear: eqx.nn.Linear
    norm: nn.BatchNorm
    dropout: eqx.nn.Dropout
    head: nn.Head

    def __init__(self, features, *, key):
        linear_key, head_key = jax.random.split(key)
        self.linear = eqx.nn.Linear(features, 64, key=linear_key)
        self.norm = nn.BatchNorm(64)
        self.dropout = eqx.nn.Dropout(0.05)
        self.head = nn.Head(dist.Normal, 64, key=head_key)

    def __call__(self, x, *, key=None):
        hidden, norm = self.norm(self.linear(x))
        hidden = self.dropout(jax.nn.gelu(hidden), key=key)
        return self.head(hidden), self.replace(norm=norm)  # It holds state, so it returns itself.


def draw(key, rows):
    x_key, noise_key = jax.random.split(key)
    x = 5 + jax.random.normal(x_key, (rows, 2))
    return x, jnp.sin(x[:, 0]) + x[:, 1] - 5 + NOISE * jax.random.normal(noise_key, (rows,))


def main(steps=2000):
    init_key, test_key, key = jax.random.split(jax.random.key(0), 3)
    # The optimiser gets the weights. BatchNorm's statistics are state, and the rest is static.
    params, state, static = vn.partition(Net(2, key=init_key))
    optimizer = optax.adamw(optax.cosine_decay_schedule(0.02, steps))
    opt_state = optimizer.init(params)

    def loss(params, state, x, y, key):
        prediction, model = vn.apply(vn.combine(params, state, static), x, key)
        return -prediction.log_prob(y).mean(), vn.partition(model)[1]

    @jax.jit
    def step(params, state, opt_state, key):
        key, batch_key, dropout_key = jax.random.split(key, 3)
        grads, state = jax.grad(loss, has_aux=True)(
            params, state, *draw(batch_key, 128), dropout_key
        )
        updates, opt_state = optimizer.update(grads, opt_state, params)
        return optax.apply_updates(params, updates), state, opt_state, key

    for _ in range(steps):
        params, state, opt_state, key = step(params, state, opt_state, key)

    model = vn.combine(params, state, static)
    x, y = draw(test_key, 1000)
    rmse = metrics.rmse(vn.predict(model, x), y)  # With running statistics, and no dropout.
    print(f"Test RMSE {rmse:.3f}, of which {NOISE} is noise.")
    return model, rmse


if __name__ == "__main__":
    main()
