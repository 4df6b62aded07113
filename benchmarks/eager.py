"""Time building a distribution and calling `log_prob` on 10 values, outside any trace.

Usage: python benchmarks/eager.py [FAMILY ...]
"""

import sys

import jax
import numpy as np
from libraries import MODULES, NAMES
from log_prob import CASES, inputs
from timing import print_header, print_row, seconds

LIBRARIES = ("vernal", "numpyro", "distrax")


def eager_calls(case):
    spec, timing = case
    parameters, x = inputs(case, (10,), ())
    libraries = [name for name in LIBRARIES if name in ("vernal", *timing.peers)]
    makers = {name: spec.builder(name, MODULES[name], timing.spelling) for name in libraries}
    return {
        name: lambda make=make: jax.block_until_ready(make(**parameters).log_prob(x))
        for name, make in makers.items()
    }


def main(names):
    print_header("Family", "Vernal, ms", "NumPyro / Vernal", "Distrax / Vernal")
    ratios = {peer: [] for peer in LIBRARIES[1:]}
    for name, case in CASES.items():
        if (names and name not in names) or case[1].steps:
            continue
        times = seconds(eager_calls(case))
        own = {peer: np.median(times[peer] / times["vernal"]) for peer in ratios if peer in times}
        for peer, ratio in own.items():
            ratios[peer].append(ratio)
        cells = (f"{own[peer]:.2f}" if peer in own else "" for peer in ratios)
        print_row(name, f"{1e3 * np.median(times['vernal']):.2f}", *cells)
    print_header("Peer", "Families", "Peer / Vernal: geometric mean", "Lowest", "Highest")
    for peer, own in ratios.items():
        if own:
            summary = np.exp(np.log(own).mean()), min(own), max(own)
            print_row(NAMES[peer], len(own), *(f"{ratio:.2f}" for ratio in summary))


if __name__ == "__main__":
    main(sys.argv[1:])
