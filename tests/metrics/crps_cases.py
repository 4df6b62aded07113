"""Hard cases for the integrated CRPS, with values from SciPy's tails by quadrature and sums.

`python -m tests.metrics.crps_cases` prints the worst relative error of each, in both widths.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy import stats

import vernal as vn
from vernal import bijectors
from vernal import distributions as dist

LEVELS = np.concatenate(
    [np.logspace(-60, -13, 95), np.logspace(-12.9, -1, 120), np.arange(1, 26) / 50]
)
NODES, WEIGHTS = np.polynomial.legendre.leggauss(12)


class Case(NamedTuple):
    """`make` and `reference` take a row's parameters; the second gives (weight, SciPy) pairs."""

    make: Callable
    reference: Callable
    parameters: list
    targets: list
    clip: Any = (-math.inf, math.inf)

    def rows(self):
        """Every set of parameters with every target, as numbers that float32 holds."""
        rows = [(*p, y) for p, y in itertools.product(self.parameters, self.targets)]
        return np.array(rows, np.float32).astype(float)

    def expected(self):
        return np.array(
            [by_quadrature(self.reference(*r[:-1]), r[-1], self.clip) for r in self.rows()]
        )

    def score(self, row):
        return vn.metrics.crps(self.make(*row[:-1]), row[-1])

    def actual(self):
        return np.asarray(jax.jit(jax.vmap(self.score))(self.rows()))


def by_quadrature(parts, y, clip=(-math.inf, math.inf)):
    """Gauss-Legendre between hundreds of quantiles of each part, and each count that matters."""
    cuts = [[y], clip, y + np.outer([-1, 1], np.logspace(-3, 12, 60)).ravel()]
    with np.errstate(all="ignore"):
        for _, d in parts:
            if hasattr(d, "pmf"):
                reach = 30 * (d.std() + d.var() / max(d.mean(), 1e-9)) + 2
                cuts.append(np.arange(max(int(d.mean() - reach), -1), int(d.mean() + reach)))
            else:
                cuts += [d.ppf(LEVELS), d.isf(LEVELS), d.support()]
        cuts = np.unique(np.concatenate(cuts))
        cuts = cuts[np.isfinite(cuts)]
        is_stepped = all(hasattr(d, "pmf") for _, d in parts)
        nodes, weights = ([0.0], [2.0]) if is_stepped else (NODES, WEIGHTS)
        half = np.diff(cuts)[:, None] / 2
        x = cuts[:-1, None] + half * (1 + np.array(nodes))
        at = [(w, d, np.floor(x) if hasattr(d, "pmf") else x) for w, d in parts]
        cdf, sf = sum(w * d.cdf(k) for w, d, k in at), sum(w * d.sf(k) for w, d, k in at)
    cdf = np.where(x < clip[0], 0, np.where(x > clip[1], 1, cdf))
    sf = np.where(x < clip[0], 1, np.where(x > clip[1], 0, sf))
    return np.sum(half * weights * np.where(x < y, cdf, sf) ** 2)


def pair(weight, components):
    return dist.Mixture(dist.Categorical(probs=[weight, 1 - weight]), components)


def one(make):
    return lambda *parameters: [(1, make(*parameters))]


AROUND = [-1e6, -40, -1.5, 0, 0.3, 7, 1e3]
ZERO = stats.randint(0, 1)

CASES = {
    "Student-t mixture": Case(
        lambda w, df, far, scale: pair(w, dist.StudentT([df, 4.0], [0.0, far], [1.0, scale])),
        lambda w, df, far, scale: [(w, stats.t(df)), (1 - w, stats.t(4, far, scale))],
        [
            (0.5, 2.01, 1, 2),
            (0.5, 30, 1e3, 1),
            (0.5, 3, 0, 1e-4),
            (0.5, 3, 2, 1e4),
            (1 - 2**-13, 5, 1e9, 1e4),
            (1, 0.7, 0, 1),
            (1, 1, 0, 1),
            (1, 1e6, 0, 1),
        ],
        AROUND,
    ),
    "Gamma": Case(
        dist.Gamma,
        one(lambda a, rate: stats.gamma(a, scale=1 / rate)),
        [(0.02, 1), (0.5, 1e-3), (1, 1), (3, 1e4), (1e4, 10)],
        AROUND,
    ),
    "Weibull": Case(
        lambda k: dist.Weibull(scale=1.0, concentration=k),
        one(stats.weibull_min),
        [(0.15,), (1,), (30,)],
        AROUND,
    ),
    "Beta": Case(
        dist.Beta,
        one(stats.beta),
        [(0.1, 0.1), (0.5, 3), (1, 1), (300, 2)],
        [-1, 0, 0.01, 0.6, 1, 5],
    ),
    "LogNormal": Case(
        dist.LogNormal,
        one(lambda loc, scale: stats.lognorm(scale, 0, np.exp(loc))),
        [(0, 0.05), (0, 1), (2, 3), (-20, 1)],
        [1e-9, *AROUND],
    ),
    "Laplace and Uniform": Case(
        lambda w, low: pair(w, [dist.Laplace(), dist.Uniform(low, low + 2)]),
        lambda w, low: [(w, stats.laplace()), (1 - w, stats.uniform(low, 2))],
        [(1, 0), (0, 0), (0.25, -1), (0.5, 500)],
        AROUND,
    ),
    "Transformed": Case(
        lambda scale: dist.Transformed(dist.Exponential(1.0), bijectors.Affine(0.0, -scale)),
        one(lambda scale: stats.weibull_max(1, scale=scale)),
        [(1e-12,), (1,), (1e12,)],
        AROUND,
    ),
    "Censored": Case(
        lambda loc: dist.Censored(dist.Logistic(loc, 1.0), 0.0, 7.0),
        one(stats.logistic),
        [(-4,), (1,), (9,)],
        AROUND,
        (0, 7),
    ),
    "ZeroInflated": Case(
        lambda gate, loc: dist.ZeroInflated(dist.Gumbel(loc, 1.0), gate),
        lambda gate, loc: [(gate, ZERO), (1 - gate, stats.gumbel_r(loc))],
        [(0.25, 0), (1 - 2**-10, 300), (0.5, -20)],
        AROUND,
    ),
    "Poisson mixture": Case(
        lambda w, a, b: pair(w, dist.Poisson([a, b])),
        lambda w, a, b: [(w, stats.poisson(a)), (1 - w, stats.poisson(b))],
        [(1, 0.01, 1), (0.5, 3, 9), (0.5, 2, 1e3), (1, 2e4, 1), (1, 1e6, 1)],
        [-2.5, 0, 0.3, 7, 1e3, 2e4, 1e6 + 500],
    ),
    "Geometric mixture": Case(
        lambda w, a, b: pair(w, dist.Geometric(probs=[a, b])),
        lambda w, a, b: [(w, stats.geom(a, -1)), (1 - w, stats.geom(b, -1))],
        [(1, 0.99, 0.5), (0.5, 0.3, 0.02), (0.9, 0.5, 1e-3)],
        AROUND,
    ),
    "NegativeBinomial": Case(
        lambda n, p: dist.NegativeBinomial(n, probs=p),
        one(lambda n, p: stats.nbinom(n, 1 - p)),
        [(0.1, 0.999), (2, 0.5), (50, 0.99)],
        [0, 7, 5e3, 1e6],
    ),
    "BetaBinomial": Case(
        lambda a, b: dist.BetaBinomial(a, b, 40),
        one(lambda a, b: stats.betabinom(40, a, b)),
        [(0.2, 0.2), (3, 9)],
        [0, 7, 40, 1e3],
    ),
    "counts among numbers": Case(
        lambda p, scale: pair(0.5, [dist.Geometric(probs=p), dist.Normal(2.0, scale)]),
        lambda p, scale: [(0.5, stats.geom(p, -1)), (0.5, stats.norm(2, scale))],
        [(0.5, 1), (0.05, 0.01), (0.3, 1e3)],
        AROUND,
    ),
}

if __name__ == "__main__":
    for name, case in CASES.items():
        expected, errors = case.expected(), []
        for is_double in (False, True):
            with jax.enable_x64(is_double):
                errors.append(np.max(abs(case.actual() / expected - 1)))
        print(f"{name:<22}{len(expected):3} rows  float32 {errors[0]:.0e}  float64 {errors[1]:.0e}")
