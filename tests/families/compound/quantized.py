"""The spec of `Quantized`."""

from dataclasses import dataclass

import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.parameters import log_uniform, uniform
from tests.families.references import tabulated
from tests.families.spec import Edge, LogProbTiming, Spec, Spelling, Table
from tests.reference import tolerances
from tests.reference.draws import Draws
from tests.reference.family import LocScale, Params
from tests.reference.special import Pair, sigmoids
from tests.reference.sums import entropy_of
from vernal import distributions as dist


@dataclass(frozen=True)
class QuantizedLogistic(LocScale):
    """From 0 to 255, as a pixel is."""

    discrete = True

    def support(self) -> tuple[int, int]:
        return 0, 255

    def tails(self, x: mpf) -> Pair:
        return sigmoids(self.z(x))

    def log_prob(self, x: mpf) -> mpf:
        before, after = (tolerances.tails(self, k) for k in (x - 1, x))
        return mp.log(after[0] - before[0] if after[0] < before[1] else before[1] - after[1])

    def entropy(self) -> mpf:
        return entropy_of({k: mp.exp(self.log_prob(mpf(k))) for k in range(256)})

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"loc": draws.uniform(0, 255), "scale": draws.size(1e-2, 1e5)}


OVER_LOGISTIC = Spelling(
    vernal=lambda _, loc, scale: dist.Quantized(dist.Logistic(loc, scale), 0, 255),
    distrax=lambda distrax, loc, scale: distrax.Quantized(distrax.Logistic(loc, scale), 0, 255),
    tfp=lambda tfd, loc, scale: tfd.QuantizedDistribution(tfd.Logistic(loc, scale), 0.0, 255.0),
)

SPEC = Spec(
    dist.Quantized,
    cases={
        "quantized": Case(
            lambda t: dist.Quantized(dist.Logistic(2 + t * PAIR, t), 0, 9),
            lambda t, i: tabulated(
                np.diff([0, *stats.logistic.cdf(range(9), 2 + t * PAIR[i], t), 1])
            ),
            is_discrete=True,
            reparameterized=False,
        )
    },
    tables=[
        Table(
            QuantizedLogistic,
            [Edge({"loc": 3, "scale": 2}, [-1, 0, 2.5, 255, 256], levels=[0, 1])],
            spelling=OVER_LOGISTIC,
            float64=False,
        )
    ],
    log_prob_timings=[
        LogProbTiming(
            {"loc": uniform(0, 255), "scale": log_uniform(2, 30)},
            ["distrax", "tfp"],
            spelling=OVER_LOGISTIC,
        )
    ],
    examples={"of a logistic": lambda: dist.Quantized(dist.Logistic(), 0, 9)},
)
