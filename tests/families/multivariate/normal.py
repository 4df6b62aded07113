"""The spec of `MultivariateNormal`."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from mpmath import mp, mpf

from tests.distributions.families import MATRIX, ROOT, TABLE
from tests.families.cases import Case
from tests.families.parameters import uniform
from tests.families.references import gaussian
from tests.families.spec import Edge, LogProbTiming, Spec, Spelling, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import INF, Pair, Vector
from vernal import distributions as dist

ORIGIN = [0, 0, 0, 0]  # Every row has this length: each further one would be one more compilation.
TRIANGLE = [[2, 0, 0, 0], [1, 3, 0, 0], [0, -1, 0.5, 0], [4, 0, 1, 1]]
TIMED_SIZE = 32


@dataclass(frozen=True)
class VectorNormal(Family):
    loc: Vector
    multivariate = True

    def covariance(self) -> Any:
        raise NotImplementedError

    def log_peak(self) -> mpf:
        return -mp.log(mp.det(2 * mp.pi * self.covariance())) / 2

    def log_prob(self, x: Vector) -> mpf:
        if not all(map(mp.isfinite, x)):
            return -mp.inf
        gap = mp.matrix(x) - mp.matrix(self.loc)
        return self.log_peak() - mp.fdot(gap, mp.lu_solve(self.covariance(), gap)) / 2

    def entropy(self) -> mpf:
        return mpf(len(self.loc)) / 2 - self.log_peak()

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> Any:
        noise = mp.matrix([draws.gauss(0, 30 if far else 1) for _ in self.loc])
        return list(mp.matrix(self.loc) + mp.cholesky(self.covariance()) * noise)


@dataclass(frozen=True)
class MultivariateNormal(VectorNormal):
    covariance_matrix: Any = None
    precision_matrix: Any = None
    scale_tril: Any = None

    def covariance(self) -> Any:
        if self.scale_tril:
            return mp.matrix(self.scale_tril) * mp.matrix(self.scale_tril).T
        given = mp.matrix(self.covariance_matrix or self.precision_matrix)
        symmetric = (given + given.T) / 2
        return symmetric if self.covariance_matrix else symmetric**-1

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        """One of the three matrices. In the extreme, two coordinates are nearly tied."""
        size, spreads = len(ORIGIN), [draws.scale() for _ in ORIGIN]
        root = mp.eye(size)
        for i in range(size):
            for j in range(i):
                root[i, j] = draws.uniform(-1, 1)
        if draws.extreme:
            root[size - 1, size - 1] = draws.log_uniform(1e-2, 1)
        root = mp.diag(spreads) * root
        forms = {
            "scale_tril": root,
            "covariance_matrix": root * root.T,
            "precision_matrix": (root * root.T) ** -1,
        }
        name = draws.choice(list(forms))
        return {"loc": list(map(draws.loc, spreads)), name: forms[name].tolist()}


def spd(t):
    return MATRIX + t * np.eye(3)


def given_as(name, matrix, covariance, **options):
    return Case(
        lambda t: dist.MultivariateNormal(t * TABLE, **{name: matrix(t)}),
        lambda t, i: gaussian(t * TABLE[i], covariance(matrix(t))),
        (3,),
        **options,
    )


def in_distrax(distrax, loc, covariance_matrix=None, scale_tril=None, precision_matrix=None):
    if precision_matrix is not None:
        raise NotImplementedError
    if scale_tril is not None:
        return distrax.MultivariateNormalTri(loc, scale_tril)
    return distrax.MultivariateNormalFullCovariance(loc, covariance_matrix)


def in_tfp(tfd, loc, covariance_matrix=None, scale_tril=None, precision_matrix=None):
    from tensorflow_probability.substrates import jax as tfp

    if scale_tril is not None:
        return tfd.MultivariateNormalTriL(loc, scale_tril)
    if covariance_matrix is not None:
        return tfd.MultivariateNormalFullCovariance(loc, covariance_matrix)
    factor = tfp.tf2jax.linalg.LinearOperatorLowerTriangular(jnp.linalg.cholesky(precision_matrix))
    return tfp.experimental.distributions.MultivariateNormalPrecisionFactorLinearOperator(
        loc, precision_factor=factor
    )


def shared_root(rng, batch):
    lower = np.tril(uniform(-0.2, 0.2, TIMED_SIZE, TIMED_SIZE)(rng, ()))
    return lower + np.eye(TIMED_SIZE, dtype=np.float32)


SPEC = Spec(
    dist.MultivariateNormal,
    cases={
        "by_covariance": given_as("covariance_matrix", spd, lambda m: m, kl=True),
        "by_precision": given_as("precision_matrix", spd, np.linalg.inv, kl=True, is_variant=True),
        "by_scale_tril": given_as(
            "scale_tril", lambda t: ROOT + t * np.tri(3), lambda m: m @ m.T, is_variant=True
        ),
    },
    tables=[
        Table(
            MultivariateNormal,
            [Edge({"loc": ORIGIN, "scale_tril": TRIANGLE}, densities=[ORIGIN, [0, INF, 0, -INF]])],
        )
    ],
    stats=Stats("multivariate_normal"),
    spelling=Spelling(distrax=in_distrax, tfp=in_tfp),
    log_prob_timings=[
        LogProbTiming(
            {"loc": uniform(-2, 2, TIMED_SIZE), "scale_tril": shared_root},
            peers=["numpyro", "distrax"],
        )
    ],
    notes="All three matrices are available as attributes.",
    quick=["kl"],
)
