"""The spec of `LowRankMultivariateNormal`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from mpmath import mp

from tests.distributions.families import ROOT, TABLE, TRIPLE
from tests.families.cases import Case
from tests.families.multivariate.normal import ORIGIN, VectorNormal
from tests.families.parameters import CLASSES, log_uniform, uniform
from tests.families.references import gaussian
from tests.families.spec import Edge, LogProbTiming, Spec, Spelling, Table
from tests.reference.draws import Draws
from tests.reference.family import Params
from tests.reference.special import INF, Vector
from vernal import distributions as dist

FACTOR = [[1, 0], [0.5, -2], [0, 0.25], [3, 1]]


@dataclass(frozen=True)
class LowRankMultivariateNormal(VectorNormal):
    cov_factor: tuple[Vector, ...]
    cov_diag: Vector

    def covariance(self) -> Any:
        return mp.matrix(self.cov_factor) * mp.matrix(self.cov_factor).T + mp.diag(self.cov_diag)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        """In the extreme, the factor is much larger or much smaller than the diagonal."""
        spreads, ranges = [draws.scale() for _ in ORIGIN], [(1e-4, 1e-2), (10, 1e4), (10, 1e4)]
        ratio = draws.log_uniform(*draws.choice(ranges)) if draws.extreme else 1
        return {
            "loc": list(map(draws.loc, spreads)),
            "cov_factor": [[draws.gauss(0, ratio * s) for _ in FACTOR[0]] for s in spreads],
            "cov_diag": [s * s for s in spreads],
        }


def in_tfp(tfd, loc, cov_factor, cov_diag):
    return tfd.MultivariateNormalDiagPlusLowRankCovariance(loc, cov_diag, cov_factor)


SPEC = Spec(
    dist.LowRankMultivariateNormal,
    cases={
        "low_rank": Case(
            lambda t: dist.LowRankMultivariateNormal(t * TABLE, t * ROOT[:, :2], t + TRIPLE**2),
            lambda t, i: gaussian(
                t * TABLE[i], t * t * ROOT[:, :2] @ ROOT[:, :2].T + np.diag(t + TRIPLE**2)
            ),
            (3,),
        )
    },
    tables=[
        Table(
            LowRankMultivariateNormal,
            [
                Edge(
                    {"loc": ORIGIN, "cov_factor": factor, "cov_diag": [1, 2, 3, 4]},
                    densities=[ORIGIN, [0, INF, 0, -INF]],
                )
                for factor in (FACTOR, [[0, 0]] * 4)
            ],
            anchors=[
                {"loc": ORIGIN, "cov_factor": FACTOR, "cov_diag": diagonal}
                for diagonal in ([1e-8] * 4, [1e-8, 1, 1, 1], [1e8] * 4)
            ],
        )
    ],
    spelling=Spelling(tfp=in_tfp),
    log_prob_timings=[
        LogProbTiming(
            {
                "loc": uniform(-2, 2, CLASSES),
                "cov_factor": uniform(-1, 1, CLASSES, 2),
                "cov_diag": log_uniform(0.5, 2, CLASSES),
            }
        )
    ],
    notes="The covariance is `cov_factor @ cov_factor.T + diag(cov_diag)`, and `log_prob` never "
    "forms it.",
)
