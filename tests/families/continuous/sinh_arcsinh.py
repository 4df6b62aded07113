"""The spec of `SinhArcsinh`."""

from dataclasses import dataclass

import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.parameters import locs, scales, uniform
from tests.families.references import by_quantiles
from tests.families.spec import Edge, LogProbTiming, Spec, Table
from tests.reference.draws import Draws
from tests.reference.family import LocScale, Params
from tests.reference.special import INF, Pair, normal_log_pdf, normal_quantile, normal_tails
from vernal import distributions as dist


@dataclass(frozen=True)
class SinhArcsinh(LocScale):
    skewness: mpf
    tailweight: mpf

    def bent(self, z: mpf) -> mpf:
        unit = 2 * self.scale / mp.sinh(mp.asinh(2) * self.tailweight)
        return unit * mp.sinh((mp.asinh(z) + self.skewness) * self.tailweight)

    def source(self, x: mpf) -> mpf:
        w = self.z(x) * mp.sinh(mp.asinh(2) * self.tailweight) / 2
        return mp.sinh(mp.asinh(w) / self.tailweight - self.skewness)

    def log_prob(self, x: mpf) -> mpf:
        z = self.source(x)
        return normal_log_pdf(z) - mp.log(mp.diff(self.bent, z))

    def tails(self, x: mpf) -> Pair:
        return normal_tails(self.source(x))

    def quantile(self, level: Pair) -> mpf:
        return self.loc + self.bent(normal_quantile(level))

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        reach = 6 if draws.extreme else 2
        shape = {
            "skewness": draws.uniform(-0.5, 0.5) * reach,
            "tailweight": draws.log_uniform(1 / reach, reach),
        }
        return draws.loc_and_scale() | shape


def reference(loc, scale, skewness, tailweight):
    unit = 2 * scale / np.sinh(np.arcsinh(2) * tailweight)

    def bent(z):
        return loc + unit * np.sinh((np.arcsinh(z) + skewness) * tailweight)

    def source(x):
        return np.sinh(np.arcsinh((x - loc) / unit) / tailweight - skewness)

    def log_prob(x):
        z = source(x)
        slope = tailweight * np.hypot(unit, x - loc) / np.hypot(z, 1)
        return stats.norm.logpdf(z) - np.log(slope)

    return by_quantiles(
        log_prob, lambda x: stats.norm.cdf(source(x)), lambda q: bent(stats.norm.ppf(q))
    )


SPEC = Spec(
    dist.SinhArcsinh,
    cases={
        "sinh_arcsinh": Case(
            lambda t: dist.SinhArcsinh(t * PAIR, t, t / 3, t + PAIR / 2),
            lambda t, i: reference(t * PAIR[i], t, t / 3, t + PAIR[i] / 2),
        )
    },
    tables=[
        Table(
            SinhArcsinh,
            [
                Edge(
                    {"loc": 1, "scale": 2, "skewness": 0.5, "tailweight": 2},
                    [-INF, 1, INF],
                    levels=[0, 1],
                )
            ],
        )
    ],
    log_prob_timings=[
        LogProbTiming(
            {"loc": locs, "scale": scales, "skewness": uniform(-1, 1), "tailweight": scales},
            ["tfp"],
        )
    ],
    notes="It has no `mode`, since it may be bimodal.",
)
