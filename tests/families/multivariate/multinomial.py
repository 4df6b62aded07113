"""The spec of `Multinomial`."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from mpmath import mp, mpf
from scipy import special, stats

from tests.distributions.families import TABLE
from tests.families.cases import Case
from tests.families.discrete.binomial import Binomial, with_float_count
from tests.families.discrete.categorical import Categorical, with_all_labels
from tests.families.parameters import class_logits, counts
from tests.families.references import tallies
from tests.families.spec import (
    Edge,
    LogProbTiming,
    Sampler,
    SamplerTiming,
    Spec,
    Spelling,
    Stats,
    Table,
)
from tests.reference.draws import Draws
from tests.reference.family import Params
from tests.reference.special import INF, Pair, Vector, log_gamma, xlogy
from tests.reference.sums import MOST_TRIALS
from vernal import distributions as dist


@dataclass(frozen=True, kw_only=True)
class Multinomial(Categorical):
    total_count: mpf
    multivariate = True
    integer_params = ("total_count",)

    def log_prob(self, x: Vector) -> mpf:
        if min(x) < 0 or mp.fsum(x) != self.total_count or not all(map(mp.isint, x)):
            return -mp.inf
        ways = log_gamma(self.total_count + 1) - mp.fsum(log_gamma(k + 1) for k in x)
        return ways + mp.fsum(map(xlogy, x, self.masses()))

    def entropy(self) -> mpf | None:
        """The mean of -log_prob, in which each term depends on one binomial count."""
        n = self.total_count
        total = n * super().entropy() - log_gamma(n + 1)
        for p in self.masses():
            if n > MOST_TRIALS or not (masses := Binomial(probs=p, total_count=n).counts()):
                return None
            total += mp.fsum(mass * log_gamma(mpf(k + 1)) for k, mass in masses.items())
        return total

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"total_count": draws.trials(), **draws.chances()}

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> Any:
        n = int(self.total_count)
        means = [float(n * p) for p in self.masses()]
        noise = [draws.gauss(0, (m + far) ** 0.5 * (30 if far else 1)) for m in means]
        return draws.split(n, [abs(m + e) for m, e in zip(means, noise, strict=True)], 0)


def four_classes(n, p):
    return dist.Multinomial(n.astype(np.int32), probs=np.stack([p, 0 * p, 1 - p, p], -1))


SPEC = Spec(
    dist.Multinomial,
    cases={
        "multinomial": Case(
            lambda t: dist.Multinomial(9, logits=t * TABLE / 2),
            lambda t, i: tallies(9, special.softmax(t * TABLE[i] / 2)),
            (3,),
            is_discrete=True,
            reparameterized=False,
            point=[3, 5, 1],
            kl=True,
        )
    },
    tables=[
        Table(
            Multinomial,
            [
                *(
                    Edge(
                        {"total_count": 5, **p},
                        densities=[[2, 0, 3], [2, 1, 2], [2, 0, 2], [6, 0, -1]],
                    )
                    for p in ({"probs": [0.25, 0, 0.75]}, {"logits": [0.5, -INF, 2]})
                ),
                Edge({"total_count": 5, "probs": [0, 1, 0]}, densities=[[0, 5, 0], [1, 4, 0]]),
                Edge({"total_count": 0, "probs": [0.25, 0.75]}, densities=[[0, 0]]),
            ],
            anchors=[{"total_count": 1e7, "probs": [0.25, 0.125, 0.625]}],
            float64=False,
            pad=with_all_labels,
        )
    ],
    sampler=Sampler(
        four_classes,
        lambda n, p: stats.binom(n, p / (1 + p)),
        [(3, 0.25), (1000, 0.125), (2e9, 0.5)],
        read=lambda draws: draws[..., 3],
    ),
    stats=Stats("multinomial"),
    spelling=Spelling(tfp=with_float_count("Multinomial")),
    log_prob_timings=[
        LogProbTiming(
            {"total_count": counts, "logits": class_logits},
            peers=["numpyro", "distrax"],
            label="logits",
        )
    ],
    sampler_timing=SamplerTiming(
        {"total_count": counts, "logits": class_logits},
        lambda key, n, w: jax.random.multinomial(key, n.astype(np.float32), jax.nn.softmax(w)),
        lambda rng, n, w: rng.multinomial(n, special.softmax(w.astype(float), -1)),
        # NumPyro draws every trial, so it needs the largest count, and 2e5 x 1,000 x 8 floats.
        fixed={"numpyro": {"total_count_max": 1000}},
        small_only_in=["numpyro"],
    ),
    notes="It has no `mode`.",
)
