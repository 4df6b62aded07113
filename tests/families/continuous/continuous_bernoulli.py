"""The spec of `ContinuousBernoulli`."""

from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.continuous.relaxed_bernoulli import OfOneTrial
from tests.families.parameters import uniform
from tests.families.references import scalar
from tests.families.spec import Edge, LogProbTiming, Spec, Table
from tests.reference.draws import Draws
from tests.reference.family import Params
from tests.reference.special import ONE, ZERO, Pair, normalised
from vernal import distributions as dist


class ContinuousBernoulli(OfOneTrial):
    def mass(self, length: mpf) -> mpf:
        return mp.expm1(self.log_odds() * length) / self.log_odds() if self.log_odds() else length

    def log_prob(self, x: mpf) -> mpf:
        return self.log_odds() * x - mp.log(self.mass(ONE))

    def tails(self, x: mpf) -> Pair:
        return normalised((self.mass(x), mp.exp(self.log_odds() * x) * self.mass(1 - x)))

    def quantile(self, level: Pair) -> mpf:
        slope = self.log_odds()
        with mp.workdps(300):
            below = level[0] if level[0] < level[1] else 1 - level[1]
            return mp.log1p(below * mp.expm1(slope)) / slope if slope else below

    def entropy(self) -> mpf:
        slope = self.log_odds()
        return -self.log_prob(-1 / mp.expm1(-slope) - 1 / slope) if slope else ZERO

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return draws.choice(
            [draws.chance(), {"logits": draws.choice([-1, 1]) * draws.size(1e-7, 1e3)}]
        )


def reference(logits):
    """A truncated exponential, for logits below 0."""
    return scalar(stats.truncexpon(-logits, 0, -1 / logits))


SPEC = Spec(
    dist.ContinuousBernoulli,
    cases={
        "continuous_bernoulli": Case(
            lambda t: dist.ContinuousBernoulli(logits=t * PAIR),
            lambda t, i: reference(t * PAIR[i]),
            point=0.375,
            kl=True,
        )
    },
    tables=[
        Table(
            ContinuousBernoulli,
            [Edge({"probs": p}, [-1, 0, 0.25, 1, 2], levels=[0, 0.25, 1]) for p in (0.5, 0.75)],
        )
    ],
    log_prob_timings=[LogProbTiming({"logits": uniform(-5, 5)}, ["tfp"])],
)
