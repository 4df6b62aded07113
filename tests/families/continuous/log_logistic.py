"""The spec of `LogLogistic`."""

import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.parameters import locs, scales
from tests.families.spec import Edge, Known, LogProbTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import LocScale, Params, Positive
from tests.reference.special import INF, Pair, sigmoids
from vernal import distributions as dist


class LogLogistic(LocScale, Positive):
    def log_prob(self, x: mpf) -> mpf:
        if x == 0:
            return -self.loc if self.scale == 1 else mp.sign(self.scale - 1) * mp.inf
        return mp.log(mp.fprod(self.tails(x)) / (self.scale * x))

    def tails(self, x: mpf) -> Pair:
        return sigmoids(self.z(mp.log(x)))

    def quantile(self, level: Pair) -> mpf:
        return mp.exp(self.loc) * (level[0] / level[1]) ** self.scale

    def entropy(self) -> mpf:
        return mp.log(self.scale) + 2 + self.loc

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {
            "loc": draws.uniform(-3, 3) * (1 + 4 * draws.extreme),
            "scale": draws.size(1e-4, 1e3) / 10,
        }


SPEC = Spec(
    dist.LogLogistic,
    cases={
        "log_logistic": like(
            lambda t, u: dist.LogLogistic(t - 1, u / 12),
            lambda t, u: stats.fisk(12 / u, 0, np.exp(t - 1)),
        )
    },
    tables=[
        Table(
            LogLogistic,
            [Edge({"loc": 0.5, "scale": s}, [-1, 0, INF], levels=[0, 1]) for s in (0.5, 1, 2)],
        )
    ],
    mode_at={"loc": 1.0, "scale": 0.4},
    known=[Known("mean", {"scale": 1.0}, INF), Known("variance", {"scale": 0.5}, INF)],
    stats=Stats("fisk", {"c": 4.5}),
    log_prob_timings=[LogProbTiming({"loc": locs, "scale": scales}, ["tfp"])],
)
