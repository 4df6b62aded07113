"""The job of `train_peers.py` in NumPyro: maximum likelihood by SVI with an empty guide."""

import equinox as eqx
import jax
import numpy as np
import numpyro
from numpyro.infer import SVI, Trace_ELBO
from train_peers import BATCH, FEATURES, OPTIMIZER


def with_numpyro(x, y, members, width):
    """Returns `train(steps)`. Its steps are scanned under one jit, which `SVI.run` would redo."""
    keys = jax.random.split(jax.random.key(0), members)
    networks = eqx.filter_vmap(lambda key: eqx.nn.MLP(FEATURES, 2, width, 2, key=key))(keys)
    params, static = eqx.partition(networks, eqx.is_array)
    initial, structure = jax.tree.flatten(params)  # NumPyro would call a module for a first value.

    def model(x, y):
        networks = eqx.combine(structure.unflatten(numpyro.param("networks", initial)), static)
        outputs = eqx.filter_vmap(lambda network, x: jax.vmap(network)(x))(networks, x)
        normal = numpyro.distributions.Normal(outputs[..., 0], jax.nn.softplus(outputs[..., 1]))
        numpyro.sample("y", normal.to_event(2), obs=y)

    def batches(steps):
        return np.random.default_rng(0).integers(len(x), size=(steps, members, BATCH), dtype="i4")

    svi = SVI(model, lambda x, y: None, OPTIMIZER, Trace_ELBO())
    first = batches(1)[0]
    start = svi.init(jax.random.key(0), x[first], y[first])

    @jax.jit
    def run(state, x, y, batches):
        return jax.lax.scan(lambda state, rows: svi.update(state, x[rows], y[rows]), state, batches)

    return lambda steps: run(start, x, y, batches(steps))
