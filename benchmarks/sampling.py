"""Time the samplers against jax.random, NumPyro, TFP and NumPy, with per-element parameters.

Usage: python benchmarks/sampling.py [large] [scanned] [scaling] [FAMILY ...]

Names of tables or of families choose those alone.
"""

import functools
import sys
import warnings
from pathlib import Path

import jax
import numpy as np
import numpyro
from libraries import MODULES, NAMES
from timing import against_fastest, compiled, elapsed, print_header, print_row, seconds

sys.path.append(str(Path(__file__).parents[1]))  # The specs live with the tests.

from tests.families.catalog import SPECS

DRAWS, WIDTH, STEPS, ROUNDS = 200_000, 256, 200, 21
PEERS = ("jax", "numpyro", "tfp")
KEY = jax.random.key(0)
CASES = {
    name + " with gradient" * with_gradient: (spec, with_gradient)
    for name, spec in SPECS.items()
    if spec.sampler_timing
    for with_gradient in ([False, True] if spec.sampler_timing.with_gradient else [False])
}


def sampler_in(library, spec, with_gradient):
    """A function of a key and the arrays of parameters."""
    timing = spec.sampler_timing
    module = None if library == "jax" else MODULES[library]  # Imported before any clock starts.

    def sample(key, *arrays):
        if library == "jax":
            return timing.jax(key, *arrays)
        fixed = timing.fixed.get("all", {}) | timing.fixed.get(library, {})
        params = dict(zip(timing.params, arrays, strict=True))
        d = spec.builder(library, module)(**params, **fixed)
        return d.sample(seed=key) if library == "tfp" else d.sample(key)

    def gradient(key, *arrays):
        return jax.grad(lambda arrays: sample(key, *arrays).sum())(arrays)

    return gradient if with_gradient else sample


def parameters_of(spec, batch):
    rng = np.random.default_rng(spec.seed)
    arrays = [draw(rng, batch) for draw in spec.sampler_timing.params.values()]
    # One that all draws share, as the Wishart's scale, still needs a scan's axis of steps.
    return [
        array if array.shape[0] == batch[0] else np.broadcast_to(array, batch[:-1] + array.shape)
        for array in arrays
    ]


def scanned(sampler):
    def sample(key, *parameters):
        def step(_, inputs):
            return None, sampler(*inputs)

        return jax.lax.scan(step, None, (jax.random.split(key, STEPS), *parameters))[1]

    return sample


def contenders(calls):
    """Drop the peers that take over twice as long as another in a first run, to save time."""
    first = {name: elapsed(call) for name, call in calls.items() if name in PEERS}
    return {
        n: call
        for n, call in calls.items()
        if first.get(n, 0) <= 2 * min(first.values(), default=0)
    }


def programs(name, batch, libraries):
    """For each library, its call and its compile time. A batch of two axes is scanned."""
    (spec, with_gradient), is_scanned = CASES[name], len(batch) > 1
    parameters = jax.device_put(parameters_of(spec, batch))
    samplers = {
        library: sampler_in(library, spec, with_gradient)
        for library in libraries
        if is_scanned or library not in spec.sampler_timing.small_only_in
    }
    return {
        library: compiled(scanned(sampler) if is_scanned else sampler, KEY, *parameters)
        for library, sampler in samplers.items()
    }


def row(name, batch):
    (spec, with_gradient), is_scanned = CASES[name], len(batch) > 1
    timing, on_host = spec.sampler_timing, parameters_of(spec, batch)
    built = programs(name, batch, ("vernal", *timing.peers))
    calls = contenders({library: call for library, (call, _) in built.items()})
    if timing.numpy and not with_gradient:
        rng = np.random.default_rng(0)
        steps = list(zip(*on_host, strict=True)) if is_scanned else [on_host]
        calls["numpy"] = lambda: [timing.numpy(rng, *step) for step in steps]
    times = seconds(calls, rounds=ROUNDS)
    fastest, ratio = against_fastest(times, "vernal", timing.peers or ["numpy"])
    ns = {library: f"{1e9 * np.median(t) / np.prod(batch):.0f}" for library, t in times.items()}
    compiles = (
        f"{built[library][1]:.1f}" if library in built else "" for library in ("vernal", "tfp")
    )
    print_row(name, ns["vernal"], NAMES[fastest], f"{ratio:.1f}", ns.get("numpy", ""), *compiles)


def against_peers(title, batch, names):
    print_header(title, "Vernal, ns", "Fastest peer", "Ratio", "NumPy, ns", "Compile, s", "TFP's")
    for name in names:
        row(name, batch)


def scaling(names):
    print_header("2e6 draws against 2e5", "Time", "Memory")
    for name in names:
        spec, with_gradient = CASES[name]
        sampler, calls, sizes = sampler_in("vernal", spec, with_gradient), {}, []
        for draws in (DRAWS, 10 * DRAWS):
            parameters = jax.device_put(parameters_of(spec, (draws,)))
            program = jax.jit(sampler).lower(KEY, *parameters).compile()
            calls[draws] = functools.partial(elapsed, program, KEY, *parameters)
            memory = program.memory_analysis()
            sizes.append(memory.temp_size_in_bytes + memory.output_size_in_bytes)
        few, many = seconds(calls, rounds=ROUNDS).values()
        print_row(name, f"{np.median(many / few):.1f}", f"{sizes[1] / sizes[0]:.1f}")


TABLES = {
    "large": functools.partial(against_peers, "2e5 draws", (DRAWS,)),
    "scanned": functools.partial(against_peers, "200 steps of 256", (STEPS, WIDTH)),
    "scaling": scaling,
}

if __name__ == "__main__":
    numpyro.enable_validation(False)
    warnings.filterwarnings("ignore", "Explicitly requested dtype")  # By TFP.
    given = sys.argv[1:]
    if unknown := [name for name in given if name not in TABLES | CASES]:
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(TABLES | CASES)}.")
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}. Nanoseconds a draw.")
    for table in [name for name in given if name in TABLES] or TABLES:
        TABLES[table]([name for name in given if name in CASES] or list(CASES))
