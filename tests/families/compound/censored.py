"""The spec of `Censored`."""

from dataclasses import dataclass

from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.continuous.normal import Normal
from tests.families.parameters import locs, scales
from tests.families.references import censored
from tests.families.spec import Edge, LogProbTiming, Spec, Spelling, Table
from tests.reference.draws import Draws
from tests.reference.family import Params
from tests.reference.special import INF, Pair
from vernal import distributions as dist


@dataclass(frozen=True)
class CensoredNormal(Normal):
    low: mpf
    high: mpf
    atoms = ("low", "high")

    def support(self) -> Pair:
        return self.low, self.high

    def log_prob(self, x: mpf) -> mpf:
        return mp.log(self.tails(x)[x == self.high]) if self.is_atom(x) else super().log_prob(x)

    def quantile(self, level: Pair) -> mpf:
        return min(max(super().quantile(level), self.low), self.high)

    def entropy(self) -> None:
        return None

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        low = draws.uniform(-40, 30) if draws.extreme else draws.uniform(-3, 1)
        high = low + draws.log_uniform(0.5, 40 if draws.extreme else 5)
        bounds = draws.choice([(low, high), (low, high), (low, INF), (-INF, high)])
        return draws.loc_scale_and_bounds(*bounds)


def between(low, high):
    return {"loc": 0.5, "scale": 2, "low": low, "high": high}


OVER_NORMAL = Spelling(
    vernal=lambda _, loc, scale, low=-1.0, high=1.0: dist.Censored(
        dist.Normal(loc, scale), low, high
    ),
    distrax=lambda distrax, loc, scale, low=-1.0, high=1.0: distrax.ClippedNormal(
        loc, scale, low, high
    ),
)

SPEC = Spec(
    dist.Censored,
    cases={
        "censored": Case(
            lambda t: dist.Censored(dist.Normal(t * PAIR, t), -t, 2 * t),
            lambda t, i: censored(stats.norm(t * PAIR[i], t), -t, 2 * t),
        )
    },
    tables=[
        Table(
            CensoredNormal,
            [
                Edge(between(-1, 3), [-2, -1, 3, 4], levels=[0, 0.1, 0.95, 1]),
                Edge(between(-INF, INF), [-INF, 1, INF], levels=[0, 0.25, 1]),
                Edge(between(-60, 60), [-60, 60], levels=[1e-30]),
            ],
            spelling=OVER_NORMAL,
            float64=False,
        )
    ],
    log_prob_timings=[
        LogProbTiming({"loc": locs, "scale": scales}, peers=["distrax"], spelling=OVER_NORMAL)
    ],
    examples={
        "of a normal": lambda: dist.Censored(dist.Normal(), high=1),
        "of a Weibull": lambda: dist.Censored(dist.Weibull(1, 2), high=1),
    },
)
