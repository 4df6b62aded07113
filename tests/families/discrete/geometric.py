"""The spec of `Geometric`."""

from typing import Any

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.discrete.bernoulli import Bernoulli
from tests.families.parameters import probabilities
from tests.families.spec import Edge, LogProbTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Params
from tests.reference.special import INF, Pair, log_first, sigmoids, xlogy
from vernal import distributions as dist


class Geometric(Bernoulli):
    """Failures before the first success."""

    def support(self) -> tuple[Any, Any]:
        return 0, INF

    def log_prob(self, x: mpf) -> mpf:
        return mp.log(self.masses()[1]) + xlogy(x, self.masses()[0])

    def tails(self, x: mpf) -> Pair:
        log_sf = (x + 1) * log_first(self.masses())
        return -mp.expm1(log_sf), mp.exp(log_sf)

    def entropy(self) -> mpf:
        return super().entropy() / self.masses()[1]

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        # Rarer successes would put quantiles past float32's integers.
        logit = draws.uniform(-11, 80) if draws.extreme else draws.uniform(-3, 3)
        return draws.choice([{"logits": logit}, {"probs": sigmoids(mpf(min(logit, 15)))[0]}])


SPEC = Spec(
    dist.Geometric,
    cases={
        "geometric": like(
            lambda t, u: dist.Geometric(probs=u / 5),
            lambda t, u: stats.geom(u / 5, loc=-1),
            kl=True,
        )
    },
    tables=[
        Table(
            Geometric,
            [
                Edge({"probs": 0.3}, [-1, 0, 2.5], levels=[0, 1]),
                *(Edge(sure, [0, 1], levels=[0.5]) for sure in ({"probs": 1}, {"logits": INF})),
            ],
        )
    ],
    mode_at={"probs": 0.1},
    stats=Stats("geom", {"p": 0.25}, is_plain=False),
    log_prob_timings=[LogProbTiming({"probs": probabilities}, label="probs")],
    notes="Counts the failures before the first success.",
)
