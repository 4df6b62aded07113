"""The spec of `Gompertz`."""

from dataclasses import dataclass

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.continuous.exponential import Exponential
from tests.families.parameters import scales
from tests.families.spec import Edge, LogProbTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Params, Positive
from tests.reference.special import INF, Pair
from vernal import distributions as dist


@dataclass(frozen=True)
class Gompertz(Positive):
    concentration: mpf
    rate: mpf

    def log_prob(self, x: mpf) -> mpf:
        hazard = self.concentration * mp.expm1(self.rate * x)
        return mp.log(self.concentration * self.rate) + self.rate * x - hazard

    def tails(self, x: mpf) -> Pair:
        return Exponential(self.concentration).tails(mp.expm1(self.rate * x))

    def quantile(self, level: Pair) -> mpf:
        return mp.log1p(Exponential(self.concentration).quantile(level)) / self.rate

    def entropy(self) -> mpf:
        c = self.concentration
        return 1 - mp.log(c * self.rate) - mp.exp(c) * mp.e1(c)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"concentration": draws.shape(), "rate": draws.scale()}


SPEC = Spec(
    dist.Gompertz,
    cases={
        "gompertz": like(
            lambda t, u: dist.Gompertz(u / 4, t),
            lambda t, u: stats.gompertz(u / 4, 0, 1 / t),
        )
    },
    tables=[Table(Gompertz, [Edge({"concentration": 2, "rate": 3}, [-1, 0, INF], levels=[0, 1])])],
    mode_at={"concentration": 0.1, "rate": 0.5},
    stats=Stats("gompertz", {"c": 0.75}),
    log_prob_timings=[LogProbTiming({"concentration": scales, "rate": scales})],
)
