"""Measure the memory that large jobs take beyond their inputs, each in a fresh process. Linux only.

Usage: python benchmarks/memory.py [CASE ...]
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from timing import print_header, print_row

import vernal as vn
from vernal import distributions as dist
from vernal import metrics, nn

KEY, RNG = jax.random.key(0), np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def crps():
    """`crps` of 2e5 mixtures of 256 normals"""
    mixing, y = dist.Categorical(logits=np.zeros(256)), normal(200_000)
    pred = dist.Mixture(mixing, dist.Normal(normal(200_000, 256), 1.0))
    return lambda: metrics.crps(pred, y)


def categorical():
    """`nll`, `cdf` and `icdf` of one `Categorical` of 10,000 classes, at 1e5 points"""
    d, labels = dist.Categorical(logits=normal(10_000)), RNG.integers(10_000, size=100_000)
    levels = RNG.random(100_000, np.float32)
    return lambda: (metrics.nll(d, labels), d.cdf(labels), d.icdf(levels))


def fit():
    """`fit` of 64 members on 2e6 rows by 4, for 1,000 steps"""
    data = normal(2_000_000, 4), normal(2_000_000)
    ensemble = vn.Ensemble(lambda key: nn.Head(dist.Normal, 4, key=key), 64, key=KEY)
    return lambda: vn.fit(ensemble, data, key=KEY, steps=1000, progress=False).model


def predict():
    """`predict` of 256 `Regressor`s of width 8 on 2,000 columns, for 4,096 rows"""
    x, y = normal(4096, 2000), normal(4096)
    make = lambda key: nn.Regressor(x, y, width=8, bins=0, key=key)  # noqa: E731
    ensemble = vn.Ensemble(make, 256, key=KEY)
    jax.block_until_ready(ensemble)
    return lambda: vn.predict(ensemble, x)


def save():
    """`save` of 256 MiB in 8 arrays"""
    model = jax.block_until_ready([jnp.asarray(normal(2**23)) for _ in range(8)])

    def to_a_file():
        with tempfile.TemporaryDirectory() as folder:
            vn.save(Path(folder) / "model.vernal", model)

    return to_a_file


def mib(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(case):
    job = case()
    Path("/proc/self/clear_refs").write_text("5")  # Forget the peak so far.
    before, began = mib("VmRSS"), time.perf_counter()
    jax.block_until_ready(eqx.filter(job(), eqx.is_array))
    print_row(case.__doc__, round(mib("VmHWM") - before), f"{time.perf_counter() - began:.1f}")


CASES = {case.__name__: case for case in (crps, categorical, fit, predict, save)}

if __name__ == "__main__":
    if len(sys.argv) == 2:
        measure(CASES[sys.argv[1]])
    else:
        print_header("First call, with compilation", "Growth of the peak, MiB", "Seconds")
        for name in sys.argv[1:] or CASES:
            subprocess.run([sys.executable, __file__, name], check=True)
