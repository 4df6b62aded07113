"""The spec of `HalfNormal`."""

from dataclasses import dataclass
from typing import ClassVar

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.continuous.normal import Normal
from tests.families.parameters import scales
from tests.families.spec import Edge, LogProbTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Params, Positive
from tests.reference.special import HALF, INF, ZERO, Pair, normal_quantile
from vernal import distributions as dist


@dataclass(frozen=True)
class HalfNormal(Positive):
    scale: mpf
    whole: ClassVar[type] = Normal

    def log_prob(self, x: mpf) -> mpf:
        return self.whole(ZERO, self.scale).log_prob(x) + mp.log(2)

    def tails(self, x: mpf) -> Pair:
        return mp.erf(x / self.scale / mp.sqrt(2)), mp.erfc(x / self.scale / mp.sqrt(2))

    def quantile(self, level: Pair) -> mpf:
        if level[0] < HALF:
            return self.scale * mp.sqrt(2) * mp.erfinv(level[0])
        return -self.scale * normal_quantile((level[1] / 2, 1 - level[1] / 2))

    def entropy(self) -> mpf:
        return self.whole(ZERO, self.scale).entropy() - mp.log(2)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"scale": draws.scale()}


SPEC = Spec(
    dist.HalfNormal,
    cases={
        "half_normal": like(
            lambda t, u: dist.HalfNormal(u), lambda t, u: stats.halfnorm(0, u), kl=True
        )
    },
    tables=[Table(HalfNormal, [Edge({"scale": 2}, [-1, 0, INF], levels=[0, 1])])],
    mode_at={"scale": 2.0},
    stats=Stats("halfnorm"),
    log_prob_timings=[LogProbTiming({"scale": scales})],
)
