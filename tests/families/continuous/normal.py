"""The spec of `Normal`."""

import jax
import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.parameters import locs, scales
from tests.families.references import scalar
from tests.families.spec import Edge, LogProbTiming, Sampler, SamplerTiming, Spec, Stats, Table
from tests.reference.family import LocScale
from tests.reference.special import INF, Pair, normal_log_pdf, normal_quantile, normal_tails
from vernal import distributions as dist


class Normal(LocScale):
    def log_prob(self, x: mpf) -> mpf:
        return normal_log_pdf(self.z(x)) - mp.log(self.scale)

    def tails(self, x: mpf) -> Pair:
        return normal_tails(self.z(x))

    def quantile(self, level: Pair) -> mpf:
        return self.loc + self.scale * normal_quantile(level)

    def entropy(self) -> mpf:
        return mp.log(2 * mp.pi * mp.e) / 2 + mp.log(self.scale)


SPEC = Spec(
    dist.Normal,
    cases={
        "normal": Case(
            lambda t: dist.Normal(t * PAIR, t + 0.5),
            lambda t, i: scalar(stats.norm(t * PAIR[i], t + 0.5)),
            kl=True,
        )
    },
    tables=[Table(Normal, [Edge({"loc": 0.5, "scale": 2}, [-INF, INF], [0.5], [0, 0.5, 1])])],
    sampler=Sampler(lambda s: dist.Normal(0.0, s), lambda s: stats.norm(0, s), [1.0], float64=True),
    stats=Stats("norm"),
    log_prob_timings=[LogProbTiming({"loc": locs, "scale": scales}, peers=["numpyro", "distrax"])],
    sampler_timing=SamplerTiming(
        {"loc": locs, "scale": scales},
        lambda key, m, s: m + s * jax.random.normal(key, m.shape),
        lambda rng, m, s: m + s * rng.standard_normal(m.shape, np.float32),
    ),
    quick=["table", "kl", "sampler", "stats", "methods"],
)
