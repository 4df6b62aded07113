"""The spec of `Rayleigh`."""

from dataclasses import dataclass

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.continuous.exponential import Exponential
from tests.families.spec import Edge, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Params, Positive
from tests.reference.special import HALF, INF, Pair
from vernal import distributions as dist


@dataclass(frozen=True)
class Rayleigh(Positive):
    scale: mpf

    def log_prob(self, x: mpf) -> mpf:
        return mp.log(x / self.scale**2) - (x / self.scale) ** 2 / 2

    def tails(self, x: mpf) -> Pair:
        return Exponential(HALF).tails((x / self.scale) ** 2)

    def quantile(self, level: Pair) -> mpf:
        return self.scale * mp.sqrt(Exponential(HALF).quantile(level))

    def entropy(self) -> mpf:
        return 1 + mp.log(self.scale / mp.sqrt(2)) + mp.euler / 2

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"scale": draws.scale()}


SPEC = Spec(
    dist.Rayleigh,
    cases={
        "rayleigh": like(lambda t, u: dist.Rayleigh(u), lambda t, u: stats.rayleigh(0, u), kl=True)
    },
    tables=[Table(Rayleigh, [Edge({"scale": 2}, [-1, 0, INF], levels=[0, 1])])],
    mode_at={"scale": 2.5},
    stats=Stats("rayleigh"),
)
