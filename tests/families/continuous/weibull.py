"""The spec of `Weibull`."""

from dataclasses import dataclass

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.continuous.exponential import Exponential
from tests.families.parameters import scales
from tests.families.spec import Edge, LogProbTiming, Sampler, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Params, Positive
from tests.reference.special import INF, ONE, Pair, xlogy
from vernal import distributions as dist


@dataclass(frozen=True)
class Weibull(Positive):
    scale: mpf
    concentration: mpf

    def log_prob(self, x: mpf) -> mpf:
        k, r = self.concentration, x / self.scale
        return mp.log(k / self.scale) + xlogy(k - 1, r) - r**k

    def tails(self, x: mpf) -> Pair:
        return Exponential(ONE).tails((x / self.scale) ** self.concentration)

    def quantile(self, level: Pair) -> mpf:
        return self.scale * Exponential(ONE).quantile(level) ** (1 / self.concentration)

    def entropy(self) -> mpf:
        k = self.concentration
        return mp.euler * (1 - 1 / k) + mp.log(self.scale / k) + 1

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        concentration = draws.size(1e-1, 1e4) ** (0.5 if draws.extreme else 1)
        return {"scale": draws.scale(), "concentration": concentration}


SPEC = Spec(
    dist.Weibull,
    cases={"weibull": like(dist.Weibull, lambda t, u: stats.weibull_min(u, 0, t), kl=True)},
    tables=[
        Table(
            Weibull,
            [
                Edge({"scale": 2, "concentration": k}, [-1, 0, INF], levels=[0, 1])
                for k in (0.5, 1, 3)
            ],
        )
    ],
    mode_at={"scale": 3.0, "concentration": 2.0},
    sampler=Sampler(dist.Weibull, lambda s, k: stats.weibull_min(k, 0, s), [(1, 0.02), (3, 40)]),
    stats=Stats("weibull_min", {"c": 1.75}),
    log_prob_timings=[LogProbTiming({"scale": scales, "concentration": scales})],
)
