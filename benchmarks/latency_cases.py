"""The cases of `latency.py`, written against the released API. Each runs in a process of its own.

The model is five default `Regressor`s on 8 columns.
"""

import collections
import json
import os
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from timing import elapsed

import vernal as vn
from vernal import distributions as dist
from vernal import metrics, nn

COSTLY_SECONDS = 0.1  # A program that takes this long to compile is a costly one.


def table(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30_000, 8)).astype(np.float32)
    noise = (0.2 + 0.2 * abs(x[:, 3])) * rng.normal(size=len(x))
    return x[:rows], (x[:, 0] + np.sin(2 * x[:, 1]) * x[:, 2] + noise)[:rows].astype(np.float32)


def trained(rows=1000):
    x, y = table(rows)
    ensemble = vn.Ensemble(lambda key: nn.Regressor(x, y, key=key), 5, key=jax.random.key(0))
    return vn.fit(ensemble, (x, y), key=jax.random.key(1), steps=200, progress=False).model


def warm(function, repeats):
    elapsed(function)
    return np.median([elapsed(function) for _ in range(repeats)])


def assess(model, x, y):
    pred = vn.predict(model, x)
    return pred.interval(0.9), metrics.evaluate(pred, y)


def compilations():
    """A list that grows by the name and the seconds of each program that XLA compiles."""
    found = []

    def note(event, seconds, **details):
        if event.endswith("backend_compile_duration"):
            found.append((details.get("fun_name"), seconds))

    jax.monitoring.register_event_duration_secs_listener(note)
    return found


def resident_mib():
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def eager():
    loc, scale, x = jnp.zeros(10), jnp.ones(10), jnp.linspace(-1, 1, 10)
    seconds = warm(lambda: dist.Normal(loc, scale).log_prob(x), 500)
    return {"Eager `Normal(m, s).log_prob(x)` on 10 values, ms": 1e3 * seconds}


def notebook():
    model, (x, y) = trained(), table(30_000)
    x, y = x[10_000:], y[10_000:]
    figures = {
        "First `predict`, `interval` and `evaluate`, 200 rows, s": elapsed(
            assess, model, x[:200], y[:200]
        ),
        "The same for 237 rows, s": elapsed(assess, model, x[:237], y[:237]),
        "`predict(...).mean()` of one row, warm, ms": 1e3
        * warm(lambda: vn.predict(model, x[:1]).mean(), 300),
    }
    pred = vn.predict(model, x)
    return figures | {
        "`crps` of 20,000 predictions, warm, s": warm(lambda: metrics.crps(pred, y), 2)
    }


def refit():
    trained(1000)
    return {"Build and fit 200 steps again, on 3 more rows, s": elapsed(trained, 1003)}


def sizes():
    """Too slow for the release, which compiles everything again at each size."""
    model, (x, y) = trained(), table(5000)
    compiled, counts = compilations(), np.unique(np.geomspace(1, 5000, 58).round().astype(int))
    for rows in counts:
        assess(model, x[:rows], y[:rows])
    costly = collections.Counter(name for name, seconds in compiled if seconds > COSTLY_SECONDS)
    figures = {
        f"Compilations of each costly program in {len(counts)} sizes, at most": max(costly.values())
    }
    before = resident_mib()
    for rows in range(1001, 5000, 40):
        vn.predict(model, x[:rows]).interval(0.9)
    figures["Growth over 100 predictions of new sizes, MiB"] = resident_mib() - before
    before = resident_mib()
    for rows in range(1010, 1310, 10):
        trained(rows)
    return figures | {"Growth over 30 fits of new sizes, MiB": resident_mib() - before}


CASES = {case.__name__: case for case in (eager, notebook, refit)}

if __name__ == "__main__":
    print(json.dumps((CASES | {"sizes": sizes})[sys.argv[1]]()))
