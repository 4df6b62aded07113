"""The spec of `RelaxedOneHotCategorical`."""

from dataclasses import dataclass

import numpy as np
from mpmath import mp, mpf
from scipy import special

from tests.distributions.families import TABLE
from tests.families.cases import Case
from tests.families.parameters import class_logits, scales
from tests.families.references import Reference
from tests.families.spec import Edge, LogProbTiming, Spec, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import Pair, Vector, normalised
from vernal import distributions as dist


@dataclass(frozen=True)
class RelaxedOneHotCategorical(Family):
    temperature: mpf
    logits: Vector
    multivariate = True

    def log_prob(self, x: Vector) -> mpf:
        if min(x) < 0 or abs(mp.fsum(x) - 1) > 1e-3:
            return -mp.inf
        scores = [mp.exp(w) / p**self.temperature for w, p in zip(self.logits, x, strict=True)]
        front = mp.factorial(len(x) - 1) * self.temperature ** (len(x) - 1)
        return mp.log(front * mp.fprod(normalised(scores)) / mp.fprod(x))

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        reach = 80 if draws.extreme else 3
        logits = [draws.uniform(-reach, reach) for _ in range(4)]
        return {"temperature": draws.size(1e-2, 1e3), "logits": logits}

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> list:
        weights = [draws.expovariate(1) for _ in self.logits]
        return [1e-30, *draws.simplex(weights[1:])] if far else draws.simplex(weights)


def reference(temperature, logits):
    def log_prob(x):
        scores = special.log_softmax(logits - temperature * np.log(x))
        return np.log(2 * temperature**2) + np.sum(scores - np.log(x))

    return Reference(log_prob)


SPEC = Spec(
    dist.RelaxedOneHotCategorical,
    cases={
        "relaxed_one_hot": Case(
            lambda t: dist.RelaxedOneHotCategorical(t, logits=t * TABLE / 2),
            lambda t, i: reference(t, t * TABLE[i] / 2),
            (3,),
            point=[0.25, 0.125, 0.625],
        )
    },
    tables=[
        Table(
            RelaxedOneHotCategorical,
            [Edge({"temperature": 0.5, "logits": [0, 1, 2, 3]}, densities=[[0.5] * 4])],
        )
    ],
    log_prob_timings=[LogProbTiming({"temperature": scales, "logits": class_logits}, ["tfp"])],
    notes="`straight_through=True` rounds the draws, and keeps their gradient.",
)
