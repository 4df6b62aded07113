"""The spec of `GeneralizedPareto`."""

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.continuous.exponential import Exponential
from tests.families.continuous.generalized_extreme_value import TIMED, TailIndexed, shaped
from tests.families.spec import Edge, Known, LogProbTiming, Spec, Stats, Table
from tests.reference.special import INF, ONE, Pair
from vernal import distributions as dist


class GeneralizedPareto(TailIndexed):
    def support(self) -> Pair:
        return self.loc, self.end(1)

    def log_prob(self, x: mpf) -> mpf:
        return -(1 + self.concentration) * self.reduced(x) - mp.log(self.scale)

    def tails(self, x: mpf) -> Pair:
        return Exponential(ONE).tails(self.reduced(x))

    def quantile(self, level: Pair) -> mpf:
        return self.at_reduced(Exponential(ONE).quantile(level))

    def entropy(self) -> mpf:
        return mp.log(self.scale) + self.concentration + 1


SPEC = Spec(
    dist.GeneralizedPareto,
    cases={
        "generalized_pareto": like(
            lambda t, u: dist.GeneralizedPareto(-t, u, (u - 1.75) / 5),
            lambda t, u: stats.genpareto((u - 1.75) / 5, -t, u),
        )
    },
    tables=[
        Table(
            GeneralizedPareto,
            [Edge(shaped(c), [0, 1, 6, INF], levels=[0, 1]) for c in (-0.5, 0, 0.5)],
        )
    ],
    known=[Known("mode", shaped(-2), 2.0), Known("mean", shaped(1), INF)],
    stats=Stats("genpareto", {"c": 0.2}),
    log_prob_timings=[LogProbTiming(TIMED, ["tfp"])],
    notes="`loc` is never learned. `nn.Head` takes it from a template, or uses 0.",
)
