"""The spec of `Gumbel`."""

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.continuous.exponential import Exponential
from tests.families.parameters import locs, scales
from tests.families.spec import Edge, LogProbTiming, Spec, Stats, Table
from tests.reference.family import LocScale
from tests.reference.special import INF, ONE, Pair, log_first
from vernal import distributions as dist


class Gumbel(LocScale):
    def log_prob(self, x: mpf) -> mpf:
        return -self.z(x) - mp.exp(-self.z(x)) - mp.log(self.scale)

    def tails(self, x: mpf) -> Pair:
        return Exponential(ONE).tails(mp.exp(-self.z(x)))[::-1]

    def quantile(self, level: Pair) -> mpf:
        return self.loc - self.scale * mp.log(-log_first(level))

    def entropy(self) -> mpf:
        return mp.log(self.scale) + mp.euler + 1


SPEC = Spec(
    dist.Gumbel,
    cases={"gumbel": like(dist.Gumbel, stats.gumbel_r, kl=True)},
    tables=[Table(Gumbel, [Edge({"loc": 0.5, "scale": 2}, [-INF, INF], [0.5], [0, 1])])],
    mode_at={"loc": 1.5, "scale": 2.0},
    stats=Stats("gumbel_r"),
    log_prob_timings=[LogProbTiming({"loc": locs, "scale": scales}, peers=["numpyro", "distrax"])],
)
