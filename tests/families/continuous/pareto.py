"""The spec of `Pareto`."""

from dataclasses import dataclass

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.continuous.exponential import Exponential
from tests.families.parameters import scales
from tests.families.spec import Edge, Known, LogProbTiming, Sampler, Spec, Spelling, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import INF, ONE, Pair
from vernal import distributions as dist


@dataclass(frozen=True)
class Pareto(Family):
    scale: mpf
    alpha: mpf
    has_parameter_as_bound = True

    def support(self) -> Pair:
        return self.scale, mp.inf

    def log_prob(self, x: mpf) -> mpf:
        return mp.log(self.alpha / x) + self.alpha * mp.log(self.scale / x)

    def tails(self, x: mpf) -> Pair:
        return Exponential(self.alpha).tails(mp.log(x / self.scale))

    def quantile(self, level: Pair) -> mpf:
        return self.scale * mp.exp(Exponential(ONE).quantile(level) / self.alpha)

    def entropy(self) -> mpf:
        return mp.log(self.scale / self.alpha) + 1 / self.alpha + 1

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"scale": draws.scale(), "alpha": draws.size(1e-2, 1e5)}


SPEC = Spec(
    dist.Pareto,
    cases={
        "pareto": like(
            lambda t, u: dist.Pareto(2 - t, 4 + u),
            lambda t, u: stats.pareto(4 + u, 0, 2 - t),
            kl=True,
        )
    },
    tables=[Table(Pareto, [Edge({"scale": 2, "alpha": 3}, [-1, 0, 1, 2, INF], levels=[0, 1])])],
    known=[
        Known("mode", {"scale": 3.0, "alpha": 2.0}, 3.0),
        Known("mean", {"scale": 3.0, "alpha": 1.0}, float("inf")),
        Known("variance", {"scale": 3.0, "alpha": 2.0}, float("inf")),
    ],
    sampler=Sampler(dist.Pareto, lambda s, a: stats.pareto(a, 0, s), [(1, 0.25), (3, 40)]),
    stats=Stats("pareto", {"b": 4.5}),
    spelling=Spelling(tfp=lambda tfp, scale, alpha: tfp.Pareto(alpha, scale)),
    log_prob_timings=[LogProbTiming({"scale": scales, "alpha": scales})],
    notes="`nn.Head` keeps the `scale` of a template fixed.",
)
