"""The spec of `Gamma`."""

from dataclasses import dataclass

import jax
import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.parameters import sampled_shapes, scales, shapes
from tests.families.spec import (
    Edge,
    LogProbTiming,
    Sampler,
    SamplerTiming,
    Spec,
    Stats,
    Table,
    around,
)
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import INF, ZERO, Pair, gamma_tails, invert, log_gamma, xlogy
from vernal import distributions as dist


@dataclass(frozen=True)
class Gamma(Family):
    concentration: mpf
    rate: mpf

    def support(self) -> Pair:
        return ZERO, mp.inf

    def log_prob(self, x: mpf) -> mpf:
        a, y = self.concentration, self.rate * x
        return xlogy(a - 1, y) - y - log_gamma(a) + mp.log(self.rate)

    def tails(self, x: mpf) -> Pair:
        return gamma_tails(self.concentration, self.rate * x)

    def quantile(self, level: Pair) -> mpf:
        a = self.concentration
        u = invert(
            lambda u: gamma_tails(a, mp.exp(u)),
            lambda u: a * u - mp.exp(u) - log_gamma(a),
            level,
            mp.log(a),
            ceiling=mp.log(2 * a + 2000),
        )
        return mp.exp(u) / self.rate

    def entropy(self) -> mpf:
        a = self.concentration
        return a + log_gamma(a) + (1 - a) * mp.digamma(a) - mp.log(self.rate)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"concentration": draws.shape(), "rate": draws.log_uniform(1e-2, 1e2)}


SPEC = Spec(
    dist.Gamma,
    cases={
        "gamma": like(
            lambda t, u: dist.Gamma(u - 0.6, t),
            lambda t, u: stats.gamma(u - 0.6, 0, 1 / t),
            kl=True,
        )
    },
    tables=[
        Table(
            Gamma,
            [
                Edge({"concentration": 2.5, "rate": 3}, [-1, 0, INF], levels=[0, 1]),
                *(Edge({"concentration": a, "rate": 3}, [0], [-1]) for a in (0.5, 1)),
            ],
            anchors=[{"concentration": a, "rate": 1} for a in (1e-4, 1e4, 1e6)],
        )
    ],
    mode_at={"concentration": 3.0, "rate": 2.0},
    sampler=Sampler(
        dist.Gamma, stats.gamma, [5e-4, 0.01, 0.3, *around(1), 1.5, 7, 100, 1e4, 1e7], float64=True
    ),
    stats=Stats("gamma", {"a": 2.5}),
    log_prob_timings=[
        LogProbTiming({"concentration": shapes, "rate": scales}, peers=["numpyro", "distrax"])
    ],
    sampler_timing=SamplerTiming(
        {"concentration": sampled_shapes},
        jax.random.gamma,
        lambda rng, a: rng.standard_gamma(a, dtype=np.float32),
        fixed={"all": {"rate": 1.0}},
        with_gradient=True,
    ),
    quick=["mode", "sampler", "stats"],
)
