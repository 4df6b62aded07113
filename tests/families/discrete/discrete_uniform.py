"""The spec of `DiscreteUniform`."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import Case
from tests.families.parameters import counts
from tests.families.references import scalar
from tests.families.spec import Edge, LogProbTiming, Sampler, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import Pair, normalised
from vernal import distributions as dist


@dataclass(frozen=True)
class DiscreteUniform(Family):
    low: mpf
    high: mpf
    discrete = True
    integer_params = ("low", "high")

    def support(self) -> Pair:
        return self.low, self.high

    def log_prob(self, x: mpf) -> mpf:
        return -self.entropy()

    def tails(self, x: mpf) -> Pair:
        return normalised((x - self.low + 1, self.high - x))

    def quantile(self, level: Pair) -> mpf:
        return self.low + mp.ceil(level[0] * (self.high - self.low + 1)) - 1

    def entropy(self) -> mpf:
        return mp.log(self.high - self.low + 1)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        low = draws.choice([0, -draws.trials()])
        return {"low": low, "high": low + draws.trials()}


SPEC = Spec(
    dist.DiscreteUniform,
    cases={
        "discrete_uniform": Case(
            lambda t: dist.DiscreteUniform(-2, np.array([3, 8]) + jnp.int32(0 * t)),
            lambda t, i: scalar(stats.randint(-2, [4, 9][i])),
            is_discrete=True,
            reparameterized=False,
        )
    },
    tables=[
        Table(
            DiscreteUniform,
            [
                Edge({"low": -1, "high": 4}, [-2, -1, 0.5, 4, 5], levels=[0, 1]),
                Edge({"low": 3, "high": 3}, [3], [4], [0.5]),
            ],
        )
    ],
    sampler=Sampler(
        lambda low, high: dist.DiscreteUniform(low.astype(np.int32), high.astype(np.int32)),
        lambda low, high: stats.randint(low, high + 1),
        [(-3, 3), (-2e9, 2e9)],
    ),
    stats=Stats("randint", {"low": -1, "high": 5}),
    log_prob_timings=[
        LogProbTiming({"low": lambda rng, batch: -counts(rng, batch), "high": counts})
    ],
)
