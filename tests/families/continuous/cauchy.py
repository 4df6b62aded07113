"""The spec of `Cauchy`."""

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.parameters import locs, scales
from tests.families.spec import Edge, LogProbTiming, Sampler, Spec, Stats, Table
from tests.reference.family import LocScale
from tests.reference.special import INF, Pair
from vernal import distributions as dist


class Cauchy(LocScale):
    def log_prob(self, x: mpf) -> mpf:
        return -mp.log(mp.pi * self.scale * (1 + self.z(x) ** 2))

    def tails(self, x: mpf) -> Pair:
        return mp.atan2(1, -self.z(x)) / mp.pi, mp.atan2(1, self.z(x)) / mp.pi

    def quantile(self, level: Pair) -> mpf:
        distance = mp.cospi(min(level)) / mp.sinpi(min(level))
        return self.loc + self.scale * mp.sign(level[0] - level[1]) * distance

    def entropy(self) -> mpf:
        return mp.log(4 * mp.pi * self.scale)


SPEC = Spec(
    dist.Cauchy,
    cases={"cauchy": like(dist.Cauchy, stats.cauchy, kl=True)},
    tables=[Table(Cauchy, [Edge({"loc": 0.5, "scale": 2}, [-INF, INF], [0.5], [0, 0.5, 1])])],
    mode_at={"loc": 1.5, "scale": 2.0},
    sampler=Sampler(lambda s: dist.Cauchy(0.0, s), lambda s: stats.cauchy(0, s), [1.0]),
    stats=Stats("cauchy"),
    log_prob_timings=[LogProbTiming({"loc": locs, "scale": scales})],
    notes="The mean and the variance are NaN.",
)
