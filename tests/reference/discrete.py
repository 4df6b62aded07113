"""Reference formulas of the discrete families."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from mpmath import mp, mpf

from tests.reference.family import Family
from tests.reference.special import (
    INF,
    Pair,
    Vector,
    beta_tails,
    gamma_tails,
    log_first,
    log_gamma,
    normalised,
    sigmoids,
    xlogy,
)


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

    def entropy(self) -> None:
        return None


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

    def entropy(self) -> None:
        return None


@dataclass(frozen=True)
class Poisson(Family):
    rate: mpf
    discrete = True

    def log_prob(self, x: mpf) -> mpf:
        return xlogy(x, self.rate) - self.rate - log_gamma(x + 1)

    def tails(self, x: mpf) -> Pair:
        return gamma_tails(x + 1, self.rate)[::-1]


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
