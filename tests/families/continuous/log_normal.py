"""The spec of `LogNormal`."""

import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.continuous.normal import Normal
from tests.families.parameters import locs, scales
from tests.families.spec import Edge, LogProbTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Params
from tests.reference.special import INF, ZERO, Pair
from vernal import distributions as dist


class LogNormal(Normal):
    def support(self) -> Pair:
        return ZERO, mp.inf

    def log_prob(self, x: mpf) -> mpf:
        return super().log_prob(mp.log(x)) - mp.log(x) if x > 0 else -mp.inf

    def tails(self, x: mpf) -> Pair:
        return super().tails(mp.log(x))

    def quantile(self, level: Pair) -> mpf:
        return mp.exp(super().quantile(level))

    def entropy(self) -> mpf:
        return super().entropy() + self.loc

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        reach = 30 if draws.extreme else 2
        return {"loc": draws.uniform(-reach, reach), "scale": min(draws.size(1e-3, 1e3) / 5, 8)}


SPEC = Spec(
    dist.LogNormal,
    cases={
        "log_normal": like(
            lambda t, u: dist.LogNormal(t - 1, u / 8),
            lambda t, u: stats.lognorm(u / 8, 0, np.exp(t - 1)),
            kl=True,
        )
    },
    tables=[Table(LogNormal, [Edge({"loc": 0.5, "scale": 2}, [-1, 0, INF], levels=[0, 1])])],
    mode_at={"loc": 1.0, "scale": 0.5},
    stats=Stats("lognorm", {"s": 0.75}),
    log_prob_timings=[LogProbTiming({"loc": locs, "scale": scales})],
)
