"""Spline flows beside FlowJAX's of the same architecture, in one run.

Usage: python benchmarks/flows.py [calls] [training] [depth] [latency]
"""

import functools
import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import paramax
import timing
from flowjax import bijections, distributions, flows, train

import vernal as vn
from vernal import bijectors
from vernal import distributions as dist

SIZES, KINDS = (2, 8, 32), ("coupling", "autoregressive")
LAYERS, WIDTH, DEPTH, BINS = 8, 64, 2, 8
ROWS, TRAINING_ROWS, EPOCHS, BATCH, RATE = 1000, 10_000, 100, 100, 5e-4  # As in `fit_to_data`.
KEY = jax.random.key(0)


class Flow(vn.Module):
    layers: bijectors.Stack
    size: int = vn.field(static=True)

    def __call__(self):
        return dist.Transformed(dist.Normal(jnp.zeros(self.size), 1.0), self.layers)


def in_vernal(kind, size, layers=LAYERS):
    def make_layer(key):
        key, order_key = jax.random.split(key)
        spline = bijectors.RationalQuadraticSpline(bins=BINS)
        options = {"key": key, "width": WIDTH, "depth": DEPTH}
        if kind == "coupling":
            layer = bijectors.Coupling(np.arange(size) < size // 2, spline, **options)
        else:
            layer = bijectors.MaskedAutoregressive(size, spline, **options)
        order = [1, 0] if size == 2 else jax.random.permutation(order_key, size)
        return bijectors.Chain([layer, bijectors.Permute(order)])

    return Flow(bijectors.Stack(make_layer, layers, key=KEY), size)


def in_flowjax(kind, size, layers=LAYERS):
    make = flows.coupling_flow if kind == "coupling" else flows.masked_autoregressive_flow
    return make(
        KEY,
        base_dist=distributions.StandardNormal((size,)),
        transformer=bijections.RationalQuadraticSpline(knots=BINS - 1, interval=4),
        flow_layers=layers,
        nn_width=WIDTH,
        nn_depth=DEPTH,
    )


MAKERS = {"Vernal": in_vernal, "FlowJAX": in_flowjax}


def distribution(model):
    return model() if isinstance(model, Flow) else paramax.unwrap(model)


def log_prob(model, y):
    return distribution(model).log_prob(y)


def gradient(model, y):
    return eqx.filter_grad(lambda model: log_prob(model, y).mean())(model)


def sample(model, y):
    return distribution(model).sample(jax.random.key(y[0, 0].astype(int)), y.shape[:1])


def banana(rows, size, seed=0):
    """Each odd coordinate follows the square of the one before it."""
    y = np.random.default_rng(seed).normal(size=(rows, size)).astype(np.float32)
    y[:, 1::2] = (y[:, ::2] ** 2 - 1 + 0.5 * y[:, 1::2]) / 1.5
    return y


def calls():
    columns = "`log_prob`", "Its gradient", "`sample`", "Compiling all three, s (FlowJAX)"
    timing.print_header("Layers", "Dimensions", *columns)
    for kind in KINDS:
        ratios = []
        for size in SIZES:
            models, y = {n: make(kind, size) for n, make in MAKERS.items()}, banana(ROWS, size)
            cells, compiling = [], np.zeros(2)
            for function in map(eqx.filter_jit, (log_prob, gradient, sample)):
                ways = {
                    n: functools.partial(timing.elapsed, function, m, y) for n, m in models.items()
                }
                first, times = [way() for way in ways.values()], timing.seconds(ways, rounds=7)
                compiling += np.subtract(first, [np.median(own) for own in times.values()])
                ratios.append(timing.against_fastest(times, "Vernal", ["FlowJAX"])[1])
                cells.append(f"{ratios[-1]:.2f} ({1e3 * np.median(times['Vernal']):.1f} ms)")
            timing.print_row(kind.capitalize(), size, *cells, "{:.1f} ({:.1f})".format(*compiling))
        timing.print_row(
            kind.capitalize(), "Geometric mean", f"{np.exp(np.log(ratios).mean()):.2f}", "", "", ""
        )


def fit_vernal(model, y):
    steps = EPOCHS * (int(0.9 * len(y)) // BATCH)
    options = {"optimizer": optax.adam(RATE), "steps": steps, "batch_size": BATCH}
    return vn.fit(model, y, key=KEY, progress=False, **options).model


def fit_flowjax(model, y):
    options = {"max_epochs": EPOCHS, "max_patience": EPOCHS, "batch_size": BATCH}
    return train.fit_to_data(KEY, model, y, learning_rate=RATE, show_progress=False, **options)[0]


def built_and_fitted(make, fit, size, y):
    return fit(make("coupling", size), y)


def training():
    timing.print_header("Dimensions", "Vernal, s", "FlowJAX, s", "Ratio", "Test NLL", "FlowJAX's")
    for size in SIZES:
        y, times, losses = banana(TRAINING_ROWS, size), [], []
        for make, fit in ((in_vernal, fit_vernal), (in_flowjax, fit_flowjax)):
            jax.clear_caches()
            model, seconds = timing.timed(built_and_fitted, make, fit, size, y)
            times.append(seconds)
            losses.append(-eqx.filter_jit(log_prob)(model, banana(TRAINING_ROWS, size, 1)).mean())
        cells = [f"{seconds:.1f}" for seconds in times] + [f"{times[1] / times[0]:.2f}"]
        timing.print_row(size, *cells, *(f"{loss:.3f}" for loss in losses))


def depth():
    timing.print_header("Layers", "Vernal, s", "FlowJAX, s")
    for layers in (4, 8, 16, 32):
        cells = []
        for make in MAKERS.values():
            arrays, static = eqx.partition(make("coupling", 8, layers), eqx.is_array)
            arguments = functools.partial(_on_arrays, static), arrays, banana(ROWS, 8)
            cells.append(min(timing.compiled(*arguments)[1] for _ in range(2)))
        timing.print_row(layers, *(f"{seconds:.1f}" for seconds in cells))


def _on_arrays(static, arrays, y):
    return gradient(eqx.combine(arrays, static), y)


def latency():
    """Outside jit, as in a notebook."""
    timing.print_header("`log_prob`, ms", "First call", "Warm", "New row count")
    y = banana(ROWS, 8)
    for name, make in MAKERS.items():
        jax.clear_caches()
        call = functools.partial(timing.elapsed, distribution(make("coupling", 8)).log_prob)
        first, again = call(y), np.median([call(y) for _ in range(5)])
        timing.print_row(name, *(f"{1e3 * t:,.0f}" for t in (first, again, call(y[37:]))))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (calls, training, depth, latency)}
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}. A ratio is FlowJAX / Vernal.")
    for name in sys.argv[1:] or parts:
        parts[name]()
