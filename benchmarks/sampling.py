"""Time the samplers against jax.random, NumPyro, TFP and NumPy, with per-element parameters.

Usage: python benchmarks/sampling.py [FAMILY ...]
"""

import sys
import time
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from sampling_cases import CASES
from timing import against_fastest, compiled, print_header, print_row, seconds

DRAWS, WIDTH, STEPS, ROUNDS = 200_000, 256, 200, 21
PEERS = ("jax", "numpyro", "tfp")
KEY = jax.random.key(0)
# At 2e5 draws, NumPyro's multinomial would hold 2e5 x 1,000 x 8 floats.
TOO_LARGE = {("Multinomial", "numpyro", DRAWS)}


def scanned(sampler):
    def sample(key, *parameters):
        def step(_, inputs):
            return None, sampler(*inputs)

        return jax.lax.scan(step, None, (jax.random.split(key, STEPS), *parameters))[1]

    return sample


def contenders(calls):
    """Drop the peers that take over twice as long as another in a first run, to save time."""

    def once(call):
        began = time.perf_counter()
        call()
        return time.perf_counter() - began

    first = {name: once(call) for name, call in calls.items() if name in PEERS}
    return {n: call for n, call in calls.items() if first.get(n, 0) <= 2 * min(first.values())}


def row(name, batch):
    case, is_scanned = CASES[name], len(batch) > 1
    on_host = [draw(batch) for draw in case.parameters]
    built = {
        library: compiled(
            scanned(sampler) if is_scanned else sampler, KEY, *jax.device_put(on_host)
        )
        for library, sampler in case.samplers.items()
        if (name, library, batch[-1]) not in TOO_LARGE
    }
    calls = contenders({library: call for library, (call, _) in built.items()})
    if case.numpy:
        steps = list(zip(*on_host, strict=True)) if is_scanned else [on_host]
        calls["numpy"] = lambda: [case.numpy(*step) for step in steps]
    times = seconds(calls, rounds=ROUNDS)
    fastest, ratio = against_fastest(times, "vernal", PEERS)
    ns = {library: f"{1e9 * np.median(t) / np.prod(batch):.0f}" for library, t in times.items()}
    compiles = (f"{built[library][1]:.1f}" for library in ("vernal", "tfp"))
    peer = f"{ns[fastest]} ({fastest})"
    print_row(name, ns["vernal"], peer, f"{ratio:.1f}", ns.get("numpy", ""), *compiles)


def scaling(names):
    print_header("2e6 draws against 2e5", "time", "memory")
    for name in names:
        sampler, calls, sizes = CASES[name].samplers["vernal"], {}, []
        for draws in (DRAWS, 10 * DRAWS):
            parameters = [jnp.asarray(draw((draws,))) for draw in CASES[name].parameters]
            program = jax.jit(sampler).lower(KEY, *parameters).compile()
            calls[draws] = lambda f=program, p=parameters: f(KEY, *p).block_until_ready()
            memory = program.memory_analysis()
            sizes.append(memory.temp_size_in_bytes + memory.output_size_in_bytes)
        few, many = seconds(calls, rounds=ROUNDS).values()
        print_row(name, f"{np.median(many / few):.1f}", f"{sizes[1] / sizes[0]:.1f}")


if __name__ == "__main__":
    numpyro.enable_validation(False)
    warnings.filterwarnings("ignore", "Explicitly requested dtype float64")  # By TFP.
    chosen = sys.argv[1:] or list(CASES)
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}. Nanoseconds a draw.")
    for title, batch in (("2e5 draws", (DRAWS,)), ("200 steps of 256", (STEPS, WIDTH))):
        print_header(title, "Vernal", "fastest peer", "ratio", "NumPy", "compile, s", "TFP's")
        for family in chosen:
            row(family, batch)
    scaling(chosen)
