"""The spec of `Binomial`."""

from dataclasses import dataclass

import jax
import numpy as np
from mpmath import mp, mpf
from scipy import special, stats

from tests.families.cases import like
from tests.families.discrete.bernoulli import Bernoulli
from tests.families.parameters import counts, probabilities
from tests.families.spec import (
    Edge,
    LogProbTiming,
    Sampler,
    SamplerTiming,
    Spec,
    Spelling,
    Stats,
    Table,
    around,
)
from tests.reference.draws import Draws
from tests.reference.family import Params
from tests.reference.special import INF, Pair, beta_tails, log_gamma, xlogy
from tests.reference.sums import entropy_of, walk
from vernal import distributions as dist


@dataclass(frozen=True, kw_only=True)
class Binomial(Bernoulli):
    total_count: mpf
    integer_params = ("total_count",)

    def support(self) -> tuple[int, int]:
        return 0, int(self.total_count)

    def log_prob(self, x: mpf) -> mpf:
        n = self.total_count
        ways = log_gamma(n + 1) - mp.fsum(log_gamma(k + 1) for k in (n - x, x))
        return ways + mp.fsum(map(xlogy, (n - x, x), self.masses()))

    def tails(self, x: mpf) -> Pair:
        return beta_tails(self.total_count - x, x + 1, *self.masses())

    def counts(self) -> dict[int, mpf] | None:
        n, (q, p) = self.total_count, self.masses()
        return walk(self, n * p, lambda k: (n - k) * p / ((k + 1) * q))

    def entropy(self) -> mpf | None:
        return entropy_of(self.counts())

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"total_count": draws.trials(), **draws.chance()}


def with_float_count(name):
    """TFP's spelling of a family with a number of trials."""

    def build(tfd, total_count, **params):
        return getattr(tfd, name)(total_count=total_count.astype(float), **params)

    return build


SPEC = Spec(
    dist.Binomial,
    cases={
        "binomial": like(
            lambda t, u: dist.Binomial(7, logits=u - 2),
            lambda t, u: stats.binom(7, special.expit(u - 2)),
            kl=True,
        )
    },
    tables=[
        Table(
            Binomial,
            [
                Edge({"total_count": 10, "probs": 0.3}, [-1, 0, 2.5, 10, 11], levels=[0, 1]),
                Edge({"total_count": 0, "probs": 0.3}, [0], [1], [0.5]),
                *(
                    Edge({"total_count": 10, **sure}, [0], [3, 10], [0.5])
                    for sure in ({"probs": 0}, {"probs": 1}, {"logits": -INF}, {"logits": INF})
                ),
            ],
            anchors=[
                *({"total_count": 1e7, "probs": p} for p in (1e-7, 0.3)),
                *({"total_count": 100, "logits": u} for u in (-80, 80)),
            ],
            float64=False,
        )
    ],
    mode_at={"total_count": 9, "probs": 0.68},
    sampler=Sampler(
        lambda n, p: dist.Binomial(n.astype(np.int32), probs=p),
        stats.binom,
        [
            *[(1, 0.3), (9, 0.5), (10, 0.5), (11, 0.54), (30, 0.9), (1000, 0.3), (1000, 0.999)],
            *[(2**20, p) for p in around(5 / 2**20)],
            *[(2e9, 1e-9), (2e9, 1e-7), (1e7, 0.3), (2**31 - 128, 0.5), (2e9, 0.75)],
        ],
        float64=True,
    ),
    stats=Stats("binom", {"n": 7, "p": 0.25}),
    spelling=Spelling(tfp=with_float_count("Binomial")),
    log_prob_timings=[
        LogProbTiming({"total_count": counts, "probs": probabilities}, label="probs")
    ],
    sampler_timing=SamplerTiming(
        {"total_count": counts, "probs": probabilities},
        lambda key, n, p: jax.random.binomial(key, n.astype(np.float32), p),
        np.random.Generator.binomial,
    ),
)
