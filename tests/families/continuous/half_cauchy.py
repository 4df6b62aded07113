"""The spec of `HalfCauchy`."""

import jax.numpy as jnp
from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.continuous.cauchy import Cauchy
from tests.families.continuous.half_normal import HalfNormal
from tests.families.parameters import scales
from tests.families.spec import Edge, LogProbTiming, Spec, Spelling, Stats, Table
from tests.reference.special import INF, Pair
from vernal import distributions as dist


class HalfCauchy(HalfNormal):
    whole = Cauchy

    def tails(self, x: mpf) -> Pair:
        return 2 * mp.atan2(x, self.scale) / mp.pi, 2 * mp.atan2(self.scale, x) / mp.pi

    def quantile(self, level: Pair) -> mpf:
        return self.scale * mp.sinpi(level[0] / 2) / mp.sinpi(level[1] / 2)


SPEC = Spec(
    dist.HalfCauchy,
    cases={
        "half_cauchy": like(
            lambda t, u: dist.HalfCauchy(u), lambda t, u: stats.halfcauchy(0, u), kl=True
        )
    },
    tables=[Table(HalfCauchy, [Edge({"scale": 2}, [-1, 0, INF], levels=[0, 1])])],
    mode_at={"scale": 2.0},
    stats=Stats("halfcauchy"),
    spelling=Spelling(tfp=lambda tfd, scale: tfd.HalfCauchy(jnp.zeros_like(scale), scale)),
    log_prob_timings=[LogProbTiming({"scale": scales})],
)
