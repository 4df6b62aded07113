"""The spec of `Hypergeometric`."""

from dataclasses import dataclass
from functools import lru_cache

import jax.numpy as jnp
import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import Case
from tests.families.parameters import counts
from tests.families.references import scalar
from tests.families.spec import Edge, Sampler, SamplerTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import Pair, log_gamma, normalised
from tests.reference.sums import MOST_TRIALS, entropy_of
from vernal import distributions as dist


def log_ways(n: mpf, k: mpf) -> mpf:
    return log_gamma(n + 1) - log_gamma(k + 1) - log_gamma(n - k + 1)


@dataclass(frozen=True)
class Hypergeometric(Family):
    """`successes` counts as a rounded input, as the probability of its binomial limit does."""

    population: mpf
    successes: mpf
    total_count: mpf
    discrete = True
    integer_params = ("population", "total_count")

    def support(self) -> tuple[int, int]:
        total, good, taken = (int(mp.nint(count)) for count in vars(self).values())
        return max(0, taken + good - total), min(taken, good)

    def has_tails(self) -> bool:
        return self.support()[1] - self.support()[0] <= MOST_TRIALS

    def log_prob(self, x: mpf) -> mpf:
        total, good, taken = vars(self).values()
        return log_ways(good, x) + log_ways(total - good, taken - x) - log_ways(total, taken)

    def tails(self, x: mpf) -> Pair:
        masses, cut = every_mass(self), int(x) + 1 - self.support()[0]
        return normalised((mp.fsum(masses[:cut]), mp.fsum(masses[cut:])))

    def entropy(self) -> mpf | None:
        return entropy_of(dict(enumerate(every_mass(self)))) if self.has_tails() else None

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        total = draws.trials() + 2
        good, taken = (min(max(round(total * draws.probability()), 1), total - 1) for _ in range(2))
        return params(total, good, taken)

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> int:
        if self.has_tails():
            return super().draw_point(draws, level, far)
        mean, (low, high) = (
            float(self.total_count * self.successes / self.population),
            self.support(),
        )
        return min(
            max(round(draws.gauss(mean, (mean - low) ** 0.5 * (10 if far else 0.5))), low), high
        )


@lru_cache(8)
def every_mass(d: Hypergeometric) -> list[mpf]:
    (total, good, taken), (low, high) = vars(d).values(), d.support()
    with mp.workdps(80):
        masses = [mp.exp(d.log_prob(mpf(low)))]
        for k in range(low, high):
            ratio = (good - k) * (taken - k) / ((k + 1) * (total - good - taken + k + 1))
            masses.append(masses[-1] * ratio)
    return masses


def params(population, successes, total_count):
    return {"population": population, "successes": successes, "total_count": total_count}


def thousands(rng, batch):
    return counts(rng, batch) + 1000


SPEC = Spec(
    dist.Hypergeometric,
    cases={
        "hypergeometric": Case(
            lambda t: dist.Hypergeometric(30, np.array([20, 9]) + jnp.int32(0 * t), 12),
            lambda t, i: scalar(stats.hypergeom(30, [20, 9][i], 12)),
            is_discrete=True,
            reparameterized=False,
        )
    },
    tables=[
        Table(
            Hypergeometric,
            [
                Edge(params(10, 7, 5), [1, 2, 2.5, 5, 6], levels=[0, 1]),
                Edge(params(10, 10, 4), [4], [3], [0.5]),
            ],
            anchors=[params(1e7, 4e6, 3e6)],
        )
    ],
    mode_at=params(50, 20, 17),
    sampler=Sampler(
        lambda *counts: dist.Hypergeometric(*(count.astype(np.int32) for count in counts)),
        stats.hypergeom,
        [(10, 7, 5), (1000, 2, 3), (500, 200, 450), (1e5, 3e3, 5e3)],
    ),
    stats=Stats("hypergeom", {"M": 20, "n": 7, "N": 12}),
    sampler_timing=SamplerTiming(
        params(thousands, counts, counts),
        None,
        lambda rng, total, good, taken: rng.hypergeometric(good, total - good, taken),
        peers=[],
    ),
)
