"""The spec of `Triangular`."""

from dataclasses import dataclass

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.parameters import locs, uniform
from tests.families.spec import Edge, LogProbTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import HALF, Pair
from vernal import distributions as dist


@dataclass(frozen=True)
class Triangular(Family):
    low: mpf
    high: mpf
    peak: mpf
    has_parameter_as_bound = True

    def support(self) -> Pair:
        return self.low, self.high

    def end(self, x: mpf) -> mpf:
        return self.low if x < self.peak or self.peak == self.high else self.high

    def height(self, x: mpf) -> mpf:
        return 2 * (x - self.end(x)) / (self.peak - self.end(x)) / (self.high - self.low)

    def log_prob(self, x: mpf) -> mpf:
        return mp.log(self.height(x))

    def tails(self, x: mpf) -> Pair:
        tail = self.height(x) * abs(x - self.end(x)) / 2
        return (tail, 1 - tail) if self.end(x) == self.low else (1 - tail, tail)

    def quantile(self, level: Pair) -> mpf:
        width = self.high - self.low
        if level[0] * width < self.peak - self.low:
            return self.low + mp.sqrt(level[0] * width * (self.peak - self.low))
        return self.high - mp.sqrt(level[1] * width * (self.high - self.peak))

    def entropy(self) -> mpf:
        return HALF + mp.log((self.high - self.low) / 2)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        low, width = draws.loc_and_scale().values()
        share = draws.choice([0, 1e-4, 1]) if draws.extreme else draws.uniform(0.1, 0.9)
        return {"low": low, "high": low + width, "peak": low + share * width}


SPEC = Spec(
    dist.Triangular,
    cases={
        "triangular": like(
            lambda t, u: dist.Triangular(-t, 2 * u, u - t / 2),
            lambda t, u: stats.triang((u + t / 2) / (2 * u + t), -t, 2 * u + t),
        )
    },
    tables=[
        Table(Triangular, [Edge({"low": 1, "high": 5, "peak": 2}, [0, 1, 2, 5, 6], levels=[0, 1])])
    ],
    mode_at={"low": -1.0, "high": 7.0, "peak": 2.0},
    stats=Stats("triang", {"c": 0.3}),
    log_prob_timings=[
        LogProbTiming({"low": uniform(-3, -2), "high": uniform(2, 3), "peak": locs}, ["tfp"])
    ],
    notes="`nn.Head` keeps the bounds of a template fixed.",
)
