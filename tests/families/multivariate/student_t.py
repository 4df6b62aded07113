"""The spec of `MultivariateStudentT`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import ROOT, TABLE
from tests.families.cases import Case
from tests.families.multivariate.normal import (
    ORIGIN,
    TIMED_SIZE,
    TRIANGLE,
    MultivariateNormal,
    shared_root,
)
from tests.families.parameters import uniform
from tests.families.references import Reference
from tests.families.spec import Edge, LogProbTiming, Spec, Spelling, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import INF, Pair, Vector, log_gamma
from tests.reference.tolerances import build
from vernal import distributions as dist


@dataclass(frozen=True)
class MultivariateStudentT(Family):
    df: mpf
    loc: Vector
    scale_tril: Any
    multivariate = True

    def log_peak(self) -> mpf:
        size, volume = len(self.loc), mp.fprod(row[i] for i, row in enumerate(self.scale_tril))
        rising = log_gamma((self.df + size) / 2) - log_gamma(self.df / 2)
        return rising - size * mp.log(self.df * mp.pi) / 2 - mp.log(volume)

    def log_prob(self, x: Vector) -> mpf:
        if not all(map(mp.isfinite, x)):
            return -mp.inf
        z = mp.lu_solve(mp.matrix(self.scale_tril), mp.matrix(x) - mp.matrix(self.loc))
        return self.log_peak() - (self.df + len(x)) / 2 * mp.log1p(mp.fdot(z, z) / self.df)

    def entropy(self) -> mpf:
        total = (self.df + len(self.loc)) / 2
        return total * (mp.digamma(total) - mp.digamma(self.df / 2)) - self.log_peak()

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        normal = build(MultivariateNormal, MultivariateNormal.draw_params(draws))
        root = mp.cholesky(normal.covariance(), tol=0).tolist()
        return {"df": draws.size(1e-2, 1e7), "loc": normal.loc, "scale_tril": root}

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> list:
        width = draws.choice([30, 1e22]) if far else 1
        noise = mp.matrix([draws.gauss(0, width) for _ in self.loc])
        return list(mp.matrix(self.loc) + mp.matrix(self.scale_tril) * noise)


def reference(df, loc, root):
    shape = root @ root.T
    joint, each = stats.multivariate_t(loc, shape, df), stats.t(df, loc, np.diag(shape) ** 0.5)
    return Reference(joint.logpdf, each.cdf, each.ppf, loc, shape * df / (df - 2), joint.entropy())


def in_tfp(tfd, df, loc, scale_tril):
    from tensorflow_probability.substrates import jax as tfp

    return tfd.MultivariateStudentTLinearOperator(
        df, loc, tfp.tf2jax.linalg.LinearOperatorLowerTriangular(scale_tril)
    )


SPEC = Spec(
    dist.MultivariateStudentT,
    cases={
        "multivariate_t": Case(
            lambda t: dist.MultivariateStudentT(7 * t, t * TABLE, ROOT + t * np.tri(3)),
            lambda t, i: reference(7 * t, t * TABLE[i], ROOT + t * np.tri(3)),
            (3,),
        )
    },
    tables=[
        Table(
            MultivariateStudentT,
            [
                Edge(
                    {"df": 3, "loc": ORIGIN, "scale_tril": TRIANGLE},
                    densities=[ORIGIN, [0, INF, 0, -INF]],
                )
            ],
        )
    ],
    stats=Stats("multivariate_t"),
    spelling=Spelling(tfp=in_tfp),
    log_prob_timings=[
        LogProbTiming(
            {"df": uniform(3, 30), "loc": uniform(-2, 2, TIMED_SIZE), "scale_tril": shared_root}
        )
    ],
)
