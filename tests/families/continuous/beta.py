"""The spec of `Beta`."""

from dataclasses import dataclass

import jax
import numpy as np
from mpmath import mpf
from scipy import stats

from tests.families.cases import like
from tests.families.multivariate.dirichlet import Dirichlet
from tests.families.parameters import sampled_shapes, shapes
from tests.families.spec import (
    Edge,
    Known,
    LogProbTiming,
    Sampler,
    SamplerTiming,
    Spec,
    Spelling,
    Stats,
    Table,
)
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import ONE, ZERO, Pair, beta_logit_quantile, beta_tails, sigmoids
from vernal import distributions as dist


@dataclass(frozen=True)
class Beta(Family):
    concentration1: mpf
    concentration0: mpf

    def support(self) -> Pair:
        return ZERO, ONE

    def log_prob(self, x: mpf) -> mpf:
        return Dirichlet((self.concentration1, self.concentration0)).log_prob((x, 1 - x))

    def tails(self, x: mpf) -> Pair:
        return beta_tails(self.concentration1, self.concentration0, x, 1 - x)

    def quantile(self, level: Pair) -> mpf:
        return sigmoids(beta_logit_quantile(self.concentration1, self.concentration0, level))[0]

    def entropy(self) -> mpf:
        return Dirichlet((self.concentration1, self.concentration0)).entropy()

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return params(draws.shape(), draws.shape())


def params(a, b):
    return {"concentration1": a, "concentration0": b}


SPEC = Spec(
    dist.Beta,
    cases={"beta": like(dist.Beta, stats.beta, point=0.375, kl=True)},
    tables=[
        Table(
            Beta,
            [
                Edge(params(2, 3), [-0.5, 0, 1, 1.5], levels=[0, 1]),
                *(
                    Edge(params(a, b), densities=[0, 1], levels=[0, 1])
                    for a, b in ((1, 3), (3, 1), (0.5, 0.5))
                ),
            ],
            anchors=[params(1e-4, 1e-4), params(0.5, 1e6), params(1e6, 1e6)],
            float64=False,
        )
    ],
    mode_at=params(3.0, 2.0),
    known=[
        Known(
            "mode",
            params([0.5, 1, 1, 0.5, 0.5, 3], [0.5, 1, 0.5, 1, 3, 1]),
            [np.nan, np.nan, 1, 0, 0, 1],
        )
    ],
    sampler=Sampler(
        dist.Beta,
        stats.beta,
        [(1e-3, 1e-3), (0.02, 5), (0.5, 0.5), (1, 1), (3, 0.4), (2, 1e7), (1e6, 1e6)],
    ),
    stats=Stats("beta", {"a": 2.5, "b": 1.5}),
    spelling=Spelling(
        distrax=lambda distrax, concentration1, concentration0: distrax.Beta(
            concentration1, concentration0
        )
    ),
    log_prob_timings=[LogProbTiming(params(shapes, shapes), peers=["numpyro", "distrax"])],
    sampler_timing=SamplerTiming(
        params(sampled_shapes, sampled_shapes), jax.random.beta, np.random.Generator.beta
    ),
    notes="The mode is NaN where it is not unique.",
    quick=["known"],
)
