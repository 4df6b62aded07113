"""One training job written three ways: with Vernal, as an Equinox loop and as a bare scan.

Each function sets up an ensemble of 8-width-width-2 networks with a normal likelihood, and
returns `train(steps)` and `predict(trained)`. Run as a script, it does one job from a cold start.
"""

import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

FEATURES, BATCH = 8, 32
OPTIMIZER = optax.adam(1e-3)


def make_data(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, FEATURES)).astype(np.float32)
    return x, np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + rng.normal(0, 0.3, rows).astype(np.float32)


def with_vernal(x, y, members, width, validation=None):
    import vernal as vn  # Here, so that only this job pays for the import.

    def make_member(key):
        k1, k2, k3 = jax.random.split(key, 3)
        first, second = eqx.nn.Linear(FEATURES, width, key=k1), eqx.nn.Linear(width, width, key=k2)
        head = vn.nn.Head(vn.distributions.Normal, width, key=k3)
        return vn.nn.Sequential([first, jax.nn.relu, second, jax.nn.relu, head])

    key = jax.random.key(0)
    ensemble = vn.Ensemble(make_member, members, key=key)
    options = {"optimizer": OPTIMIZER, "batch_size": BATCH, "validation": validation}

    def train(steps):
        return vn.fit(ensemble, (x, y), key=key, steps=steps, progress=False, **options).model

    return train, lambda model: vn.predict(model, x).mean()


def _mlps(members, width):
    keys = jax.random.split(jax.random.key(0), members)
    return eqx.filter_vmap(lambda key: eqx.nn.MLP(FEATURES, 2, width, 2, key=key))(keys)


def _update(model, opt_state, x, y):
    def nll(model):
        loc, raw = jax.vmap(model)(x).T
        scale = jax.nn.softplus(raw)
        return jnp.mean(((y - loc) / scale) ** 2 / 2 + jnp.log(scale))

    loss, grads = eqx.filter_value_and_grad(nll)(model)
    updates, opt_state = OPTIMIZER.update(grads, opt_state)
    return eqx.apply_updates(model, updates), opt_state, loss


@eqx.filter_jit
def _mean_prediction(models, x):
    return eqx.filter_vmap(lambda model: jax.vmap(model)(x)[:, 0])(models).mean(0)


def with_equinox_loop(x, y, members, width):
    initial = _mlps(members, width)
    initial_opt_state = jax.vmap(OPTIMIZER.init)(eqx.filter(initial, eqx.is_array))
    step = eqx.filter_jit(eqx.filter_vmap(_update))

    def train(steps):
        models, opt_state, rng = initial, initial_opt_state, np.random.default_rng(0)
        for _ in range(steps):
            rows = rng.integers(len(x), size=(members, BATCH))
            models, opt_state, _ = step(models, opt_state, x[rows], y[rows])
        return models

    return train, lambda models: _mean_prediction(models, x)


def with_scan(x, y, members, width):
    """The least that a step can do: no guard against NaN, and not even a key to split."""
    initial, static = eqx.partition(_mlps(members, width), eqx.is_array)

    @jax.jit
    def run(params, x, y, batches):
        def member_step(params, opt_state, rows):
            model, opt_state, loss = _update(
                eqx.combine(params, static), opt_state, x[rows], y[rows]
            )
            return (eqx.filter(model, eqx.is_array), opt_state), loss

        start = (params, jax.vmap(OPTIMIZER.init)(params))
        return jax.lax.scan(lambda c, rows: jax.vmap(member_step)(*c, rows), start, batches)

    def train(steps):
        batches = np.random.default_rng(0).integers(
            len(x), size=(steps, members, BATCH), dtype="i4"
        )
        (params, _), losses = run(initial, x, y, batches)
        jax.block_until_ready(losses)
        return eqx.combine(params, static)

    return train, lambda models: _mean_prediction(models, x)


# In the order of a round: `fit` runs right between its two peers, since machines drift.
JOBS = {
    "bare scan": with_scan,
    "fit": with_vernal,
    "Equinox loop": with_equinox_loop,
    "fit, validating": lambda *args: with_vernal(*args, validation=0.1),
}

if __name__ == "__main__":
    train, predict = JOBS[sys.argv[1]](*make_data(2000), 5, 64)
    assert np.isfinite(predict(train(3000))).all()
