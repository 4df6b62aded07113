"""The spec of `RelaxedBernoulli`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from mpmath import mp, mpf
from scipy import special, stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.parameters import locs, uniform
from tests.families.references import by_quantiles
from tests.families.spec import Edge, LogProbTiming, Spec, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import ONE, ZERO, Pair, sigmoids
from vernal import distributions as dist


@dataclass(frozen=True)
class OfOneTrial(Family):
    probs: Any = None
    logits: Any = None

    def support(self) -> Pair:
        return ZERO, ONE

    def log_odds(self) -> mpf:
        return self.logits if self.probs is None else mp.log(self.probs / (1 - self.probs))


@dataclass(frozen=True, kw_only=True)
class RelaxedBernoulli(OfOneTrial):
    temperature: mpf

    def log_prob(self, x: mpf) -> mpf:
        if x in (0, 1):
            return mp.sign(1 - self.temperature) * mp.inf
        return mp.log(self.temperature * mp.fprod(self.tails(x)) / (x * (1 - x)))

    def tails(self, x: mpf) -> Pair:
        return sigmoids(self.temperature * mp.log(x / (1 - x)) - self.log_odds())

    def quantile(self, level: Pair) -> mpf:
        return sigmoids((self.log_odds() + mp.log(level[0] / level[1])) / self.temperature)[0]

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"temperature": draws.size(1e-2, 1e3), **draws.chance()}


def reference(temperature, logits):
    noise = stats.logistic(logits / temperature, 1 / temperature)
    return by_quantiles(
        lambda x: noise.logpdf(special.logit(x)) - np.log(x * (1 - x)),
        lambda x: noise.cdf(special.logit(x)),
        lambda q: special.expit(noise.ppf(q)),
    )


SPEC = Spec(
    dist.RelaxedBernoulli,
    cases={
        "relaxed_bernoulli": Case(
            lambda t: dist.RelaxedBernoulli(t, logits=t * PAIR),
            lambda t, i: reference(t, t * PAIR[i]),
            point=0.375,
        )
    },
    tables=[
        Table(
            RelaxedBernoulli,
            [Edge({"temperature": t, "logits": 1}, [-1, 0, 1, 2], levels=[0, 1]) for t in (0.5, 2)],
        )
    ],
    log_prob_timings=[
        LogProbTiming({"temperature": uniform(1, 2), "logits": locs}, ["numpyro", "tfp"])
    ],
    notes="`straight_through=True` rounds the draws, and keeps their gradient.",
)
