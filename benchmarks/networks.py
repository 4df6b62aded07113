"""Time a flow of a user's coupling layers against the same flow written in plain Equinox.

Usage: python benchmarks/networks.py
"""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import timing

from vernal import bijectors, constraints
from vernal import distributions as dist

SIZE, LAYERS, WIDTH, ROWS, ROUNDS = 8, 4, 64, 10_000, 5
HALF = SIZE // 2


def undo(net, y):
    shift, log_scale = jnp.split(net(y[HALF:]), 2)
    return jnp.append(y[HALF:], (y[:HALF] - shift) * jnp.exp(-log_scale)), -log_scale.sum()


class Coupling(bijectors.Bijector):
    net: eqx.nn.MLP
    domain = codomain = constraints.real_vector

    def _forward_and_log_det(self, x):
        shift, log_scale = jnp.split(self.net(x[:HALF]), 2)
        return jnp.append(shift + jnp.exp(log_scale) * x[HALF:], x[:HALF]), log_scale.sum()

    def _inverse_and_log_det(self, y):
        return undo(self.net, y)


def in_vernal(nets, ys):
    base = dist.Normal(jnp.zeros(SIZE), 1.0)
    return dist.Transformed(base, bijectors.Chain([Coupling(net) for net in nets])).log_prob(ys)


def in_equinox(nets, ys):
    def log_prob(y):
        total = 0.0
        for net in nets:
            y, log_det = undo(net, y)
            total += log_det
        return total + jax.scipy.stats.norm.logpdf(y).sum()

    return jax.vmap(log_prob)(ys)


def first_calls(log_prob, nets, ys):
    """Under jit with nothing cached, and then for another number of rows."""
    jax.clear_caches()
    jitted = eqx.filter_jit(log_prob)
    return timing.elapsed(jitted, nets, ys), timing.elapsed(jitted, nets, ys[1:])


def main():
    keys = jax.random.split(jax.random.key(0), LAYERS)
    nets = [eqx.nn.MLP(HALF, SIZE, WIDTH, 2, key=key) for key in keys]
    ys = np.random.default_rng(0).normal(size=(ROWS, SIZE)).astype(np.float32)
    ways = {"Vernal": in_vernal, "Equinox": in_equinox}
    np.testing.assert_allclose(in_vernal(nets, ys), in_equinox(nets, ys), rtol=1e-5)

    def in_turn(wrap, rows):
        calls = {
            name: functools.partial(timing.elapsed, wrap(f), nets, rows) for name, f in ways.items()
        }
        return timing.seconds(calls)

    def gradient(log_prob):
        return eqx.filter_jit(eqx.filter_grad(lambda nets, ys: log_prob(nets, ys).mean()))

    cold = np.array([[first_calls(f, nets, ys) for f in ways.values()] for _ in range(ROUNDS)])
    table = {
        "`log_prob`": in_turn(eqx.filter_jit, ys),
        "Its gradient": in_turn(gradient, ys),
        "Eager, 100 rows": in_turn(lambda log_prob: log_prob, ys[:100]),
        "First call": dict(zip(ways, cold[..., 0].T, strict=True)),
        "New row count": dict(zip(ways, cold[..., 1].T, strict=True)),
    }
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}")
    timing.print_header("Call", "Vernal, ms", "Equinox, ms", "Equinox / Vernal")
    for name, times in table.items():
        ratio = timing.against_fastest(times, "Vernal", ["Equinox"])[1]
        timing.print_row(
            name, *(f"{1e3 * np.median(t):.1f}" for t in times.values()), f"{ratio:.2f}"
        )


if __name__ == "__main__":
    main()
