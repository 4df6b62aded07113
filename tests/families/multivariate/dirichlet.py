"""The spec of `Dirichlet`."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import TABLE
from tests.families.cases import Case
from tests.families.parameters import CLASSES, log_uniform
from tests.families.references import shares
from tests.families.spec import (
    Edge,
    Known,
    LogProbTiming,
    Sampler,
    SamplerTiming,
    Spec,
    Stats,
    Table,
)
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import Pair, Vector, log_beta, normalised, xlogy
from vernal import distributions as dist


@dataclass(frozen=True)
class Dirichlet(Family):
    concentration: Vector
    multivariate = True

    def log_prob(self, x: Vector) -> mpf:
        if min(x) < 0 or abs(mp.fsum(x) - 1) > 1e-3:
            return -mp.inf
        terms = (xlogy(a - 1, p) for a, p in zip(self.concentration, normalised(x), strict=True))
        return mp.fsum(terms) - log_beta(*self.concentration)

    def entropy(self) -> mpf:
        total = mp.digamma(mp.fsum(self.concentration))
        terms = ((a - 1) * (total - mp.digamma(a)) for a in self.concentration)
        return mp.fsum(terms) + log_beta(*self.concentration)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"concentration": [draws.shape() for _ in range(draws.length())]}

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> Any:
        weights = [
            draws.gammavariate(1.0 if far else float(a), 1) + 1e-30 for a in self.concentration
        ]
        return [1e-30, *draws.simplex(weights[1:])] if far else draws.simplex(weights)


def numpy_draws(rng, a):
    parts = rng.standard_gamma(a, dtype=np.float32)
    return parts / parts.sum(-1, keepdims=True)


SPEC = Spec(
    dist.Dirichlet,
    cases={
        "dirichlet": Case(
            lambda t: dist.Dirichlet(t + TABLE**2),
            lambda t, i: shares(t + TABLE[i] ** 2),
            (3,),
            point=[0.25, 0.125, 0.625],
            kl=True,
        )
    },
    tables=[
        Table(
            Dirichlet,
            [
                Edge({"concentration": [1, 2, 3]}, densities=[[0, 0.25, 0.75], [0.25, 0, 0.75]]),
                Edge({"concentration": [0.5, 2, 3]}, densities=[[0, 0.25, 0.75], [0.5, 0.5, 0.5]]),
                Edge({"concentration": [1, 1, 1]}, densities=[[0, 0, 1], [-0.25, 0.5, 0.75]]),
            ],
            anchors=[{"concentration": [a] * 3} for a in (1e-4, 1e6)],
            float64=False,
        )
    ],
    known=[
        Known("mode", {"concentration": [[2, 1, 4], [0.5, 2, 2]]}, [[0.25, 0, 0.75], [np.nan] * 3])
    ],
    sampler=Sampler(
        lambda a, b: dist.Dirichlet(np.stack([b, a, b], -1)),
        lambda a, b: stats.beta(a, 2 * b),
        [(1e-3, 1e-3), (0.5, 2), (1e5, 1e6)],
        read=lambda draws: draws[..., 1],
    ),
    stats=Stats("dirichlet"),
    log_prob_timings=[
        LogProbTiming(
            {"concentration": log_uniform(0.5, 100, CLASSES)}, peers=["numpyro", "distrax"]
        )
    ],
    sampler_timing=SamplerTiming(
        {"concentration": log_uniform(0.1, 100, CLASSES)}, jax.random.dirichlet, numpy_draws
    ),
    notes="A value must sum to 1 within 0.001, or within rounding error in half precision.",
)
