"""The spec of `DirichletMultinomial`."""

from dataclasses import dataclass

from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import TABLE
from tests.families.cases import Case
from tests.families.discrete.binomial import with_float_count
from tests.families.parameters import CLASSES, counts, log_uniform
from tests.families.references import Reference
from tests.families.spec import Edge, LogProbTiming, SamplerTiming, Spec, Spelling, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import Pair, Vector, log_beta, log_gamma
from vernal import distributions as dist


@dataclass(frozen=True)
class DirichletMultinomial(Family):
    concentration: Vector
    total_count: mpf
    discrete = multivariate = True
    integer_params = ("total_count",)

    def log_prob(self, x: Vector) -> mpf:
        if min(x) < 0 or mp.fsum(x) != self.total_count:
            return -mp.inf
        ways = log_gamma(self.total_count + 1) - mp.fsum(log_gamma(k + 1) for k in x)
        after = (a + k for a, k in zip(self.concentration, x, strict=True))
        return ways + log_beta(*after) - log_beta(*self.concentration)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return {"concentration": [draws.shape() for _ in range(4)], "total_count": draws.trials()}

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> list:
        weights = [
            draws.gammavariate(1.0 if far else float(a), 1) + 1e-30 for a in self.concentration
        ]
        return draws.split(int(self.total_count), weights, 0)


def reference(a, n):
    joint, each = stats.dirichlet_multinomial(a, n), stats.betabinom(n, a, a.sum() - a)
    events = [(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)]
    entropy = stats.entropy(joint.pmf(events))
    return Reference(joint.logpmf, each.cdf, each.ppf, joint.mean(), joint.cov(), entropy)


def numpy_draws(rng, a, n):
    parts = rng.standard_gamma(a.astype(float))
    return rng.multinomial(n, parts / parts.sum(-1, keepdims=True))


TIMED = {"concentration": log_uniform(0.5, 100, CLASSES), "total_count": counts}

SPEC = Spec(
    dist.DirichletMultinomial,
    cases={
        "dirichlet_multinomial": Case(
            lambda t: dist.DirichletMultinomial(t + TABLE**2, 9),
            lambda t, i: reference(t + TABLE[i] ** 2, 9),
            (3,),
            is_discrete=True,
            reparameterized=False,
            point=[3, 5, 1],
            kl=True,
        )
    },
    tables=[
        Table(
            DirichletMultinomial,
            [
                Edge(
                    {"concentration": [1, 2, 3, 4], "total_count": n},
                    densities=[[0] * 4, [2, 0, 3, 0]],
                )
                for n in (0, 5)
            ],
        )
    ],
    stats=Stats("dirichlet_multinomial"),
    spelling=Spelling(tfp=with_float_count("DirichletMultinomial")),
    log_prob_timings=[LogProbTiming(TIMED)],
    sampler_timing=SamplerTiming(TIMED, None, numpy_draws, peers=["tfp"]),
    notes="It has no `mode`.",
)
