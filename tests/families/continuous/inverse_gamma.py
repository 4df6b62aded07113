"""The spec of `InverseGamma`."""

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.continuous.gamma import Gamma
from tests.families.parameters import scales, shapes
from tests.families.spec import Edge, LogProbTiming, Spec, Spelling, Stats, Table
from tests.reference.special import INF, Pair, log_gamma
from vernal import distributions as dist


class InverseGamma(Gamma):
    def log_prob(self, x: mpf) -> mpf:
        return super().log_prob(1 / x) - 2 * mp.log(x) if x > 0 else -mp.inf

    def tails(self, x: mpf) -> Pair:
        return super().tails(1 / x)[::-1]

    def quantile(self, level: Pair) -> mpf:
        return 1 / super().quantile(level[::-1])

    def entropy(self) -> mpf:
        a = self.concentration
        return a + mp.log(self.rate) + log_gamma(a) - (1 + a) * mp.digamma(a)


SPEC = Spec(
    dist.InverseGamma,
    cases={
        "inverse_gamma": like(
            lambda t, u: dist.InverseGamma(9 * u, 15 * t),
            lambda t, u: stats.invgamma(9 * u, 0, 15 * t),
            kl=True,
        )
    },
    tables=[
        Table(
            InverseGamma,
            [Edge({"concentration": 2.5, "rate": 3}, [-1, 0, INF], levels=[0, 1])],
            float64=False,
        )
    ],
    mode_at={"concentration": 3.0, "rate": 2.0},
    stats=Stats("invgamma", {"a": 3.5}),
    spelling=Spelling(
        tfp=lambda tfd, concentration, rate: tfd.InverseGamma(concentration, scale=rate)
    ),
    log_prob_timings=[LogProbTiming({"concentration": shapes, "rate": scales})],
)
