"""The hardware and the versions that a benchmark runs on, as a table. Linux only."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from timing import print_header, print_row

PACKAGES = {
    "JAX": "jax",
    "Equinox": "equinox",
    "Optax": "optax",
    "NumPyro": "numpyro",
    "Distrax": "distrax",
    "TFP": "tfp-nightly",
    "FlowJAX": "flowjax",
    "BlackJAX": "blackjax",
    "SciPy": "scipy",
    "CatBoost": "catboost",
    "NGBoost": "ngboost",
    "LightGBM": "lightgbm",
}

if __name__ == "__main__":
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = named[1] if named else platform.machine()
    print_header("Measured with", "")
    print_row("Processor", f"{processor}, {len(os.sched_getaffinity(0))} cores")
    print_row("Python", platform.python_version())
    for name, package in PACKAGES.items():
        print_row(name, version(package))
