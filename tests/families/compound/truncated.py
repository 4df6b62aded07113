"""The spec of `Truncated`."""

from dataclasses import dataclass

import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.continuous.gamma import Gamma
from tests.families.discrete.poisson import Poisson
from tests.families.parameters import locs, scales
from tests.families.references import tabulated, truncated
from tests.families.spec import Edge, LogProbTiming, Spec, Spelling, Table
from tests.reference import tolerances
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import INF, Pair
from vernal import distributions as dist


@dataclass(frozen=True)
class Window(Family):
    """A base between two bounds. A subclass has the base's fields."""

    low: mpf
    high: mpf
    has_parameter_as_bound = True

    def base(self) -> Family:
        raise NotImplementedError

    def support(self) -> Pair:
        first, last = self.base().support()
        return max(self.low, first), min(self.high, last)

    def mass(self, start: mpf, end: mpf) -> mpf:
        """Of start < X <= end."""
        before, after = (tolerances.tails(self.base(), x) for x in (start, end))
        return after[0] - before[0] if after[0] < before[1] else before[1] - after[1]

    def total(self) -> mpf:
        return self.mass(self.low - self.discrete, self.high)

    def log_prob(self, x: mpf) -> mpf:
        return self.base().log_prob(x) - mp.log(self.total())

    def tails(self, x: mpf) -> Pair:
        below, above = self.mass(self.low - self.discrete, x), self.mass(x, self.high)
        return below / self.total(), above / self.total()

    def quantile(self, level: Pair) -> mpf:
        if self.discrete:
            return super().quantile(level)
        below, above = (
            tolerances.tails(self.base(), self.low)[0],
            tolerances.tails(self.base(), self.high)[1],
        )
        with mp.workdps(300):
            level = below + level[0] * self.total(), above + level[1] * self.total()
        return self.base().quantile(level)


@dataclass(frozen=True)
class TruncatedGamma(Window):
    concentration: mpf
    rate: mpf

    def base(self) -> Family:
        return Gamma(self.concentration, self.rate)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        a, rate = draws.log_uniform(0.3, 20), draws.log_uniform(1e-2, 1e2)
        low = a * (draws.log_uniform(10, 100) if draws.extreme else draws.uniform(0.2, 1.5))
        high = draws.choice([INF, low + draws.log_uniform(1e-2 if draws.extreme else 1, 10)])
        return {"low": low / rate, "high": high / rate, "concentration": a, "rate": rate}


@dataclass(frozen=True)
class TruncatedPoisson(Window):
    rate: mpf
    discrete = True

    def base(self) -> Family:
        return Poisson(self.rate)

    def mass(self, start: mpf, end: mpf) -> mpf:
        return super().mass(*(mp.nint(x) if mp.isfinite(x) else x for x in (start, end)))

    def support(self) -> Pair:
        return tuple(mp.nint(x) if mp.isfinite(x) else x for x in super().support())

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        rate = draws.size(1e-4, 1e4)
        low = draws.choice([1, 1 + round(rate + (30 if draws.extreme else 1) * rate**0.5)])
        return {"low": low, "high": draws.choice([INF, low + draws.randint(1, 20)]), "rate": rate}


def over(name):
    def truncated(dist, low, high, **params):
        return dist.Truncated(getattr(dist, name)(**params), low, high)

    return truncated


OVER_LOGISTIC = Spelling(
    vernal=lambda dist, loc, scale: dist.Truncated(dist.Logistic(loc, scale), -1.0, 3.0),
    numpyro=lambda npd, loc, scale: npd.TruncatedDistribution(
        npd.Logistic(loc, scale), low=-1.0, high=3.0
    ),
)
COUNTS = np.arange(60)

SPEC = Spec(
    dist.Truncated,
    cases={
        "truncated": Case(
            lambda t: dist.Truncated(dist.Logistic(t * PAIR, t), -t, 2 * t),
            lambda t, i: truncated(stats.logistic(t * PAIR[i], t), -t, 2 * t),
        ),
        "truncated_counts": Case(
            lambda t: dist.Truncated(dist.Geometric(probs=t / (4 + PAIR)), 1, 30),
            lambda t, i: tabulated(
                stats.geom.pmf(COUNTS + 1, t / (4 + PAIR[i])) * (COUNTS >= 1) * (COUNTS <= 30)
            ),
            is_discrete=True,
            reparameterized=False,
            is_variant=True,
        ),
    },
    tables=[
        Table(
            TruncatedGamma,
            [
                Edge(
                    {"low": 1, "high": 3, "concentration": 2, "rate": 1},
                    [0, 1, 3, 4],
                    levels=[0, 1],
                )
            ],
            spelling=Spelling(vernal=over("Gamma")),
            float64=False,
        ),
        Table(
            TruncatedPoisson,
            [Edge({"low": 1, "high": 5, "rate": 2}, [0, 1, 5, 6], levels=[0, 1])],
            spelling=Spelling(vernal=over("Poisson")),
            float64=False,
        ),
    ],
    log_prob_timings=[LogProbTiming({"loc": locs, "scale": scales}, spelling=OVER_LOGISTIC)],
    examples={
        "of a logistic": lambda: dist.Truncated(dist.Logistic(), high=1),
        "of a geometric": lambda: dist.Truncated(dist.Geometric(probs=0.5), low=1),
    },
)
