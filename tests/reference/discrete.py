"""Reference formulas of the discrete families."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from mpmath import mp, mpf

from tests.reference.family import Family
from tests.reference.special import (
    INF,
    Pair,
    Vector,
    beta_tails,
    gamma_tails,
    log_beta,
    log_first,
    log_gamma,
    normalised,
    sigmoids,
    xlogy,
)

MOST_TERMS = 20_000  # Of a direct sum. An entropy that needs more is left out.
MOST_TRIALS = 3_000  # Of a beta-binomial whose tails are summed.
NEGLIGIBLE = 1e-40  # A term that no finite difference can see.


def walk(dist: Family, mean: mpf, ratio: Callable[[int], mpf]) -> dict[int, mpf] | None:
    """The masses that matter, of a count with one mode and `ratio(k)` = p(k + 1) / p(k)."""
    if mean > 2**24:
        return None
    start, (low, high) = int(mp.nint(mean)), dist.support()
    masses = {start: mp.exp(dist.log_prob(mpf(start)))}
    for step, end in ((1, high), (-1, low)):
        k = start
        while k != end and masses[k] > NEGLIGIBLE and masses[start] < 1:
            masses[k + step] = masses[k] * ratio(k) if step > 0 else masses[k] / ratio(k - 1)
            k += step
            if len(masses) > MOST_TERMS:
                return None
    return masses


def entropy_of(masses: dict[int, mpf] | None) -> mpf | None:
    return masses and -mp.fsum(xlogy(p, p) for p in masses.values())


@dataclass(frozen=True)
class Categorical(Family):
    probs: Any = None
    logits: Any = None
    discrete = True

    def masses(self) -> Vector:
        return normalised(self.probs or tuple(map(mp.exp, self.logits)))

    def support(self) -> tuple[int, int]:
        return 0, len(self.masses()) - 1

    def log_prob(self, x: mpf) -> mpf:
        return mp.log(self.masses()[int(x)])

    def tails(self, x: mpf) -> Pair:
        return mp.fsum(self.masses()[: int(x) + 1]), mp.fsum(self.masses()[int(x) + 1 :])

    def entropy(self) -> mpf | None:
        return -mp.fsum(xlogy(p, p) for p in self.masses())


class Bernoulli(Categorical):
    def masses(self) -> Vector:
        return (1 - self.probs, self.probs) if self.logits is None else sigmoids(-self.logits)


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


@dataclass(frozen=True, kw_only=True)
class Binomial(Bernoulli):
    total_count: mpf
    integer_params = ("total_count",)

    def support(self) -> tuple[int, int]:
        return 0, int(self.total_count)

    def log_prob(self, x: mpf) -> mpf:
        n = self.total_count
        return Multinomial(probs=self.masses(), total_count=n).log_prob((n - x, x))

    def tails(self, x: mpf) -> Pair:
        return beta_tails(self.total_count - x, x + 1, *self.masses())

    def counts(self) -> dict[int, mpf] | None:
        n, (q, p) = self.total_count, self.masses()
        return walk(self, n * p, lambda k: (n - k) * p / ((k + 1) * q))

    def entropy(self) -> mpf | None:
        return entropy_of(self.counts())


@dataclass(frozen=True)
class BetaBinomial(Family):
    concentration1: mpf
    concentration0: mpf
    total_count: mpf
    discrete = True
    integer_params = ("total_count",)

    def support(self) -> tuple[int, int]:
        return 0, int(self.total_count)

    def has_tails(self) -> bool:
        return self.total_count <= MOST_TRIALS

    def log_prob(self, x: mpf) -> mpf:
        a, b, n = self.concentration1, self.concentration0, self.total_count
        ways = log_gamma(n + 1) - log_gamma(x + 1) - log_gamma(n - x + 1)
        return ways + (log_beta(a + x, b + (n - x)) - log_beta(a, b))

    def tails(self, x: mpf) -> Pair:
        masses = every_mass(self)
        return mp.fsum(masses[: int(x) + 1]), mp.fsum(masses[int(x) + 1 :])

    def entropy(self) -> mpf | None:
        return entropy_of(dict(enumerate(every_mass(self)))) if self.has_tails() else None


@lru_cache(8)
def every_mass(dist: BetaBinomial) -> list[mpf]:
    a, b, n = dist.concentration1, dist.concentration0, int(dist.total_count)
    with mp.workdps(80):
        masses = [mp.exp(dist.log_prob(mpf(0)))]
        for k in range(n):
            masses.append(masses[-1] * (n - k) * (a + k) / ((k + 1) * (b + (n - k - 1))))
    return masses


@dataclass(frozen=True)
class Poisson(Family):
    rate: mpf
    discrete = True

    def log_prob(self, x: mpf) -> mpf:
        return xlogy(x, self.rate) - self.rate - log_gamma(x + 1)

    def tails(self, x: mpf) -> Pair:
        return gamma_tails(x + 1, self.rate)[::-1]

    def entropy(self) -> mpf | None:
        return entropy_of(walk(self, self.rate, lambda k: self.rate / (k + 1)))


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """Successes before `total_count` failures, with mean n p / (1 - p)."""

    total_count: mpf
    probs: mpf
    discrete = True

    def log_prob(self, x: mpf) -> mpf:
        n, p = self.total_count, self.probs
        ways = log_gamma(n + x) - log_gamma(n) - log_gamma(x + 1)
        return ways + xlogy(n, 1 - p) + xlogy(x, p)

    def tails(self, x: mpf) -> Pair:
        return beta_tails(self.total_count, x + 1, 1 - self.probs, self.probs)

    def entropy(self) -> mpf | None:
        n, p = self.total_count, self.probs
        return entropy_of(walk(self, n * p / (1 - p), lambda k: (n + k) * p / (k + 1)))


class Geometric(Bernoulli):
    """Failures before the first success."""

    def support(self) -> tuple[Any, Any]:
        return 0, INF

    def log_prob(self, x: mpf) -> mpf:
        return mp.log(self.masses()[1]) + xlogy(x, self.masses()[0])

    def tails(self, x: mpf) -> Pair:
        log_sf = (x + 1) * log_first(self.masses())
        return -mp.expm1(log_sf), mp.exp(log_sf)

    def entropy(self) -> mpf:
        return super().entropy() / self.masses()[1]
