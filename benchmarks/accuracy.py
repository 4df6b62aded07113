"""Score Vernal, NumPyro, Distrax and TFP on a reference table, under jit.

Usage: python benchmarks/accuracy.py [--float64] [TABLE]

Needs numpyro, distrax and tfp-nightly. `accuracy_peers.py` says how each of them is called.
"""

import argparse
import sys
from pathlib import Path

import jax
import numpy as np

sys.path.append(str(Path(__file__).parents[1]))  # The table and its scoring live with the tests.

from accuracy_peers import PEERS

from tests.reference import scoring

LIBRARIES = {"Vernal": scoring.in_vernal, **PEERS}
METHODS = ("log_prob", "cdf", "sf", "log_cdf", "log_sf", "icdf", "entropy")
PASSED, WRONG, ABSENT = "passed", "wrong", "not implemented"


def verdicts(evaluate, families, dtype):
    """The method and the verdict of each case."""
    for cases in families.values():
        for case, value in scoring.results(cases, dtype, evaluate=evaluate):
            if value is None:
                yield case["method"], ABSENT
            else:
                yield case["method"], PASSED if scoring.excess(case, value, dtype) <= 1 else WRONG


def share(scores, verdict, methods=METHODS):
    chosen = [found for method, found in scores if method in methods]
    return f"{chosen.count(verdict) / len(chosen):.1%}" if chosen else ""


def passed_of_implemented(scores):
    return share([score for score in scores if score[1] != ABSENT], PASSED)


def print_table(header, rows):
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def main():
    parser = argparse.ArgumentParser(description="Score four libraries on a reference table.")
    parser.add_argument("table", nargs="?", type=Path, default=scoring.TABLE)
    parser.add_argument("--float64", action="store_true", help="turn on x64 and score in float64")
    args = parser.parse_args()
    jax.config.update("jax_enable_x64", args.float64)
    dtype, families = np.float64 if args.float64 else np.float32, scoring.read(args.table)
    scores = {name: list(verdicts(f, families, dtype)) for name, f in LIBRARIES.items()}

    count = len(scores["Vernal"])
    print(f"{count:,} cases of {len(families)} families, {dtype.__name__}, JAX {jax.__version__}\n")
    columns = (PASSED, WRONG, ABSENT)
    print_table(
        ["library", *columns, "passed, of what it implements"],
        [
            [name, *(share(own, verdict) for verdict in columns), passed_of_implemented(own)]
            for name, own in scores.items()
        ],
    )
    misses = sum(verdict != PASSED for _, verdict in scores["Vernal"])
    print(f"\nVernal misses {misses}. Passed (wrong), by method:\n")
    print_table(
        ["method", *scores],
        [
            [
                f"`{m}`",
                *(f"{share(s, PASSED, [m])} ({share(s, WRONG, [m])})" for s in scores.values()),
            ]
            for m in METHODS
        ],
    )


if __name__ == "__main__":
    main()
