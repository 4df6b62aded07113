"""The spec of `Chi2`."""

from dataclasses import dataclass
from typing import ClassVar

from mpmath import mpf
from scipy import stats

from tests.families.cases import like
from tests.families.continuous.gamma import Gamma
from tests.families.parameters import shapes
from tests.families.spec import Edge, LogProbTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Params
from tests.reference.special import HALF, INF, ONE
from vernal import distributions as dist


@dataclass(frozen=True)
class Chi2(Gamma):
    concentration: ClassVar = property(lambda self: self.df / 2)
    rate: ClassVar = HALF
    df: mpf = ONE

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"df": draws.shape()}


SPEC = Spec(
    dist.Chi2,
    cases={"chi2": like(lambda t, u: dist.Chi2(2 * u), lambda t, u: stats.chi2(2 * u), kl=True)},
    tables=[
        Table(
            Chi2, [Edge({"df": df}, [-1, 0, INF], levels=[0, 1]) for df in (1, 2, 5)], float64=False
        )
    ],
    mode_at={"df": 2.0},
    stats=Stats("chi2", {"df": 3.0}),
    log_prob_timings=[LogProbTiming({"df": shapes})],
)
