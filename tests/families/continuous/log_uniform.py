"""The spec of `LogUniform`."""

from dataclasses import dataclass

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.parameters import scales, uniform
from tests.families.spec import Edge, LogProbTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import Pair
from vernal import distributions as dist


@dataclass(frozen=True)
class LogUniform(Family):
    low: mpf
    high: mpf
    has_parameter_as_bound = True

    def support(self) -> Pair:
        return self.low, self.high

    def span(self) -> mpf:
        return mp.log(self.high / self.low)

    def log_prob(self, x: mpf) -> mpf:
        return -mp.log(x * self.span())

    def tails(self, x: mpf) -> Pair:
        return mp.log(x / self.low) / self.span(), mp.log(self.high / x) / self.span()

    def quantile(self, level: Pair) -> mpf:
        return self.low ** level[1] * self.high ** level[0]

    def entropy(self) -> mpf:
        return mp.log(mp.sqrt(self.low * self.high) * self.span())

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        low = draws.scale()
        return {"low": low, "high": low * (1 + draws.size(1e-3, 1e20))}


SPEC = Spec(
    dist.LogUniform,
    cases={
        "log_uniform": like(
            lambda t, u: dist.LogUniform(1.6 - t, 3 * u),
            lambda t, u: stats.loguniform(1.6 - t, 3 * u),
            kl=True,
        )
    },
    tables=[Table(LogUniform, [Edge({"low": 1, "high": 5}, [0, 1, 5, 6], levels=[0, 1])])],
    stats=Stats("loguniform", {"a": 0.25, "b": 3.0}),
    log_prob_timings=[LogProbTiming({"low": scales, "high": uniform(5, 50)})],
    notes="`nn.Head` keeps the bounds of a template fixed.",
)
