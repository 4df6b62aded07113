"""The spec of `Exponential`."""

from dataclasses import dataclass

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.parameters import scales
from tests.families.spec import Edge, LogProbTiming, Sampler, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import INF, ZERO, Pair, log_first
from vernal import distributions as dist


@dataclass(frozen=True)
class Exponential(Family):
    rate: mpf

    def support(self) -> Pair:
        return ZERO, mp.inf

    def log_prob(self, x: mpf) -> mpf:
        return mp.log(self.rate) - self.rate * x

    def tails(self, x: mpf) -> Pair:
        return -mp.expm1(-self.rate * x), mp.exp(-self.rate * x)

    def quantile(self, level: Pair) -> mpf:
        return -log_first(level[::-1]) / self.rate

    def entropy(self) -> mpf:
        return 1 - mp.log(self.rate)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"rate": draws.scale()}


SPEC = Spec(
    dist.Exponential,
    cases={
        "exponential": like(
            lambda t, u: dist.Exponential(u), lambda t, u: stats.expon(0, 1 / u), kl=True
        )
    },
    tables=[Table(Exponential, [Edge({"rate": 2.5}, [-1, 0, INF], levels=[0, 1])])],
    mode_at={"rate": 2.0},
    sampler=Sampler(dist.Exponential, lambda rate: stats.expon(0, 1 / rate), [2.0]),
    stats=Stats("expon"),
    log_prob_timings=[LogProbTiming({"rate": scales})],
    quick=["conformance"],
)
