"""The spec of `FisherSnedecor`."""

from dataclasses import dataclass

import jax
from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.parameters import shapes
from tests.families.spec import Edge, Sampler, SamplerTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Params, Positive
from tests.reference.special import (
    INF,
    Pair,
    beta_logit_quantile,
    beta_tails,
    log_beta,
    sigmoids,
    xlogy,
)
from vernal import distributions as dist


@dataclass(frozen=True)
class FisherSnedecor(Positive):
    df1: mpf
    df2: mpf

    def log_prob(self, x: mpf) -> mpf:
        a, b = self.df1 / 2, self.df2 / 2
        return a * mp.log(a / b) + xlogy(a - 1, x) - (a + b) * mp.log1p(a * x / b) - log_beta(a, b)

    def tails(self, x: mpf) -> Pair:
        return beta_tails(self.df1 / 2, self.df2 / 2, *sigmoids(mp.log(self.df1 * x / self.df2)))

    def quantile(self, level: Pair) -> mpf:
        return self.df2 / self.df1 * mp.exp(beta_logit_quantile(self.df1 / 2, self.df2 / 2, level))

    def entropy(self) -> mpf:
        a, b = self.df1 / 2, self.df2 / 2
        digammas = (1 - a) * mp.digamma(a) - (1 + b) * mp.digamma(b) + (a + b) * mp.digamma(a + b)
        return mp.log(b / a) + log_beta(a, b) + digammas

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"df1": draws.size(1e-2, 1e6), "df2": draws.size(1e-2, 1e6)}


SPEC = Spec(
    dist.FisherSnedecor,
    cases={
        "f": like(
            lambda t, u: dist.FisherSnedecor(3 * t, 6 * u), lambda t, u: stats.f(3 * t, 6 * u)
        )
    },
    tables=[
        Table(
            FisherSnedecor,
            [Edge({"df1": n, "df2": 5}, [-1, 0, INF], levels=[0, 1]) for n in (1, 2, 3)],
            float64=False,
        )
    ],
    mode_at={"df1": 6.0, "df2": 9.0},
    sampler=Sampler(dist.FisherSnedecor, stats.f, [(0.2, 0.5), (5, 12), (1e4, 1e5)]),
    stats=Stats("f", {"dfn": 3.5, "dfd": 9.5}),
    sampler_timing=SamplerTiming(
        {"df1": shapes, "df2": shapes}, jax.random.f, lambda rng, m, n: rng.f(m, n), peers=["jax"]
    ),
)
