"""The spec of `Poisson`."""

from dataclasses import dataclass

import jax
import numpy as np
from mpmath import mpf
from scipy import stats

from tests.families.cases import like
from tests.families.parameters import rates
from tests.families.spec import (
    Edge,
    LogProbTiming,
    Sampler,
    SamplerTiming,
    Spec,
    Stats,
    Table,
    around,
)
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import Pair, gamma_tails, log_gamma, xlogy
from tests.reference.sums import entropy_of, walk
from vernal import distributions as dist


@dataclass(frozen=True)
class Poisson(Family):
    rate: mpf
    discrete = True

    def log_prob(self, x: mpf) -> mpf:
        return xlogy(x, self.rate) - self.rate - log_gamma(x + 1)

    def tails(self, x: mpf) -> Pair:
        return gamma_tails(x + 1, self.rate)[::-1]

    def entropy(self) -> mpf | None:
        return entropy_of(walk(self, self.rate, lambda k: self.rate / (k + 1)))

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"rate": draws.scale()}


SPEC = Spec(
    dist.Poisson,
    cases={
        "poisson": like(
            lambda t, u: dist.Poisson(2 * u), lambda t, u: stats.poisson(2 * u), kl=True
        )
    },
    tables=[
        Table(
            Poisson,
            [
                Edge({"rate": 3.5}, [-1, 0, 2.5], levels=[0, 1]),
                Edge({"rate": 0}, [0, 1], levels=[0.5]),
            ],
            anchors=[{"rate": rate} for rate in (1e-6, 1e5, 1e7)],
        )
    ],
    mode_at={"rate": 4.7},
    sampler=Sampler(
        dist.Poisson,
        stats.poisson,
        [2e-3, 1, *around(5), 7.5, 12, 40, 1e3, *around(2**22), 1e7, 3e7, 2.1e9],
        float64=True,
    ),
    stats=Stats("poisson", {"mu": 2.5}),
    log_prob_timings=[LogProbTiming({"rate": rates})],
    sampler_timing=SamplerTiming({"rate": rates}, jax.random.poisson, np.random.Generator.poisson),
    quick=["mode", "sampler", "stats"],
)
