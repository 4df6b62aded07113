"""Goodness of fit of every sampler, on both sides of each regime's boundary and at the extremes.

The tests run it small. For a longer run: python -m tests.random.fit [--draws N] [--float64]
"""

import argparse

import jax
import numpy as np
from scipy import stats

from tests.families.catalog import SPECS

# Cells of equal mass, and cells of their own for the far tails.
FAR = 10.0 ** np.arange(-8, -2)
LEVELS = np.concatenate([FAR, np.linspace(0, 1, 51)[1:-1], 1 - FAR[::-1]])
LEAST_EXPECTED = 25

WITH_SAMPLER = {name: spec for name, spec in SPECS.items() if spec.sampler}


def p_value(draws, reference):
    """Of a chi-squared test. Cells end on floats, so draws that round onto a bound share one."""
    limits = np.finfo(draws.dtype if draws.dtype.kind == "f" else float)
    with np.errstate(all="ignore"):
        edges = np.unique(reference.ppf(LEVELS).astype(limits.dtype))
    if draws.dtype.kind == "f":
        is_resolved = abs(edges) > 4 * limits.tiny
        for bound in filter(np.isfinite, reference.support()):
            is_resolved &= abs(edges - bound) > 64 * limits.eps * abs(bound)
        edges = edges[is_resolved & (abs(edges) < limits.max / 4)]
        ends = (edges.astype(float) + np.nextafter(edges, np.inf)) / 2
    else:
        ends = edges = edges[np.isfinite(edges)]
    expected = len(draws) * reference.cdf(ends)
    kept = []
    for index, count in enumerate(expected):
        before = expected[kept[-1]] if kept else 0
        if min(count - before, len(draws) - count) >= LEAST_EXPECTED:
            kept.append(index)
    found = np.searchsorted(np.sort(draws), edges[kept], "right")
    cells = (np.diff([0, *sums, len(draws)]) for sums in (found, expected[kept]))
    return stats.chisquare(*cells).pvalue


def p_values(spec, draws, dtype, seed=0):
    """One for each setting of a spec's sampler. Each `seed` gives the family other draws."""
    case = spec.sampler
    settings = np.array(case.settings, dtype).reshape(len(case.settings), -1)
    d, chunk = case.make(*settings.T), min(draws, 10**6)
    keys = jax.random.split(jax.random.fold_in(jax.random.key(spec.seed), seed), draws // chunk)
    found = np.concatenate([case.read(np.asarray(d.sample(key, chunk))) for key in keys])
    return [
        p_value(x, case.reference(*row.astype(float)))
        for x, row in zip(found.T, settings, strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description="Test every sampler against SciPy's cdf.")
    parser.add_argument("--draws", type=int, default=10**7)
    parser.add_argument("--float64", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("families", nargs="*", default=list(WITH_SAMPLER))
    args = parser.parse_args()
    jax.config.update("jax_enable_x64", args.float64)
    every = []
    for name in args.families:
        found = p_values(
            WITH_SAMPLER[name], args.draws, np.float64 if args.float64 else np.float32, args.seed
        )
        print(f"{name:17}", *(f"{p:.2g}" for p in found), flush=True)
        every += found
    uniformity = stats.kstest(every, "uniform").pvalue
    print(f"{len(every)} cases. Least p-value: {np.min(every):.2g}. Uniformity: {uniformity:.2g}")
    raise SystemExit(not np.min(every) > 1e-3 / len(every))


if __name__ == "__main__":
    main()
