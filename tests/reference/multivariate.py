"""Reference formulas of the normal distributions of vectors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from mpmath import mp, mpf

from tests.reference.family import Family
from tests.reference.special import Vector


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


@dataclass(frozen=True)
class LowRankMultivariateNormal(VectorNormal):
    cov_factor: tuple[Vector, ...]
    cov_diag: Vector

    def covariance(self) -> Any:
        return mp.matrix(self.cov_factor) * mp.matrix(self.cov_factor).T + mp.diag(self.cov_diag)
