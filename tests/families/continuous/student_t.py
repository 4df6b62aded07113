"""The spec of `StudentT`."""

from dataclasses import dataclass

import jax
import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.parameters import locs, log_uniform, sampled_shapes, scales
from tests.families.references import scalar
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
from tests.reference.family import LocScale, Params
from tests.reference.special import HALF, INF, Pair, beta_logit_quantile, beta_tails, log_beta
from vernal import distributions as dist


@dataclass(frozen=True)
class StudentT(LocScale):
    df: mpf

    def log_norm(self) -> mpf:
        return mp.log(self.scale * mp.sqrt(self.df)) + log_beta(self.df / 2, HALF)

    def log_prob(self, x: mpf) -> mpf:
        return -(self.df + 1) / 2 * mp.log1p(self.z(x) ** 2 / self.df) - self.log_norm()

    def tails(self, x: mpf) -> Pair:
        r = self.z(x) ** 2 / self.df
        tail = beta_tails(self.df / 2, HALF, 1 / (1 + r), r / (1 + r))[0] / 2
        return (tail, 1 - tail) if x < self.loc else (1 - tail, tail)

    def quantile(self, level: Pair) -> mpf:
        both = 2 * min(level)
        if both == 1:
            return self.loc
        u = beta_logit_quantile(self.df / 2, HALF, (both, 1 - both))
        distance = mp.sqrt(self.df * mp.exp(-u))
        return self.loc + self.scale * mp.sign(level[0] - level[1]) * distance

    def entropy(self) -> mpf:
        a = self.df / 2
        return (a + HALF) * (mp.digamma(a + HALF) - mp.digamma(a)) + self.log_norm()

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        ends = draws.choice([(0.5, 1), (1e2, 1e7)]) if draws.extreme else (1, 30)
        return {"df": draws.log_uniform(*ends), **draws.loc_and_scale()}


SPEC = Spec(
    dist.StudentT,
    cases={
        "student_t": Case(
            lambda t: dist.StudentT(9 * t, t * PAIR, t + 0.5),
            lambda t, i: scalar(stats.t(9 * t, t * PAIR[i], t + 0.5)),
        )
    },
    tables=[
        Table(
            StudentT,
            [Edge({"df": 3, "loc": 0.5, "scale": 2}, [-INF, 0.5, INF], levels=[0, 0.5, 1])],
            anchors=[{"df": df, "loc": 0, "scale": 1} for df in (0.5, 1e4, 1e7)],
        )
    ],
    sampler=Sampler(dist.StudentT, stats.t, [0.05, 1, *around(2), 30, 1e7]),
    stats=Stats("t", {"df": 4.5}),
    log_prob_timings=[LogProbTiming({"df": log_uniform(1, 100), "loc": locs, "scale": scales})],
    sampler_timing=SamplerTiming(
        {"df": sampled_shapes},
        lambda key, df: jax.random.t(key, df, df.shape),
        np.random.Generator.standard_t,
        fixed={"all": {"loc": 0.0, "scale": 1.0}},
    ),
    notes="The mean is NaN for `df` ≤ 1. The variance is infinite for 1 < `df` ≤ 2.",
)
