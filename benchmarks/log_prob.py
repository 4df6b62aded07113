"""Time `log_prob` and its gradient in the parameters against NumPyro, Distrax and TFP.

Usage: python benchmarks/log_prob.py [FAMILY ...]
"""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from libraries import MODULES
from timing import against_fastest, compiled, print_header, print_row, seconds

sys.path.append(str(Path(__file__).parents[1]))  # The specs live with the tests.

from tests.families.catalog import SPECS

POINTS = 200_000
MODES = ("shared, value", "shared, gradient", "own, value", "own, gradient")
CASES = {
    ", ".join(filter(None, [name, timing.label])): (spec, timing)
    for name, spec in SPECS.items()
    for timing in spec.log_prob_timings
}


def makers(case):
    spec, timing = case
    libraries = ("vernal", *timing.peers)
    return {name: spec.builder(name, MODULES[name], timing.spelling) for name in libraries}


def inputs(case, batch, sample_shape):
    spec, timing = case
    rng, make = np.random.default_rng(spec.seed), makers(case)["vernal"]
    parameters = {name: jnp.asarray(draw(rng, batch)) for name, draw in timing.params.items()}
    x = jax.jit(lambda p: make(**p).sample(jax.random.key(0), sample_shape))(parameters)
    return parameters, x


def program(make, with_gradient):
    def value(parameters, x):
        return make(**parameters).log_prob(x)

    def gradient(parameters, x):
        floats = {name: p for name, p in parameters.items() if p.dtype == jnp.float32}
        return jax.value_and_grad(lambda floats: value(parameters | floats, x).sum())(floats)

    return gradient if with_gradient else value


def measure(case, arguments, with_gradient):
    """Vernal's seconds, the fastest peer's over that, and the compile times of the two."""
    programs = {name: program(make, with_gradient) for name, make in makers(case).items()}
    built = {name: compiled(function, *arguments) for name, function in programs.items()}
    calls = {name: call for name, (call, _) in built.items()}
    results = {name: np.mean(jax.tree.leaves(call())[0]) for name, call in calls.items()}
    np.testing.assert_allclose(list(results.values()), results["vernal"], rtol=2e-3, atol=1e-4)
    times = seconds(calls)
    fastest, ratio = against_fastest(times, "vernal", calls.keys() - {"vernal"})
    return np.median(times["vernal"]), ratio, built["vernal"][1], built[fastest][1]


def families(names):
    print_header("Family", *map(str.capitalize, MODES), "Compile, s", "Peer's")
    rows = []
    for name in names:
        settings = inputs(CASES[name], (), POINTS), inputs(CASES[name], (POINTS,), ())
        found = np.array([measure(CASES[name], a, g) for a in settings for g in (False, True)])
        rows.append([*found[:, 1], *found[:, 2:].mean(0)])
        print_row(name, *(f"{figure:.2f}" for figure in rows[-1]))
    print_row("Geometric mean", *(f"{figure:.2f}" for figure in np.exp(np.log(rows).mean(0))))


def of_sequences(name):
    case = _, timing = CASES[name]
    print_header(f"Sequences of a {name}", "Computed", "ms", "Ratio", "Compile, s", "Peer's")
    for sequences in (1, POINTS // timing.steps):
        arguments = inputs(case, (), sequences)
        for with_gradient in (False, True):
            time, *rest = measure(case, arguments, with_gradient)
            what = "Gradient" if with_gradient else "Value"
            print_row(sequences, what, *(f"{figure:.2f}" for figure in (1e3 * time, *rest)))


if __name__ == "__main__":
    numpyro.enable_validation(False)
    chosen = sys.argv[1:] or list(CASES)
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}")
    print("A ratio is the fastest peer's time over Vernal's.")
    sequential = [name for name in chosen if CASES[name][1].steps]
    if others := [name for name in chosen if name not in sequential]:
        families(others)
    for name in sequential:
        of_sequences(name)
