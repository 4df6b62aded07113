"""The spec of `GeneralizedNormal`."""

from dataclasses import dataclass

import jax
from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.continuous.gamma import Gamma
from tests.families.parameters import locs, scales, uniform
from tests.families.spec import Edge, LogProbTiming, Sampler, SamplerTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import LocScale, Params
from tests.reference.special import HALF, INF, ONE, Pair, gamma_tails, log_gamma
from vernal import distributions as dist


@dataclass(frozen=True)
class GeneralizedNormal(LocScale):
    power: mpf

    def log_prob(self, x: mpf) -> mpf:
        return 1 / self.power - abs(self.z(x)) ** self.power - self.entropy()

    def tails(self, x: mpf) -> Pair:
        if x == self.loc:
            return HALF, HALF
        tail = gamma_tails(1 / self.power, abs(self.z(x)) ** self.power)[1] / 2
        return (tail, 1 - tail) if x < self.loc else (1 - tail, tail)

    def quantile(self, level: Pair) -> mpf:
        tail = 2 * min(level)
        distance = Gamma(1 / self.power, ONE).quantile((1 - tail, tail)) ** (1 / self.power)
        return self.loc + self.scale * mp.sign(level[0] - level[1]) * distance

    def entropy(self) -> mpf:
        return 1 / self.power + mp.log(2 * self.scale) + log_gamma(1 + 1 / self.power)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        power = draws.choice([0.15, 30, 300]) if draws.extreme else draws.log_uniform(0.5, 8)
        return draws.loc_and_scale() | {"power": power}


SPEC = Spec(
    dist.GeneralizedNormal,
    cases={
        "generalized_normal": like(
            lambda t, u: dist.GeneralizedNormal(t, u, 2 * u - t),
            lambda t, u: stats.gennorm(2 * u - t, t, u),
        )
    },
    tables=[
        Table(
            GeneralizedNormal,
            [Edge({"loc": 1, "scale": 2, "power": 3}, [-INF, 1, INF], levels=[0, 1])],
        )
    ],
    sampler=Sampler(lambda p: dist.GeneralizedNormal(0.0, 1.0, p), stats.gennorm, [0.2, 1.5, 50]),
    stats=Stats("gennorm", {"beta": 1.5}),
    log_prob_timings=[
        LogProbTiming({"loc": locs, "scale": scales, "power": uniform(0.7, 4)}, ["tfp"])
    ],
    sampler_timing=SamplerTiming(
        {"power": uniform(0.7, 4)},
        lambda key, p: jax.random.generalized_normal(key, p, p.shape),
        lambda rng, p: rng.uniform(-1, 1, p.shape) * rng.standard_gamma(1 + 1 / p) ** (1 / p),
        fixed={"all": {"loc": 0.0, "scale": 1.0}},
        peers=["jax", "tfp"],
    ),
)
