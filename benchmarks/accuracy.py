"""Score Vernal, NumPyro, Distrax and TFP on a reference table, under jit.

Usage: python benchmarks/accuracy.py [--float64] [--newer SEED] [TABLE]

Needs numpyro, distrax and tfp-nightly. `accuracy_peers.py` says how each of them is called.
"""

import argparse
import collections
import sys
from pathlib import Path

import jax
import numpy as np
from timing import print_header, print_row

sys.path.append(str(Path(__file__).parents[1]))  # The table and its scoring live with the tests.

from accuracy_peers import PEERS

from tests.families.catalog import TABLES
from tests.reference import make, scoring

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


def newer_families(seed):
    """Fresh cases for the families that the fixed table lacks."""
    fixed, families = scoring.read(), collections.defaultdict(list)
    for name in TABLES:
        for case in [] if name in fixed else make.rows(name, seed):
            families[case["family"]].append(case)
    return families


def main():
    parser = argparse.ArgumentParser(description="Score four libraries on a reference table.")
    parser.add_argument("table", nargs="?", type=Path, default=scoring.TABLE)
    parser.add_argument("--float64", action="store_true", help="turn on x64 and score in float64")
    parser.add_argument("--newer", type=int, metavar="SEED", help="draw the newer families' cases")
    args = parser.parse_args()
    jax.config.update("jax_enable_x64", args.float64)
    dtype = np.float64 if args.float64 else np.float32
    families = scoring.read(args.table) if args.newer is None else newer_families(args.newer)
    scores = {name: list(verdicts(f, families, dtype)) for name, f in LIBRARIES.items()}

    count = len(scores["Vernal"])
    print(f"{count:,} cases of {len(families)} families, {dtype.__name__}, JAX {jax.__version__}")
    columns = (ABSENT, PASSED, WRONG)
    print_header("Library", *map(str.capitalize, columns), "Passed, of what it implements")
    for name, own in scores.items():
        print_row(name, *(share(own, verdict) for verdict in columns), passed_of_implemented(own))
    misses = sum(verdict != PASSED for _, verdict in scores["Vernal"])
    print(f"\nVernal misses {misses}. Passed (wrong), by method:")
    print_header("Method", *scores)
    for m in METHODS:
        cells = (f"{share(s, PASSED, [m])} ({share(s, WRONG, [m])})" for s in scores.values())
        print_row(f"`{m}`", *cells)


if __name__ == "__main__":
    main()
