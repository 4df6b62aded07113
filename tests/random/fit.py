"""Goodness of fit of every sampler, on both sides of each regime's boundary and at the extremes.

The tests run it small. For a longer run: python -m tests.random.fit [--draws N] [--float64]
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from scipy import special, stats

from vernal import distributions as dist

# Cells of equal mass, and cells of their own for the far tails.
FAR = 10.0 ** np.arange(-8, -2)
LEVELS = np.concatenate([FAR, np.linspace(0, 1, 51)[1:-1], 1 - FAR[::-1]])
LEAST_EXPECTED = 25


class Case(NamedTuple):
    """Each row of `settings` is one distribution: they are drawn from as one batch."""

    make: Callable
    reference: Callable
    settings: list
    read: Callable = lambda draws: draws


class Labels:
    """As much of a SciPy distribution as `p_value` reads."""

    def __init__(self, weights):
        self.sums = np.cumsum(weights) / np.sum(weights)

    def ppf(self, q):
        return np.arange(len(self.sums))

    def cdf(self, k):
        return self.sums[k.astype(int)]


def around(*boundaries):
    return [boundary * factor for boundary in boundaries for factor in (1 - 2**-20, 1)]


def weights(first, count):
    return np.append(first, np.arange(1.0, count) % 7)


CASES = {
    "Normal": Case(lambda s: dist.Normal(0.0, s), lambda s: stats.norm(0, s), [1.0]),
    "Exponential": Case(dist.Exponential, lambda rate: stats.expon(0, 1 / rate), [2.0]),
    "Cauchy": Case(lambda s: dist.Cauchy(0.0, s), lambda s: stats.cauchy(0, s), [1.0]),
    "Weibull": Case(dist.Weibull, lambda s, k: stats.weibull_min(k, 0, s), [(1, 0.02), (3, 40)]),
    "TruncatedNormal": Case(
        lambda low, high: dist.TruncatedNormal(0.0, 1.0, low, high),
        stats.truncnorm,
        [(-1, 2), (15, 16), (-np.inf, -100), (3, 3.01), (-np.inf, np.inf), (-1e-5, 3e-5), (0, 0.3)],
    ),
    "Gamma": Case(dist.Gamma, stats.gamma, [5e-4, 0.01, 0.3, *around(1), 1.5, 7, 100, 1e4, 1e7]),
    "StudentT": Case(dist.StudentT, stats.t, [0.05, 1, *around(2), 30, 1e7]),
    "Beta": Case(
        dist.Beta,
        stats.beta,
        [(1e-3, 1e-3), (0.02, 5), (0.5, 0.5), (1, 1), (3, 0.4), (2, 1e7), (1e6, 1e6)],
    ),
    "Dirichlet": Case(
        lambda a, b: dist.Dirichlet(np.stack([b, a, b], -1)),
        lambda a, b: stats.beta(a, 2 * b),
        [(1e-3, 1e-3), (0.5, 2), (1e5, 1e6)],
        lambda draws: draws[..., 1],
    ),
    "Poisson": Case(
        dist.Poisson,
        stats.poisson,
        [2e-3, 1, *around(5), 7.5, 12, 40, 1e3, *around(2**22), 1e7, 3e7, 2.1e9],
    ),
    "Binomial": Case(
        lambda n, p: dist.Binomial(n.astype(np.int32), probs=p),
        stats.binom,
        [
            *[(1, 0.3), (9, 0.5), (10, 0.5), (11, 0.54), (30, 0.9), (1000, 0.3), (1000, 0.999)],
            *[(2**20, p) for p in around(5 / 2**20)],
            *[(2e9, 1e-9), (2e9, 1e-7), (1e7, 0.3), (2**31 - 128, 0.5), (2e9, 0.75)],
        ],
    ),
    "Multinomial": Case(
        lambda n, p: dist.Multinomial(n.astype(np.int32), probs=np.stack([p, 0 * p, 1 - p, p], -1)),
        lambda n, p: stats.binom(n, p / (1 + p)),
        [(3, 0.25), (1000, 0.125), (2e9, 0.5)],
        lambda draws: draws[..., 3],
    ),
    "NegativeBinomial": Case(
        lambda n, p: dist.NegativeBinomial(n, probs=p),
        lambda n, p: stats.nbinom(n, 1 - p),
        [(0.05, 0.99), (1, 0.5), (1e4, 0.9), (1e8, 0.875)],
    ),
    "BetaBinomial": Case(
        lambda n, a, b: dist.BetaBinomial(a, b, n.astype(np.int32)),
        stats.betabinom,
        [(10, 0.01, 0.02), (200, 3, 5)],
    ),
    "Bernoulli": Case(
        lambda logit: dist.Bernoulli(logits=logit),
        lambda logit: stats.bernoulli(special.expit(logit)),
        [-6, 0, 6],
    ),
    "Categorical": Case(
        lambda first: dist.Categorical(probs=np.stack([weights(w, 300) for w in first])),
        lambda first: Labels(weights(first, 300)),
        [0, 1e3],
    ),
}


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


def p_values(case, draws, dtype, seed=0):
    settings = np.array(case.settings, dtype).reshape(len(case.settings), -1)
    d, chunk = case.make(*settings.T), min(draws, 10**6)
    keys = jax.random.split(jax.random.key(seed), draws // chunk)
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
    parser.add_argument("families", nargs="*", default=list(CASES))
    args = parser.parse_args()
    jax.config.update("jax_enable_x64", args.float64)
    every = []
    for name in args.families:
        found = p_values(
            CASES[name], args.draws, np.float64 if args.float64 else np.float32, args.seed
        )
        print(f"{name:17}", *(f"{p:.2g}" for p in found), flush=True)
        every += found
    uniformity = stats.kstest(every, "uniform").pvalue
    print(f"{len(every)} cases. Least p-value: {np.min(every):.2g}. Uniformity: {uniformity:.2g}")
    raise SystemExit(not np.min(every) > 1e-3 / len(every))


if __name__ == "__main__":
    main()
