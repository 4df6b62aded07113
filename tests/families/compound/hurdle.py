"""The spec of `Hurdle`."""

from dataclasses import dataclass

import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.compound.zero_inflated import ZeroInflatedPoisson
from tests.families.discrete.poisson import Poisson
from tests.families.parameters import probabilities, rates
from tests.families.references import tabulated
from tests.families.spec import Edge, LogProbTiming, Spec, Spelling, Table
from tests.reference.special import Pair
from vernal import distributions as dist

COUNTS = np.arange(200)


@dataclass(frozen=True)
class HurdlePoisson(ZeroInflatedPoisson):
    def log_prob(self, x: mpf) -> mpf:
        kept, zero = self.shares()
        if x == 0:
            return mp.log(zero)
        return Poisson(self.rate).log_prob(x) + mp.log(kept / -mp.expm1(-self.rate))

    def tails(self, x: mpf) -> Pair:
        (kept, zero), (below, above) = self.shares(), Poisson(self.rate).tails(x)
        share = kept / -mp.expm1(-self.rate)
        return zero + share * (x > 0) * (below - mp.exp(-self.rate)), share * above

    def entropy(self) -> None:
        return None


OVER_POISSON = Spelling(
    vernal=lambda _, rate, **gate: dist.Hurdle(dist.Poisson(rate), **gate),
    numpyro=lambda npd, rate, **gate: npd.HurdleDistribution(npd.Poisson(rate), **gate),
)

SPEC = Spec(
    dist.Hurdle,
    cases={
        "hurdle": Case(
            lambda t: dist.Hurdle(dist.Geometric(probs=t / (4 + PAIR)), gate=t / 5),
            lambda t, i: tabulated(
                t / 5 * (COUNTS == 0) + (1 - t / 5) * stats.geom.pmf(COUNTS, t / (4 + PAIR[i]))
            ),
            is_discrete=True,
            reparameterized=False,
        )
    },
    tables=[
        Table(
            HurdlePoisson,
            [Edge({"rate": 3.5, "gate": 0.01}, [-1, 0, 2.5], levels=[0, 0.2, 1])],
            spelling=OVER_POISSON,
            float64=False,
        )
    ],
    log_prob_timings=[LogProbTiming({"rate": rates, "gate": probabilities}, spelling=OVER_POISSON)],
    examples={"of a geometric": lambda: dist.Hurdle(dist.Geometric(probs=0.5), gate=0.5)},
)
