"""The spec of `NegativeBinomial`."""

from dataclasses import dataclass

from mpmath import mpf
from scipy import stats

from tests.families.cases import like
from tests.families.parameters import locs, shapes
from tests.families.spec import Edge, LogProbTiming, Sampler, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import Pair, beta_tails, log_gamma, xlogy
from tests.reference.sums import entropy_of, walk
from vernal import distributions as dist


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """Successes before `total_count` failures, with mean n p / (1 - p)."""

    total_count: mpf
    probs: mpf
    discrete = True

    def log_prob(self, x: mpf) -> mpf:
        n, p = self.total_count, self.probs
        ways = log_gamma(n + x) - log_gamma(n) - log_gamma(x + 1)
        return ways + xlogy(n, 1 - p) + xlogy(x, p)

    def tails(self, x: mpf) -> Pair:
        return beta_tails(self.total_count, x + 1, 1 - self.probs, self.probs)

    def entropy(self) -> mpf | None:
        n, p = self.total_count, self.probs
        return entropy_of(walk(self, n * p / (1 - p), lambda k: (n + k) * p / (k + 1)))

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"total_count": draws.size(1e-4, 1e7), "probs": draws.probability()}


SPEC = Spec(
    dist.NegativeBinomial,
    cases={
        "negative_binomial": like(
            lambda t, u: dist.NegativeBinomial(2 * t, probs=u / 4),
            lambda t, u: stats.nbinom(2 * t, 1 - u / 4),
        )
    },
    tables=[
        Table(
            NegativeBinomial,
            [
                Edge({"total_count": 2.5, "probs": 0.3}, [-1, 0, 2.5], levels=[0, 1]),
                Edge({"total_count": 2.5, "probs": 0}, [0, 1], levels=[0.5]),
            ],
            anchors=[{"total_count": n, "probs": p} for n, p in ((1e-4, 0.99), (1e7, 1e-6))],
        )
    ],
    mode_at={"total_count": 3.5, "probs": 0.7},
    sampler=Sampler(
        lambda n, p: dist.NegativeBinomial(n, probs=p),
        lambda n, p: stats.nbinom(n, 1 - p),
        [(0.05, 0.99), (1, 0.5), (1e4, 0.9), (1e8, 0.875)],
    ),
    stats=Stats("nbinom", {"n": 2.5, "p": 0.25}),
    log_prob_timings=[LogProbTiming({"total_count": shapes, "logits": locs}, label="logits")],
    notes="Counts the successes before `total_count` failures.",
)
