"""The spec of `BetaBinomial`."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.discrete.binomial import with_float_count
from tests.families.parameters import counts, shapes
from tests.families.spec import Edge, LogProbTiming, Sampler, Spec, Spelling, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import Pair, log_beta, log_gamma
from tests.reference.sums import MOST_TRIALS, entropy_of
from vernal import distributions as dist


@dataclass(frozen=True)
class BetaBinomial(Family):
    concentration1: mpf
    concentration0: mpf
    total_count: mpf
    discrete = True
    integer_params = ("total_count",)

    def support(self) -> tuple[int, int]:
        return 0, int(self.total_count)

    def has_tails(self) -> bool:
        return self.total_count <= MOST_TRIALS

    def log_prob(self, x: mpf) -> mpf:
        a, b, n = self.concentration1, self.concentration0, self.total_count
        ways = log_gamma(n + 1) - log_gamma(x + 1) - log_gamma(n - x + 1)
        return ways + (log_beta(a + x, b + (n - x)) - log_beta(a, b))

    def tails(self, x: mpf) -> Pair:
        masses = every_mass(self)
        return mp.fsum(masses[: int(x) + 1]), mp.fsum(masses[int(x) + 1 :])

    def entropy(self) -> mpf | None:
        return entropy_of(dict(enumerate(every_mass(self)))) if self.has_tails() else None

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        most = draws.choice([MOST_TRIALS, MOST_TRIALS, 1e7])
        n = round(draws.log_uniform(most / 100, most)) if draws.extreme else draws.trials()
        return params(draws.shape(), draws.shape(), n)

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> Any:
        if self.has_tails():
            return super().draw_point(draws, level, far)
        a, b = (1, 1) if far else map(float, (self.concentration1, self.concentration0))
        return round(int(self.total_count) * draws.betavariate(a, b))


@lru_cache(8)
def every_mass(dist: BetaBinomial) -> list[mpf]:
    a, b, n = dist.concentration1, dist.concentration0, int(dist.total_count)
    with mp.workdps(80):
        masses = [mp.exp(dist.log_prob(mpf(0)))]
        for k in range(n):
            masses.append(masses[-1] * (n - k) * (a + k) / ((k + 1) * (b + (n - k - 1))))
    return masses


def params(a, b, n):
    return {"concentration1": a, "concentration0": b, "total_count": n}


SPEC = Spec(
    dist.BetaBinomial,
    cases={
        "beta_binomial": like(
            lambda t, u: dist.BetaBinomial(t, u, 7), lambda t, u: stats.betabinom(7, t, u)
        )
    },
    tables=[
        Table(
            BetaBinomial,
            [
                Edge(params(2, 0.5, 10), [-1, 0, 2.5, 10, 11], levels=[0, 1]),
                Edge(params(2, 0.5, 0), [0], [1], [0.5]),
            ],
            anchors=[
                params(a, b, n)
                for a, b in ((1e-4, 1e-4), (0.5, 1e6), (1e6, 1e6))
                for n in (1000, 1e7)
            ],
            float64=False,
        )
    ],
    sampler=Sampler(
        lambda n, a, b: dist.BetaBinomial(a, b, n.astype(np.int32)),
        stats.betabinom,
        [(10, 0.01, 0.02), (200, 3, 5)],
    ),
    stats=Stats("betabinom", {"n": 7, "a": 2.5, "b": 0.75}),
    spelling=Spelling(tfp=with_float_count("BetaBinomial")),
    log_prob_timings=[LogProbTiming(params(shapes, shapes, counts))],
    notes="SciPy takes `total_count` first.",
)
