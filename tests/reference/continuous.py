"""Reference formulas of the continuous families."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from mpmath import mp, mpf

from tests.reference.family import Family
from tests.reference.special import (
    HALF,
    ONE,
    ZERO,
    Pair,
    Vector,
    beta_logit_quantile,
    beta_tails,
    gamma_tails,
    invert,
    log_beta,
    log_first,
    log_gamma,
    normal_log_pdf,
    normal_mass,
    normal_quantile,
    normal_tails,
    normalised,
    sigmoids,
    xlogy,
)


@dataclass(frozen=True)
class LocScale(Family):
    loc: mpf
    scale: mpf

    def z(self, x: mpf) -> mpf:
        return (x - self.loc) / self.scale


class Normal(LocScale):
    def log_prob(self, x: mpf) -> mpf:
        return normal_log_pdf(self.z(x)) - mp.log(self.scale)

    def tails(self, x: mpf) -> Pair:
        return normal_tails(self.z(x))

    def quantile(self, level: Pair) -> mpf:
        return self.loc + self.scale * normal_quantile(level)

    def entropy(self) -> mpf:
        return mp.log(2 * mp.pi * mp.e) / 2 + mp.log(self.scale)


class LogNormal(Normal):
    def support(self) -> Pair:
        return ZERO, mp.inf

    def log_prob(self, x: mpf) -> mpf:
        return super().log_prob(mp.log(x)) - mp.log(x) if x > 0 else -mp.inf

    def tails(self, x: mpf) -> Pair:
        return super().tails(mp.log(x))

    def quantile(self, level: Pair) -> mpf:
        return mp.exp(super().quantile(level))

    def entropy(self) -> mpf:
        return super().entropy() + self.loc


class Cauchy(LocScale):
    def log_prob(self, x: mpf) -> mpf:
        return -mp.log(mp.pi * self.scale * (1 + self.z(x) ** 2))

    def tails(self, x: mpf) -> Pair:
        return mp.atan2(1, -self.z(x)) / mp.pi, mp.atan2(1, self.z(x)) / mp.pi

    def quantile(self, level: Pair) -> mpf:
        distance = mp.cospi(min(level)) / mp.sinpi(min(level))
        return self.loc + self.scale * mp.sign(level[0] - level[1]) * distance

    def entropy(self) -> mpf:
        return mp.log(4 * mp.pi * self.scale)


class Laplace(LocScale):
    def log_prob(self, x: mpf) -> mpf:
        return -abs(self.z(x)) - mp.log(2 * self.scale)

    def tails(self, x: mpf) -> Pair:
        tail = mp.exp(-abs(self.z(x))) / 2
        return (tail, 1 - tail) if x < self.loc else (1 - tail, tail)

    def quantile(self, level: Pair) -> mpf:
        distance = -mp.log(2 * min(level))
        return self.loc + self.scale * mp.sign(level[0] - level[1]) * distance

    def entropy(self) -> mpf:
        return 1 + mp.log(2 * self.scale)


@dataclass(frozen=True)
class StudentT(LocScale):
    df: mpf

    def log_norm(self) -> mpf:
        return mp.log(self.scale * mp.sqrt(self.df)) + log_beta(self.df / 2, HALF)

    def log_prob(self, x: mpf) -> mpf:
        return -(self.df + 1) / 2 * mp.log1p(self.z(x) ** 2 / self.df) - self.log_norm()

    def tails(self, x: mpf) -> Pair:
        r = self.z(x) ** 2 / self.df
        tail = beta_tails(self.df / 2, HALF, 1 / (1 + r), r / (1 + r))[0] / 2
        return (tail, 1 - tail) if x < self.loc else (1 - tail, tail)

    def quantile(self, level: Pair) -> mpf:
        both = 2 * min(level)
        if both == 1:
            return self.loc
        u = beta_logit_quantile(self.df / 2, HALF, (both, 1 - both))
        distance = mp.sqrt(self.df * mp.exp(-u))
        return self.loc + self.scale * mp.sign(level[0] - level[1]) * distance

    def entropy(self) -> mpf:
        a = self.df / 2
        return (a + HALF) * (mp.digamma(a + HALF) - mp.digamma(a)) + self.log_norm()


@dataclass(frozen=True)
class TruncatedNormal(LocScale):
    low: mpf
    high: mpf

    def support(self) -> Pair:
        return self.low, self.high

    def mass(self, start: mpf, stop: mpf) -> mpf:
        return normal_mass(self.z(start), self.z(stop))

    def log_prob(self, x: mpf) -> mpf:
        return normal_log_pdf(self.z(x)) - mp.log(self.scale * self.mass(*self.support()))

    def tails(self, x: mpf) -> Pair:
        total = self.mass(*self.support())
        return self.mass(self.low, x) / total, self.mass(x, self.high) / total

    def quantile(self, level: Pair) -> mpf:
        total = self.mass(*self.support())
        below = normal_tails(self.z(self.low))[0] + level[0] * total
        above = normal_tails(self.z(self.high))[1] + level[1] * total
        return self.loc + self.scale * normal_quantile((below, above))

    def entropy(self) -> mpf:
        total = self.mass(*self.support())
        a, b = (z * mp.npdf(z) if mp.isfinite(z) else 0 for z in map(self.z, self.support()))
        return mp.log(mp.sqrt(2 * mp.pi * mp.e) * self.scale * total) + (a - b) / (2 * total)


@dataclass(frozen=True)
class Uniform(Family):
    low: mpf
    high: mpf

    def support(self) -> Pair:
        return self.low, self.high

    def log_prob(self, x: mpf) -> mpf:
        return -self.entropy()

    def tails(self, x: mpf) -> Pair:
        width = self.high - self.low
        return (x - self.low) / width, (self.high - x) / width

    def quantile(self, level: Pair) -> mpf:
        return self.low * level[1] + self.high * level[0]

    def entropy(self) -> mpf:
        return mp.log(self.high - self.low)


@dataclass(frozen=True)
class Exponential(Family):
    rate: mpf

    def support(self) -> Pair:
        return ZERO, mp.inf

    def log_prob(self, x: mpf) -> mpf:
        return mp.log(self.rate) - self.rate * x

    def tails(self, x: mpf) -> Pair:
        return -mp.expm1(-self.rate * x), mp.exp(-self.rate * x)

    def quantile(self, level: Pair) -> mpf:
        return -log_first(level[::-1]) / self.rate

    def entropy(self) -> mpf:
        return 1 - mp.log(self.rate)


@dataclass(frozen=True)
class Gamma(Family):
    concentration: mpf
    rate: mpf

    def support(self) -> Pair:
        return ZERO, mp.inf

    def log_prob(self, x: mpf) -> mpf:
        a, y = self.concentration, self.rate * x
        return xlogy(a - 1, y) - y - log_gamma(a) + mp.log(self.rate)

    def tails(self, x: mpf) -> Pair:
        return gamma_tails(self.concentration, self.rate * x)

    def quantile(self, level: Pair) -> mpf:
        a = self.concentration
        u = invert(
            lambda u: gamma_tails(a, mp.exp(u)),
            lambda u: a * u - mp.exp(u) - log_gamma(a),
            level,
            mp.log(a),
            ceiling=mp.log(2 * a + 2000),
        )
        return mp.exp(u) / self.rate

    def entropy(self) -> mpf:
        a = self.concentration
        return a + log_gamma(a) + (1 - a) * mp.digamma(a) - mp.log(self.rate)


@dataclass(frozen=True)
class Dirichlet(Family):
    concentration: Vector
    multivariate = True

    def log_prob(self, x: Vector) -> mpf:
        if min(x) < 0 or abs(mp.fsum(x) - 1) > 1e-3:
            return -mp.inf
        terms = (xlogy(a - 1, p) for a, p in zip(self.concentration, normalised(x), strict=True))
        return mp.fsum(terms) - log_beta(*self.concentration)

    def entropy(self) -> mpf:
        total = mp.digamma(mp.fsum(self.concentration))
        terms = ((a - 1) * (total - mp.digamma(a)) for a in self.concentration)
        return mp.fsum(terms) + log_beta(*self.concentration)


@dataclass(frozen=True)
class Beta(Family):
    concentration1: mpf
    concentration0: mpf

    def support(self) -> Pair:
        return ZERO, ONE

    def log_prob(self, x: mpf) -> mpf:
        return Dirichlet((self.concentration1, self.concentration0)).log_prob((x, 1 - x))

    def tails(self, x: mpf) -> Pair:
        return beta_tails(self.concentration1, self.concentration0, x, 1 - x)

    def quantile(self, level: Pair) -> mpf:
        return sigmoids(beta_logit_quantile(self.concentration1, self.concentration0, level))[0]

    def entropy(self) -> mpf:
        return Dirichlet((self.concentration1, self.concentration0)).entropy()


class Logistic(LocScale):
    def log_prob(self, x: mpf) -> mpf:
        return mp.log(mp.fprod(self.tails(x)) / self.scale)

    def tails(self, x: mpf) -> Pair:
        return sigmoids(self.z(x))

    def quantile(self, level: Pair) -> mpf:
        return self.loc + self.scale * mp.log(level[0] / level[1])

    def entropy(self) -> mpf:
        return mp.log(self.scale) + 2


class Gumbel(LocScale):
    def log_prob(self, x: mpf) -> mpf:
        return -self.z(x) - mp.exp(-self.z(x)) - mp.log(self.scale)

    def tails(self, x: mpf) -> Pair:
        return Exponential(ONE).tails(mp.exp(-self.z(x)))[::-1]

    def quantile(self, level: Pair) -> mpf:
        return self.loc - self.scale * mp.log(-log_first(level))

    def entropy(self) -> mpf:
        return mp.log(self.scale) + mp.euler + 1


class Positive(Family):
    def support(self) -> Pair:
        return ZERO, mp.inf


@dataclass(frozen=True)
class Weibull(Positive):
    scale: mpf
    concentration: mpf

    def log_prob(self, x: mpf) -> mpf:
        k, r = self.concentration, x / self.scale
        return mp.log(k / self.scale) + xlogy(k - 1, r) - r**k

    def tails(self, x: mpf) -> Pair:
        return Exponential(ONE).tails((x / self.scale) ** self.concentration)

    def quantile(self, level: Pair) -> mpf:
        return self.scale * Exponential(ONE).quantile(level) ** (1 / self.concentration)

    def entropy(self) -> mpf:
        k = self.concentration
        return mp.euler * (1 - 1 / k) + mp.log(self.scale / k) + 1


@dataclass(frozen=True)
class HalfNormal(Positive):
    scale: mpf
    whole: ClassVar[type] = Normal

    def log_prob(self, x: mpf) -> mpf:
        return self.whole(ZERO, self.scale).log_prob(x) + mp.log(2)

    def tails(self, x: mpf) -> Pair:
        return mp.erf(x / self.scale / mp.sqrt(2)), mp.erfc(x / self.scale / mp.sqrt(2))

    def quantile(self, level: Pair) -> mpf:
        if level[0] < HALF:
            return self.scale * mp.sqrt(2) * mp.erfinv(level[0])
        return -self.scale * normal_quantile((level[1] / 2, 1 - level[1] / 2))

    def entropy(self) -> mpf:
        return self.whole(ZERO, self.scale).entropy() - mp.log(2)


class HalfCauchy(HalfNormal):
    whole = Cauchy

    def tails(self, x: mpf) -> Pair:
        return 2 * mp.atan2(x, self.scale) / mp.pi, 2 * mp.atan2(self.scale, x) / mp.pi

    def quantile(self, level: Pair) -> mpf:
        return self.scale * mp.sinpi(level[0] / 2) / mp.sinpi(level[1] / 2)


@dataclass(frozen=True)
class Chi2(Gamma):
    concentration: ClassVar = property(lambda self: self.df / 2)
    rate: ClassVar = HALF
    df: mpf = ONE


class InverseGamma(Gamma):
    def log_prob(self, x: mpf) -> mpf:
        return super().log_prob(1 / x) - 2 * mp.log(x) if x > 0 else -mp.inf

    def tails(self, x: mpf) -> Pair:
        return super().tails(1 / x)[::-1]

    def quantile(self, level: Pair) -> mpf:
        return 1 / super().quantile(level[::-1])

    def entropy(self) -> mpf:
        a = self.concentration
        return a + mp.log(self.rate) + log_gamma(a) - (1 + a) * mp.digamma(a)
