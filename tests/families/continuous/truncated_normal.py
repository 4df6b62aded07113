"""The spec of `TruncatedNormal`."""

from dataclasses import dataclass

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.parameters import locs, scales, uniform
from tests.families.spec import Edge, LogProbTiming, Sampler, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import LocScale, Params
from tests.reference.special import (
    INF,
    Pair,
    normal_log_pdf,
    normal_mass,
    normal_quantile,
    normal_tails,
)
from vernal import distributions as dist


@dataclass(frozen=True)
class TruncatedNormal(LocScale):
    low: mpf
    high: mpf
    has_parameter_as_bound = True

    def support(self) -> Pair:
        return self.low, self.high

    def mass(self, start: mpf, stop: mpf) -> mpf:
        return normal_mass(self.z(start), self.z(stop))

    def log_prob(self, x: mpf) -> mpf:
        return normal_log_pdf(self.z(x)) - mp.log(self.scale * self.mass(*self.support()))

    def tails(self, x: mpf) -> Pair:
        total = self.mass(*self.support())
        return self.mass(self.low, x) / total, self.mass(x, self.high) / total

    def quantile(self, level: Pair) -> mpf:
        total = self.mass(*self.support())
        below = normal_tails(self.z(self.low))[0] + level[0] * total
        above = normal_tails(self.z(self.high))[1] + level[1] * total
        return self.loc + self.scale * normal_quantile((below, above))

    def entropy(self) -> mpf:
        total = self.mass(*self.support())
        a, b = (z * mp.npdf(z) if mp.isfinite(z) else 0 for z in map(self.z, self.support()))
        return mp.log(mp.sqrt(2 * mp.pi * mp.e) * self.scale * total) + (a - b) / (2 * total)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        near = draws.uniform(10, 40) if draws.extreme else draws.uniform(-3, 2)
        far = draws.choice([INF, near + draws.log_uniform(0.1, 5)])
        return draws.loc_scale_and_bounds(*draws.choice([(near, far), (-far, -near)]))


SPEC = Spec(
    dist.TruncatedNormal,
    cases={
        "truncated_normal": like(
            lambda t, u: dist.TruncatedNormal(t, u, -t, t * t),
            lambda t, u: stats.truncnorm(-2 * t / u, (t * t - t) / u, t, u),
            kl=True,
        )
    },
    tables=[
        Table(
            TruncatedNormal,
            [
                Edge({"loc": 0.5, "scale": 2, "low": -1, "high": 3}, [-2, -1, 3, 4], levels=[0, 1]),
                Edge({"loc": 0, "scale": 1, "low": 10, "high": INF}, [9, 10], [INF], [0, 1]),
                Edge({"loc": 0.5, "scale": 2, "low": -INF, "high": INF}, [1], levels=[0, 0.25, 1]),
            ],
            anchors=[
                {"loc": 0, "scale": 1, "low": low, "high": high}
                for low, high in ((10, INF), (-INF, -30), (15, 16))
            ],
        )
    ],
    mode_at={"loc": 5.0, "scale": 1.0, "low": 0.0, "high": 2.0},
    sampler=Sampler(
        lambda low, high: dist.TruncatedNormal(0.0, 1.0, low, high),
        stats.truncnorm,
        [(-1, 2), (15, 16), (-INF, -100), (3, 3.01), (-INF, INF), (-1e-5, 3e-5), (0, 0.3)],
    ),
    stats=Stats("truncnorm", {"a": -0.25, "b": INF}),
    log_prob_timings=[
        LogProbTiming({"loc": locs, "scale": scales, "low": uniform(-2, -1), "high": uniform(1, 2)})
    ],
    notes="The bounds are in the units of x, and may be infinite.",
)
