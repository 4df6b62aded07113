"""The spec of `Uniform`."""

from dataclasses import dataclass

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.parameters import uniform
from tests.families.spec import Edge, LogProbTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import Pair
from vernal import distributions as dist


@dataclass(frozen=True)
class Uniform(Family):
    low: mpf
    high: mpf
    has_parameter_as_bound = True

    def support(self) -> Pair:
        return self.low, self.high

    def log_prob(self, x: mpf) -> mpf:
        return -self.entropy()

    def tails(self, x: mpf) -> Pair:
        width = self.high - self.low
        return (x - self.low) / width, (self.high - x) / width

    def quantile(self, level: Pair) -> mpf:
        return self.low * level[1] + self.high * level[0]

    def entropy(self) -> mpf:
        return mp.log(self.high - self.low)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        low, width = draws.loc_and_scale().values()
        return {"low": low, "high": low + width}


SPEC = Spec(
    dist.Uniform,
    cases={
        "uniform": like(
            lambda t, u: dist.Uniform(-t, u), lambda t, u: stats.uniform(-t, t + u), kl=True
        )
    },
    tables=[Table(Uniform, [Edge({"low": -0.7, "high": 2.1}, [-1, -0.7, 2.1, 3], levels=[0, 1])])],
    stats=Stats("uniform"),
    log_prob_timings=[
        LogProbTiming({"low": uniform(-2, -1), "high": uniform(1, 2)}, peers=["numpyro", "distrax"])
    ],
)
