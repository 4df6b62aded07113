"""Check and time Vernal on whatever device JAX finds, and print a report in Markdown.

Usage: make accelerator-report, or python benchmarks/accelerator.py [--float64] [PART ...]

Needs NumPyro, SciPy and mpmath. The exit status is 1 if a check fails or anything raises.
"""

import argparse
import functools
import importlib.metadata
import os
import platform
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from timing import print_header, print_row, seconds

sys.path.append(str(Path(__file__).parents[1]))  # The table and the specs live with the tests.

from tests.random import fit as goodness
from tests.reference import scoring

LAST_START = 420  # Seconds. No timing but a table's first starts later, to end within 8 minutes.
ROUNDS = 5
SCANNED = ("Gamma", "Poisson", "Normal")
DENSITIES = ("Normal", "Gamma", "Categorical, logits", "StudentT", "Poisson", "Mixture")


class Sizes(NamedTuple):
    checked_draws: int
    draws: int
    points: int
    ensembles: tuple  # Members, width and steps.


ON_A_CPU = Sizes(200_000, 100_000, 200_000, ((5, 64, 1000), (64, 64, 100)))
# Large enough that a kernel outlasts its launch, and small enough for 16 GiB.
ON_AN_ACCELERATOR = Sizes(10**6, 4 * 10**6, 10**7, ((5, 64, 2000), (64, 512, 300)))


class Report:
    """Runs the parts and their rows, and goes on after one that fails."""

    def __init__(self, sizes, float64=False):
        self.sizes, self.float64, self.failures = sizes, float64, []
        self._began, self._deadline = time.monotonic(), np.inf

    def run(self, parts):
        """Print every part, and return the exit status."""
        for index, (name, part) in enumerate(parts.items()):
            began = time.monotonic()
            # A part may use its share of the time that is left.
            self._deadline = began + (self._began + LAST_START - began) / (len(parts) - index)
            print(f"\n## {part.__doc__}\n", flush=True)
            self.attempt(name, functools.partial(part, self))
            print(f"\nThis part took {time.monotonic() - began:.0f} s.", flush=True)
        print(f"\n## Result\n\nThe report took {time.monotonic() - self._began:.0f} s.\n")
        print("\n".join(f"- **Failed:** {f}" for f in self.failures) or "Nothing failed.")
        return int(bool(self.failures))

    def attempt(self, label, function):
        """The function's result, or None if it raises."""
        try:
            return function()
        except Exception as error:
            traceback.print_exc()
            cause = " ".join(str(error).split())[:300]
            self.failures.append(f"{label} raised {type(error).__name__}: {cause}")
            return None

    def timings(self, header, rows):
        """A table of the cells that each named function returns, for as many as there is time."""
        print_header(*header)
        for index, (label, cells) in enumerate(rows.items()):
            if index and time.monotonic() > self._deadline:
                print(f"\nLeft out for lack of time: {'; '.join(list(rows)[index:])}.")
                break
            print_row(label, *(self.attempt(f"Timing {label}", cells) or ["**failed**"]))

    def checks(self, check, names):
        """Each name with its result, if it has one. Threads overlap the compilations."""

        def attempt(name):
            with jax.enable_x64(self.float64):
                dtype = np.float64 if self.float64 else np.float32
                return self.attempt(f"Checking {name}", lambda: check(name, dtype))

        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            results = zip(names, pool.map(attempt, names), strict=True)
            return {name: result for name, result in results if result is not None}


def reference_table(report, families=None):
    """The reference table"""
    families = families or scoring.read()

    def excesses(name, dtype):
        results = scoring.results(families[name], dtype)
        return [(scoring.excess(case, value, dtype), case, value) for case, value in results]

    scores = [score for found in report.checks(excesses, families).values() for score in found]
    misses = sorted((s for s in scores if s[0] > 1), key=lambda score: -score[0])
    total = sum(map(len, families.values()))
    print(f"{len(scores) - len(misses):,} of {total:,} values are within their tolerance.")
    if misses:
        report.failures.append(f"{len(misses)} reference values are outside their tolerance")
        print_header("family", "method", "parameters", "at", "found", "wanted", "tolerances off")
        for excess, case, value in misses:
            where = (case[key] for key in ("family", "method", "params", "x"))
            print_row(*where, value, case["value"], f"{excess:.3g}")


def goodness_of_fit(report):
    """Goodness of fit of the samplers"""
    draws = report.sizes.checked_draws
    print(f"A chi-squared test of {draws:,} draws against SciPy, in each regime of each sampler.")
    found = report.checks(
        lambda name, dtype: goodness.p_values(goodness.WITH_SAMPLER[name], draws, dtype, seed=1),
        goodness.WITH_SAMPLER,
    )
    least = 1e-3 / sum(len(spec.sampler.settings) for spec in goodness.WITH_SAMPLER.values())
    print_header("family", "cases", "least p-value", f"above {least:.1g}")
    for name, p_values in found.items():
        fits = np.min(p_values) > least
        print_row(name, len(p_values), f"{np.min(p_values):.2g}", "yes" if fits else "**no**")
        if not fits:
            report.failures.append(f"the draws of {name} do not fit its distribution")


def _prepare_numpyro():
    """The timings import it, and the modules that need it, late: the checks run without it."""
    importlib.import_module("numpyro").enable_validation(False)


def sampling_speed(report):
    """Sampling"""
    import sampling

    _prepare_numpyro()
    libraries = ("vernal", "jax", "numpyro")

    def cells(name, batch):
        built = sampling.programs(name, batch, libraries)
        times = seconds({library: call for library, (call, _) in built.items()}, ROUNDS)
        ns = {library: 1e9 * np.median(t) / np.prod(batch) for library, t in times.items()}
        ratio = min(ns[peer] for peer in ns.keys() - {"vernal"}) / ns["vernal"]
        shown = (_rounded(ns[library]) if library in ns else "" for library in libraries)
        return *shown, f"{ratio:.2f}", f"{built['vernal'][1]:.1f}"

    steps, width, draws = sampling.STEPS, sampling.WIDTH, report.sizes.draws
    print(
        f"Nanoseconds a draw, for {draws:,} draws at once, or scanned in {steps} steps of {width}. "
        "Each draw has its own parameters. The ratio is the faster peer's time over Vernal's."
    )
    batches = {f"{name}, scanned": (name, (steps, width)) for name in SCANNED}
    batches |= {name: (name, (draws,)) for name in sampling.CASES}
    report.timings(
        ("family", "Vernal", "`jax.random`", "NumPyro", "ratio", "Vernal's compilation, s"),
        {label: functools.partial(cells, *batch) for label, batch in sorted(batches.items())},
    )


def log_prob_speed(report):
    """`log_prob`"""
    import log_prob

    _prepare_numpyro()
    points = report.sizes.points

    def cells(name):
        spec, timing = log_prob.CASES[name]
        case = spec, timing._replace(peers=("numpyro",))
        shared, own = log_prob.inputs(case, (), points), log_prob.inputs(case, (points,), ())
        found = (log_prob.measure(case, a, g) for a in (shared, own) for g in (False, True))
        return [f"{_rounded(1e9 * took / points)} ({ratio:.2f})" for took, ratio, *_ in found]

    print(
        f"Nanoseconds a point at {points:,} points, and in brackets NumPyro's time over Vernal's. "
        "The points share their parameters, or each has its own."
    )
    rows = {name: functools.partial(cells, name) for name in DENSITIES}
    report.timings(("family", *log_prob.MODES), rows)


def fit_speed(report):
    """`fit`"""
    import train_peers
    from svi import with_numpyro

    _prepare_numpyro()
    jobs = ("fit", "bare scan", "Equinox loop")

    def cells(members, width, steps):
        data = train_peers.make_data(2000)
        trainers = {name: train_peers.JOBS[name](*data, members, width)[0] for name in jobs}
        trainers["numpyro"] = with_numpyro(*data, members, width)
        calls = {name: lambda f=f: jax.block_until_ready(f(steps)) for name, f in trainers.items()}
        return [f"{1e6 * np.median(times) / steps:,.0f}" for times in seconds(calls, 3).values()]

    print(
        "Microseconds a step, over whole calls after a first one, for an ensemble of "
        f"8-width-width-2 networks with Adam and batches of {train_peers.BATCH}."
    )
    label = "{} members of width {}, {:,} steps".format
    rows = {label(*size): functools.partial(cells, *size) for size in report.sizes.ensembles}
    report.timings(("ensemble", *jobs, "NumPyro's SVI"), rows)


def _rounded(number):
    return np.format_float_positional(number, 3, fractional=False, trim="-")


def _version(package):
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def _commit():
    command = ["git", "-C", Path(__file__).parent, "describe", "--always", "--dirty"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def describe_machine(float64):
    device = jax.devices()[0]
    print(f"# Vernal on {device.device_kind}")
    print_header("setting", "value")
    print_row("Device", f"{device.device_kind}, the first of {jax.device_count()}")
    print_row("Backend", " ".join(device.client.platform_version.split()))
    print_row("Host", f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores")
    print_row("Vernal", f"commit {_commit()}")
    print_row("Python", platform.python_version())
    for package in ("jax", "jaxlib", "equinox", "optax", "numpyro"):
        print_row(package, _version(package))
    print_row("Precision", f"checks in float{64 if float64 else 32}, timings in float32")
    for name in sorted(name for name in os.environ if name.startswith(("JAX_", "XLA_", "VERNAL_"))):
        print_row(f"`{name}`", f"`{os.environ[name]}`")
    if device.platform == "cpu":
        print("\n**JAX found no accelerator, so these figures are for the CPU.**", flush=True)


PARTS = {
    "table": reference_table,
    "samplers": goodness_of_fit,
    "fit": fit_speed,
    "log_prob": log_prob_speed,
    "sampling": sampling_speed,
}


def main():
    parser = argparse.ArgumentParser(description="Check and time Vernal on JAX's default device.")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--float64", action="store_true", help="run the checks in float64")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    report = Report(ON_A_CPU if jax.default_backend() == "cpu" else ON_AN_ACCELERATOR, args.float64)
    describe_machine(args.float64)
    return report.run({name: PARTS[name] for name in args.parts or PARTS})


if __name__ == "__main__":
    sys.exit(main())
