"""Time `log_prob` and its gradient in the parameters against NumPyro, Distrax and TFP.

Usage: python benchmarks/log_prob.py [FAMILY ...]
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from log_prob_cases import CASES, HIDDEN_MARKOV, STEPS
from timing import against_fastest, compiled, print_header, print_row, seconds

POINTS = 200_000
PEERS = ("numpyro", "distrax", "tfp")
MODES = ("shared, value", "shared, gradient", "own, value", "own, gradient")


def inputs(case, batch, sample_shape):
    parameters = [jnp.asarray(draw(batch)) for draw in case.parameters]
    x = jax.jit(lambda p: case.vernal(*p).sample(jax.random.key(0), sample_shape))(parameters)
    return parameters, x


def program(make, with_gradient):
    def value(parameters, x):
        return make(*parameters).log_prob(x)

    def gradient(parameters, x):
        counts = [p for p in parameters if p.dtype != jnp.float32]

        def total(floats):
            left = iter(floats), iter(counts)
            return value([next(left[p.dtype != jnp.float32]) for p in parameters], x).sum()

        return jax.value_and_grad(total)([p for p in parameters if p.dtype == jnp.float32])

    return gradient if with_gradient else value


def measure(case, arguments, with_gradient):
    """Vernal's seconds, the fastest peer's over that, and the compile times of the two."""
    makers = {name: getattr(case, name) for name in ("vernal", *PEERS) if getattr(case, name)}
    built = {name: compiled(program(m, with_gradient), *arguments) for name, m in makers.items()}
    calls = {name: call for name, (call, _) in built.items()}
    results = {name: np.mean(jax.tree.leaves(call())[0]) for name, call in calls.items()}
    np.testing.assert_allclose(list(results.values()), results["vernal"], rtol=2e-3, atol=1e-4)
    times = seconds(calls)
    fastest, ratio = against_fastest(times, "vernal", PEERS)
    return np.median(times["vernal"]), ratio, built["vernal"][1], built[fastest][1]


def families(names):
    print_header("family", *MODES, "compile, s", "peer's")
    ratios = []
    for name in names:
        settings = inputs(CASES[name], (), POINTS), inputs(CASES[name], (POINTS,), ())
        row = np.array([measure(CASES[name], a, g) for a in settings for g in (False, True)])
        cells = (f"{1e9 * time / POINTS:.1f} ({ratio:.2f})" for time, ratio in row[:, :2])
        print_row(name, *cells, *row[:, 2:].mean(0).round(2))
        ratios.append(row[:, 1])
    print_row("geometric mean", *np.exp(np.log(ratios).mean(0)).round(2), "", "")


def hidden_markov():
    print_header("sequences", "computed", "ms", "TFP / Vernal", "compile, s", "TFP's")
    for sequences in (1, POINTS // STEPS):
        arguments = inputs(HIDDEN_MARKOV, (), sequences)
        for with_gradient in (False, True):
            time, *rest = measure(HIDDEN_MARKOV, arguments, with_gradient)
            what = "gradient" if with_gradient else "value"
            print_row(sequences, what, *np.round([1e3 * time, *rest], 2))


if __name__ == "__main__":
    numpyro.enable_validation(False)
    chosen = sys.argv[1:] or [*CASES, "HiddenMarkov"]
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}")
    print("Nanoseconds a point, and the faster peer's time over Vernal's.")
    if scalars := [name for name in chosen if name != "HiddenMarkov"]:
        families(scalars)
    if "HiddenMarkov" in chosen:
        hidden_markov()
