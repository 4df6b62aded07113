"""The spec of `AsymmetricLaplace`."""

from dataclasses import dataclass

from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.parameters import locs, scales
from tests.families.references import scalar
from tests.families.spec import Edge, LogProbTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import LocScale, Params
from tests.reference.special import INF, Pair
from vernal import distributions as dist


@dataclass(frozen=True)
class AsymmetricLaplace(LocScale):
    asymmetry: mpf

    def fall(self, x: mpf) -> mpf:
        return max(self.z(x) * self.asymmetry, -self.z(x) / self.asymmetry)

    def log_prob(self, x: mpf) -> mpf:
        return -self.fall(x) + 1 - self.entropy()

    def tails(self, x: mpf) -> Pair:
        tail = mp.exp(-self.fall(x)) / (1 + self.asymmetry ** (-2 if x < self.loc else 2))
        return (tail, 1 - tail) if x < self.loc else (1 - tail, tail)

    def quantile(self, level: Pair) -> mpf:
        k, (below, above) = self.asymmetry, self.tails(self.loc)
        z = k * mp.log(level[0] / below) if level[0] < below else mp.log(above / level[1]) / k
        return self.loc + self.scale * z

    def entropy(self) -> mpf:
        return 1 + mp.log(self.scale * (self.asymmetry + 1 / self.asymmetry))

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return draws.loc_and_scale() | {"asymmetry": draws.size(1e-4, 1e4)}


SPEC = Spec(
    dist.AsymmetricLaplace,
    cases={
        "asymmetric_laplace": Case(
            lambda t: dist.AsymmetricLaplace(t * PAIR, t, t + PAIR**2 / 2),
            lambda t, i: scalar(stats.laplace_asymmetric(t + PAIR[i] ** 2 / 2, t * PAIR[i], t)),
            kl=True,
        )
    },
    tables=[
        Table(
            AsymmetricLaplace,
            [Edge({"loc": 1, "scale": 2, "asymmetry": 3}, [-INF, 1, INF], levels=[0, 1])],
        )
    ],
    mode_at={"loc": 1.5, "scale": 2.0, "asymmetry": 0.5},
    stats=Stats("laplace_asymmetric", {"kappa": 1.5}),
    log_prob_timings=[LogProbTiming({"loc": locs, "scale": scales, "asymmetry": scales})],
)
