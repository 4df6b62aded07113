"""The spec of `Laplace`."""

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.parameters import locs, scales
from tests.families.spec import Edge, LogProbTiming, Spec, Stats, Table
from tests.reference.family import LocScale
from tests.reference.special import INF, Pair
from vernal import distributions as dist


class Laplace(LocScale):
    def log_prob(self, x: mpf) -> mpf:
        return -abs(self.z(x)) - mp.log(2 * self.scale)

    def tails(self, x: mpf) -> Pair:
        tail = mp.exp(-abs(self.z(x))) / 2
        return (tail, 1 - tail) if x < self.loc else (1 - tail, tail)

    def quantile(self, level: Pair) -> mpf:
        distance = -mp.log(2 * min(level))
        return self.loc + self.scale * mp.sign(level[0] - level[1]) * distance

    def entropy(self) -> mpf:
        return 1 + mp.log(2 * self.scale)


SPEC = Spec(
    dist.Laplace,
    cases={"laplace": like(dist.Laplace, stats.laplace, kl=True)},
    tables=[Table(Laplace, [Edge({"loc": 0.5, "scale": 2}, [-INF, INF], [0.5], [0, 0.5, 1])])],
    mode_at={"loc": 1.5, "scale": 2.0},
    stats=Stats("laplace"),
    log_prob_timings=[LogProbTiming({"loc": locs, "scale": scales}, peers=["numpyro", "distrax"])],
)
