"""The spec of `Logistic`."""

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.parameters import locs, scales
from tests.families.spec import Edge, LogProbTiming, Spec, Stats, Table
from tests.reference.family import LocScale
from tests.reference.special import INF, Pair, sigmoids
from vernal import distributions as dist


class Logistic(LocScale):
    def log_prob(self, x: mpf) -> mpf:
        return mp.log(mp.fprod(self.tails(x)) / self.scale)

    def tails(self, x: mpf) -> Pair:
        return sigmoids(self.z(x))

    def quantile(self, level: Pair) -> mpf:
        return self.loc + self.scale * mp.log(level[0] / level[1])

    def entropy(self) -> mpf:
        return mp.log(self.scale) + 2


SPEC = Spec(
    dist.Logistic,
    cases={"logistic": like(dist.Logistic, stats.logistic)},
    tables=[Table(Logistic, [Edge({"loc": 0.5, "scale": 2}, [-INF, INF], [0.5], [0, 1])])],
    mode_at={"loc": 1.5, "scale": 2.0},
    stats=Stats("logistic"),
    log_prob_timings=[LogProbTiming({"loc": locs, "scale": scales}, peers=["numpyro", "distrax"])],
)
