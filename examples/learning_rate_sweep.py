"""Try many learning rates at once, by mapping over whole training runs."""

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import optax

import vernal as vn
from vernal import metrics, nn

RATES = np.geomspace(1e-5, 10, 13)


def main(steps=1000):
    rng = np.random.default_rng(0)
    x = jnp.asarray(rng.uniform(-2, 2, (1000, 1)))
    y = jnp.sin(3 * x[:, 0]) + rng.normal(0, 0.1, 1000)
    batches = rng.integers(800, size=(steps, 32))  # The last 200 rows are for validation.
    init_key, train_key = jax.random.split(jax.random.key(0))
    model = nn.Regressor(x[:800], y[:800], width=32, bins=0, key=init_key)

    def train(rate):
        optimizer = optax.adam(rate)
        step = vn.make_step(vn.objectives.nll, optimizer)
        state = vn.TrainState.create(model, optimizer, train_key)
        state, _ = jax.lax.scan(lambda state, rows: step(state, (x[rows], y[rows])), state, batches)
        return metrics.nll(vn.predict(state.model, x[800:]), y[800:])

    losses = np.asarray(jax.jit(jax.vmap(train))(RATES))
    print(f"The best rate is {RATES[np.nanargmin(losses)]:.2g}: NLL {np.nanmin(losses):.2f}.")
    plot(losses)
    return losses


def plot(losses):
    figure, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
    ax.semilogx(RATES, losses, "o-")
    ax.set(xlabel="learning rate", ylabel="validation NLL", ylim=(-1, 2))
    figure.savefig("learning_rate_sweep.png")
    plt.close(figure)


if __name__ == "__main__":
    main()
