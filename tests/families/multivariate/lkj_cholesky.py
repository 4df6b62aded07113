"""The spec of `LKJCholesky`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from mpmath import mp, mpf
from scipy import special, stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.parameters import uniform
from tests.families.references import Reference
from tests.families.spec import Edge, LogProbTiming, Sampler, SamplerTiming, Spec, Spelling, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import ZERO, Pair, log_beta
from vernal import distributions as dist

SIZE = 4


@dataclass(frozen=True)
class LKJCholesky(Family):
    concentration: mpf
    multivariate = True

    def log_prob(self, x: Any) -> mpf:
        """With the constant of Lewandowski, Kurowicka and Joe (2009), equation 16."""
        if any(abs(mp.norm(row) - 1) > 1e-3 for row in x):
            return -mp.inf
        total = ZERO
        for k in range(1, SIZE):
            rest, shape = SIZE - k, self.concentration + mpf(SIZE - k - 1) / 2
            total += (rest - 1 + 2 * self.concentration - 2) * mp.log(x[k][k])
            total -= rest * (
                (2 * self.concentration - 2 + rest) * mp.log(2) + log_beta(shape, shape)
            )
        return total

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"concentration": draws.shape()}

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> list:
        width = (1e3 if far else 1) / float(1 + self.concentration) ** 0.5
        rows = np.eye(SIZE) + np.tril(
            [[draws.gauss(0, width) for _ in range(SIZE)] for _ in range(SIZE)], -1
        )
        return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).tolist()


def reference(c):
    """Of two rows, whose correlation is a beta variable on (-1, 1)."""
    correlation = stats.beta(c, c, -1, 2)
    diagonal, squared = np.exp(special.betaln(c + 0.5, 0.5) - special.betaln(c, 0.5)), c / (c + 0.5)
    covariance = np.diag([0, 0, correlation.var(), squared - diagonal**2]).reshape(2, 2, 2, 2)
    mean = np.diag([1, diagonal])
    return Reference(
        lambda x: correlation.logpdf(x[1, 0]), None, None, mean, covariance, correlation.entropy()
    )


def of_size(name):
    return lambda module, concentration: getattr(module, name)(SIZE, concentration)


SPEC = Spec(
    dist.LKJCholesky,
    cases={
        "lkj": Case(
            lambda t: dist.LKJCholesky(2, t + PAIR**2),
            lambda t, i: reference(t + PAIR[i] ** 2),
            (2, 2),
            point=[[1.0, 0.0], [0.6, 0.8]],
            kl=True,
        )
    },
    tables=[
        Table(
            LKJCholesky,
            [Edge({"concentration": 2}, densities=[np.eye(SIZE).tolist(), np.tri(SIZE).tolist()])],
        )
    ],
    sampler=Sampler(
        lambda c: dist.LKJCholesky(5, c),
        lambda c: stats.beta(c + 1.5, c + 1.5, -1, 2),  # Every correlation has this law.
        [0.05, 1, 300],
        read=lambda x: (x[..., 4, :] * x[..., 2, :]).sum(-1),
    ),
    spelling=Spelling(
        vernal=of_size("LKJCholesky"), numpyro=of_size("LKJCholesky"), tfp=of_size("CholeskyLKJ")
    ),
    log_prob_timings=[LogProbTiming({"concentration": uniform(1, 5)})],
    sampler_timing=SamplerTiming(
        {"concentration": uniform(1, 5)}, None, None, peers=["numpyro", "tfp"]
    ),
)
