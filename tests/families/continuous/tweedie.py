"""The spec of `Tweedie`."""

import itertools
from dataclasses import dataclass

import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.continuous.gamma import Gamma
from tests.families.discrete.poisson import Poisson
from tests.families.parameters import log_uniform, scales, uniform
from tests.families.references import Reference, root_of
from tests.families.spec import Edge, Sampler, SamplerTiming, Spec, Table
from tests.reference.draws import Draws
from tests.reference.family import Params, Positive
from tests.reference.special import INF, ZERO, Pair, search_positive
from vernal import distributions as dist

MOST_CLAIMS = 12  # On average, where the tails are summed.


def peaked_sum(term, start):
    """Over the whole numbers from 1, outwards from a start near the largest term."""
    start = max(int(start), 1)
    total = term(start)
    for counts in itertools.count(start + 1), range(start - 1, 0, -1):
        for count in counts:
            total += (last := term(count))
            if last < 1e-32 * total:
                break
    return total


@dataclass(frozen=True)
class Tweedie(Positive):
    mean: mpf
    dispersion: mpf
    power: mpf

    def claims(self, x: mpf) -> mpf:
        return x ** (2 - self.power) / (self.dispersion * (2 - self.power))

    def summed(self, of_amount, x: mpf) -> mpf:
        """The mean of a function of the gamma distribution of the total, where that is not 0."""
        rate, each = self.claims(self.mean), (2 - self.power) / (self.power - 1)

        def term(count):
            total = Gamma(count * each, rate * each / self.mean)
            return mp.exp(Poisson(rate).log_prob(mpf(count))) * of_amount(total)

        return peaked_sum(term, self.claims(x))

    def is_atom(self, x: mpf) -> bool:
        return x == 0

    def has_tails(self) -> bool:
        return self.claims(self.mean) < MOST_CLAIMS

    def log_prob(self, x: mpf) -> mpf:
        if x == 0:
            return -self.claims(self.mean)
        return mp.log(self.summed(lambda total: mp.exp(total.log_prob(x)), x))

    def tails(self, x: mpf) -> Pair:
        none = mp.exp(-self.claims(self.mean))
        with mp.workdps(45):
            if x < self.mean:
                below = none + (x and self.summed(lambda total: total.tails(x)[0], x))
                return below, 1 - below
            above = self.summed(lambda total: total.tails(x)[1], x)
        return mp.fsub(1, above), above

    def quantile(self, level: Pair) -> mpf:
        if level[0] <= mp.exp(-self.claims(self.mean)):
            return ZERO
        return search_positive(self, level, self.mean)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        powers = [1.02, 1.98] if draws.extreme else [draws.uniform(1.1, 1.9)]
        mean, power = draws.scale(), draws.choice(powers)
        claims = (
            draws.choice([1e-4, 0.03, 300, 2000]) if draws.extreme else draws.log_uniform(0.1, 8)
        )
        return {
            "mean": mean,
            "dispersion": mean ** (2 - power) / (claims * (2 - power)),
            "power": power,
        }

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> mpf:
        claims = self.claims(self.mean)
        each = (2 - self.power) / (self.power - 1)
        count = max(1, round(float(claims) + draws.gauss(0, float(claims) ** 0.5) + 20 * far))
        return max(draws.gammavariate(float(count * each), 1), 1e-20) * self.mean / (claims * each)


class Sum:
    """As much of a SciPy distribution as the tests read, from SciPy's Poisson and gamma."""

    def __init__(self, mean, dispersion, power):
        self.rate, each = (
            mean ** (2 - power) / (dispersion * (2 - power)),
            (2 - power) / (power - 1),
        )
        counts = np.arange(1, int(40 + 2 * self.rate))
        self.weights = stats.poisson.pmf(counts, self.rate)
        self.totals = stats.gamma(counts * each, scale=mean / (self.rate * each))
        self.mean, self.variance = mean, dispersion * mean**power

    def support(self):
        return 0, np.inf

    def logpdf(self, x):
        density = self.totals.pdf(np.maximum(x, 1e-300)[..., None]) @ self.weights
        return np.where(x == 0, -self.rate, np.log(np.maximum(density, 1e-300)))

    def cdf(self, x):
        return np.exp(-self.rate) + self.totals.cdf(np.asarray(x)[..., None]) @ self.weights

    def ppf(self, q):
        return root_of(self.cdf, 0.0, 1e4 * self.mean)(q)

    def reference(self):
        return Reference(self.logpdf, self.cdf, self.ppf, self.mean, self.variance)


def numpy_draws(rng, mean, dispersion, power):
    counts = rng.poisson(mean ** (2 - power) / (dispersion * (2 - power)))
    return rng.gamma(
        counts * (2 - power) / (power - 1), dispersion * (power - 1) * mean ** (power - 1)
    )


TIMED = {"mean": log_uniform(0.1, 100), "dispersion": scales, "power": uniform(1.1, 1.9)}

SPEC = Spec(
    dist.Tweedie,
    cases={
        "tweedie": Case(
            lambda t: dist.Tweedie(t + PAIR**2, t, 1 + t / 4),
            lambda t, i: Sum(t + PAIR[i] ** 2, t, 1 + t / 4).reference(),
            reparameterized=False,
        )
    },
    tables=[
        Table(
            Tweedie,
            [Edge({"mean": 2, "dispersion": 3, "power": 1.5}, [-1, 0, INF], levels=[0, 0.25, 1])],
        )
    ],
    sampler=Sampler(dist.Tweedie, Sum, [(1, 1, 1.5), (20, 0.2, 1.05), (3, 0.5, 1.95)]),
    sampler_timing=SamplerTiming(TIMED, None, numpy_draws, peers=[]),
    notes="It has no `entropy`. The CDF and the survival function may be NaN if `power` is below "
    "1.04 and more than 50 claims are expected.",
)
