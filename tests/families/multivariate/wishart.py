"""The spec of `Wishart`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import MATRIX, PAIR, ROOT
from tests.families.cases import Case
from tests.families.parameters import uniform
from tests.families.references import Reference
from tests.families.spec import Edge, LogProbTiming, SamplerTiming, Spec, Spelling, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import Pair, log_gamma
from vernal import distributions as dist

SIZE = 3


@dataclass(frozen=True)
class Scatter(Family):
    scale_tril: Any
    multivariate = True

    def scale(self) -> Any:
        return mp.matrix(self.scale_tril) * mp.matrix(self.scale_tril).T

    @staticmethod
    def log_density(df: mpf, scale: Any, x: Any) -> mpf:
        if min(mp.det(x[:size, :size]) for size in range(1, SIZE + 1)) <= 0:
            return -mp.inf
        whitened = scale**-1 * x
        kernel = df * mp.log(mp.det(whitened / 2)) - (SIZE + 1) * mp.log(mp.det(x))
        gammas = mp.fsum(log_gamma((df - i) / 2) + i * mp.log(mp.pi) / 2 for i in range(SIZE))
        return (kernel - mp.fsum(whitened[i, i] for i in range(SIZE))) / 2 - gammas

    @staticmethod
    def draw_params(draws: Draws, name: str = "df") -> Params:
        root = np.eye(SIZE) + np.tril([[draws.uniform(-1, 1) for _ in range(SIZE)]] * SIZE, -1)
        root = root * [[draws.scale()] for _ in range(SIZE)]
        return {name: SIZE - 1 + draws.size(1e-2, 1e6), "scale_tril": root.tolist()}

    @staticmethod
    def bartlett(draws: Draws, df: mpf, far: bool) -> Any:
        factor = np.tril([[draws.gauss(0, 1) for _ in range(SIZE)] for _ in range(SIZE)], -1)
        squares = [0.1 + draws.gammavariate(float(df - i) / 2, 2) for i in range(SIZE)]
        return mp.matrix((factor + np.diag(squares) ** 0.5) * (3 if far else 1))


def symmetric(x: Any) -> Any:
    return (mp.matrix(x) + mp.matrix(x).T) / 2


@dataclass(frozen=True)
class Wishart(Scatter):
    df: mpf

    def log_prob(self, x: Any) -> mpf:
        return self.log_density(self.df, self.scale(), symmetric(x))

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> list:
        root = mp.matrix(self.scale_tril) * self.bartlett(draws, self.df, far)
        return (root * root.T).tolist()


def reference(df, scale):
    joint, products = stats.wishart(df, scale), np.einsum("ik,jl->ijkl", scale, scale)
    covariance = df * (products + products.swapaxes(2, 3))
    assert np.allclose(np.einsum("ijij->ij", covariance), joint.var())
    return Reference(joint.logpdf, None, None, joint.mean(), covariance, joint.entropy())


def scale_at(t):
    return MATRIX[:2, :2] + t * np.eye(2)


def shared_root(rng, batch):
    return ROOT.astype(np.float32)


POINT = [[6.0, 1.0], [1.0, 9.0]]
EDGES = [np.eye(SIZE).tolist(), (2 - np.eye(SIZE)).tolist()]
TIMED = {"df": uniform(6, 30), "scale_tril": shared_root}

SPEC = Spec(
    dist.Wishart,
    cases={
        "wishart": Case(
            lambda t: dist.Wishart(4 * t + PAIR, covariance_matrix=scale_at(t)),
            lambda t, i: reference(4 * t + PAIR[i], scale_at(t)),
            (2, 2),
            point=POINT,
            kl=True,
        )
    },
    tables=[Table(Wishart, [Edge({"df": 5, "scale_tril": ROOT.tolist()}, densities=EDGES)])],
    stats=Stats("wishart"),
    spelling=Spelling(
        numpyro=lambda npd, df, scale_tril: npd.Wishart(df, scale_tril=scale_tril),
        tfp=lambda tfd, df, scale_tril: tfd.WishartTriL(df, scale_tril),
    ),
    log_prob_timings=[LogProbTiming(TIMED)],
    sampler_timing=SamplerTiming(TIMED, None, None, peers=["numpyro", "tfp"]),
    notes="All three matrices are available as attributes.",
)
