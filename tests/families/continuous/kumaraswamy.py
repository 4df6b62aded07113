"""The spec of `Kumaraswamy`."""

from dataclasses import dataclass

import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.continuous.exponential import Exponential
from tests.families.parameters import uniform
from tests.families.references import by_quantiles
from tests.families.spec import Edge, Known, LogProbTiming, Spec, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import ONE, ZERO, Pair, xlogy
from vernal import distributions as dist


@dataclass(frozen=True)
class Kumaraswamy(Family):
    concentration1: mpf
    concentration0: mpf

    def support(self) -> Pair:
        return ZERO, ONE

    def log_prob(self, x: mpf) -> mpf:
        a, b = self.concentration1, self.concentration0
        return mp.log(a * b) + xlogy(a - 1, x) + xlogy(b - 1, 1 - x**a)

    def tails(self, x: mpf) -> Pair:
        return Exponential(self.concentration0).tails(-mp.log1p(-(x**self.concentration1)))

    def quantile(self, level: Pair) -> mpf:
        power = -mp.expm1(-Exponential(self.concentration0).quantile(level))
        return power ** (1 / self.concentration1)

    def entropy(self) -> mpf:
        a, b = self.concentration1, self.concentration0
        return 1 - 1 / b + (1 - 1 / a) * mp.harmonic(b) - mp.log(a * b)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return params(draws.size(1e-3, 1e4), draws.size(1e-3, 1e4))


def params(a, b):
    return {"concentration1": a, "concentration0": b}


def reference(a, b):
    """Its power is a beta variable."""
    power = stats.beta(1, b)
    return by_quantiles(
        lambda x: power.logpdf(x**a) + np.log(a * x ** (a - 1)),
        lambda x: power.cdf(x**a),
        lambda q: power.ppf(q) ** (1 / a),
    )


SPEC = Spec(
    dist.Kumaraswamy,
    cases={
        "kumaraswamy": Case(
            lambda t: dist.Kumaraswamy(t + PAIR**2, 2 * t),
            lambda t, i: reference(t + PAIR[i] ** 2, 2 * t),
            point=0.375,
        )
    },
    tables=[
        Table(
            Kumaraswamy,
            [
                Edge(params(*ab), [-1, 0, 1, 2], levels=[0, 1])
                for ab in ((2, 0.5), (1, 1), (0.5, 3))
            ],
        )
    ],
    mode_at=params(2.0, 5.0),
    known=[Known("mode", params([1, 2, 0.5, 1], [3, 0.5, 0.5, 1]), [0, 1, np.nan, np.nan])],
    log_prob_timings=[LogProbTiming(params(uniform(0.5, 5), uniform(1, 5)), ["numpyro", "tfp"])],
)
