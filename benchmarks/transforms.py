"""Measure what scanning saves: compile time against depth, and memory by rematerialising.

Usage: python benchmarks/transforms.py
"""

import time

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

import vernal as vn
from vernal import nn

WIDTH, BATCH, ROUNDS = 128, 256, 3
KEY, XS = jax.random.key(0), jnp.ones((BATCH, WIDTH))


def block(key):
    k1, k2 = jax.random.split(key)
    up, down = eqx.nn.Linear(WIDTH, 4 * WIDTH, key=k1), eqx.nn.Linear(4 * WIDTH, WIDTH, key=k2)
    return nn.Sequential([nn.BatchNorm(WIDTH), up, jax.nn.gelu, down])


def compile_gradient(model):
    """Trace, lower and compile the gradient of a loss, with nothing cached."""
    params, state, static = vn.partition(model)

    def loss(params, state, xs):
        ys, model = vn.apply(vn.combine(params, state, static), xs)
        return jnp.mean(ys**2), vn.partition(model)[1]

    jax.clear_caches()
    return jax.jit(jax.grad(loss, has_aux=True)).lower(params, state, XS).compile()


def seconds_to_compile(model):
    began = time.perf_counter()
    compile_gradient(model)
    return time.perf_counter() - began


def compile_time():
    stacks = [nn.Stacked(block, depth, key=KEY) for depth in (4, 16, 64)]
    pairs = [(stack, nn.Sequential(stack)) for stack in stacks]
    times = np.median(
        [[list(map(seconds_to_compile, pair)) for pair in pairs] for _ in range(ROUNDS)], axis=0
    )
    print("\n| layers | Stacked, s | against 4 layers | Sequential, s | Sequential / Stacked |")
    print("|---" * 5 + "|")
    for stack, (scanned, unrolled) in zip(stacks, times, strict=True):
        cells = [scanned, scanned / times[0, 0], unrolled, unrolled / scanned]
        print(f"| {len(stack)} | {' | '.join(f'{cell:.2f}' for cell in cells)} |")


def memory():
    def mebibytes(remat=False):
        compiled = compile_gradient(nn.Stacked(block, 64, key=KEY, remat=remat))
        return compiled.memory_analysis().temp_size_in_bytes / 2**20

    sizes = {"plain": mebibytes(), "`remat=True`": mebibytes(remat=True)}
    with vn.override_context(vn.overrides.rematerialize()):
        sizes["`overrides.rematerialize()`"] = mebibytes()
    print("\n| 64 layers | temporary MiB | against plain |\n|---|---|---|")
    for name, size in sizes.items():
        print(f"| {name} | {size:.1f} | {size / sizes['plain']:.2f} |")


if __name__ == "__main__":
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}")
    compile_time()
    memory()
