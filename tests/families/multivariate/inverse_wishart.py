"""The spec of `InverseWishart`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from mpmath import mp, mpf
from scipy import special, stats

from tests.distributions.families import PAIR, ROOT
from tests.families.cases import Case
from tests.families.multivariate.wishart import (
    EDGES,
    SIZE,
    Scatter,
    scale_at,
    shared_root,
    symmetric,
)
from tests.families.parameters import uniform
from tests.families.references import Reference
from tests.families.spec import Edge, LogProbTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Params
from tests.reference.special import Pair
from vernal import distributions as dist


@dataclass(frozen=True)
class InverseWishart(Scatter):
    concentration: mpf

    def log_prob(self, x: Any) -> mpf:
        inverse = symmetric(x) ** -1
        log_density = self.log_density(self.concentration, self.scale() ** -1, inverse)
        return log_density + (SIZE + 1) * mp.log(abs(mp.det(inverse)))

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return Scatter.draw_params(draws, "concentration")

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> list:
        root = mp.matrix(self.scale_tril) * self.bartlett(draws, self.concentration, far).T ** -1
        return (root * root.T).tolist()


def reference(df, scale):
    """The covariance is that of von Rosen (1988). The inverse is a Wishart matrix."""
    joint, crossed, m = stats.invwishart(df, scale), np.einsum("ik,jl->ijkl", scale, scale), df - 2
    top = 2 * np.multiply.outer(scale, scale) + (m - 1) * (crossed + crossed.swapaxes(2, 3))
    covariance = top / (m * (m - 1) ** 2 * (m - 3))
    assert np.allclose(np.einsum("ijij->ij", covariance), joint.var())
    inverse = stats.wishart(df, np.linalg.inv(scale))
    mean_log = special.digamma([df / 2, (df - 1) / 2]).sum() - np.linalg.slogdet(scale / 2)[1]
    return Reference(
        joint.logpdf, None, None, joint.mean(), covariance, inverse.entropy() - 3 * mean_log
    )


SPEC = Spec(
    dist.InverseWishart,
    cases={
        "inverse_wishart": Case(
            lambda t: dist.InverseWishart(12 * t + PAIR, scale_matrix=scale_at(t)),
            lambda t, i: reference(12 * t + PAIR[i], scale_at(t)),
            (2, 2),
            point=[[0.25, 0.125], [0.125, 0.5]],
            kl=True,
        )
    },
    tables=[
        Table(
            InverseWishart,
            [Edge({"concentration": 5, "scale_tril": ROOT.tolist()}, densities=EDGES)],
        )
    ],
    stats=Stats("invwishart"),
    log_prob_timings=[LogProbTiming({"concentration": uniform(6, 30), "scale_tril": shared_root})],
    notes="All three matrices are available as attributes.",
)
