"""Measure what scanning saves: compile time against depth, and memory by rematerialising.

Usage: python benchmarks/transforms.py
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from timing import elapsed, print_header, print_row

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


def compile_time():
    print_header("Layers", "`Stacked`, s", "`Sequential`, s", "`Sequential` / `Stacked`")
    stacks = [nn.Stacked(block, depth, key=KEY) for depth in (4, 16, 64)]
    pairs = [(stack, nn.Sequential(stack)) for stack in stacks]
    rounds = [
        [[elapsed(compile_gradient, model) for model in pair] for pair in pairs]
        for _ in range(ROUNDS)
    ]
    for stack, (scanned, unrolled) in zip(stacks, np.median(rounds, axis=0), strict=True):
        print_row(len(stack), *(f"{cell:.2f}" for cell in (scanned, unrolled, unrolled / scanned)))


def memory():
    def mebibytes(remat=False):
        compiled = compile_gradient(nn.Stacked(block, 64, key=KEY, remat=remat))
        return compiled.memory_analysis().temp_size_in_bytes / 2**20

    sizes = {"Plain": mebibytes(), "`remat=True`": mebibytes(remat=True)}
    with vn.override_context(vn.overrides.rematerialize()):
        sizes["`overrides.rematerialize()`"] = mebibytes()
    print_header("64 layers", "Temporary memory, MiB")
    for name, size in sizes.items():
        print_row(name, f"{size:.1f}")


if __name__ == "__main__":
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}")
    compile_time()
    memory()
