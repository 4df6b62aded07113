"""Reference formulas of one fixed composition for each compound. `builders` has their twins."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

from mpmath import mp, mpf

from tests.reference.continuous import Gumbel, Laplace, Normal
from tests.reference.discrete import Bernoulli, Categorical, Poisson
from tests.reference.family import Family
from tests.reference.special import ONE, ZERO, Pair, Vector, normalised, sigmoids, xlogy


@dataclass(frozen=True)
class Delta(Family):
    v: mpf
    atoms = ("v",)

    def support(self) -> Pair:
        return self.v, self.v

    def log_prob(self, x: mpf) -> mpf:
        return ZERO

    def quantile(self, level: Pair) -> mpf:
        return self.v

    def entropy(self) -> mpf:
        return ZERO


@dataclass(frozen=True)
class ZeroInflatedPoisson(Family):
    rate: mpf
    gate: Any = None
    gate_logits: Any = None
    discrete = True

    def shares(self) -> Vector:
        """Those of the Poisson part, and of the extra zeros."""
        return Bernoulli(self.gate, self.gate_logits).masses()

    def log_prob(self, x: mpf) -> mpf:
        kept, extra = self.shares()
        return mp.log(kept * mp.exp(Poisson(self.rate).log_prob(x)) + extra * (x == 0))

    def tails(self, x: mpf) -> Pair:
        (kept, extra), (below, above) = self.shares(), Poisson(self.rate).tails(x)
        return extra + kept * below, kept * above

    def entropy(self) -> mpf | None:
        if (whole := Poisson(self.rate).entropy()) is None:
            return None
        (kept, _), plain = self.shares(), mp.exp(-self.rate)
        zero = mp.exp(self.log_prob(ZERO))
        above_zero = kept * (whole + xlogy(plain, plain)) - xlogy(kept, kept) * (1 - plain)
        return above_zero - xlogy(zero, zero)


@dataclass(frozen=True)
class CensoredNormal(Normal):
    low: mpf
    high: mpf
    atoms = ("low", "high")

    def support(self) -> Pair:
        return self.low, self.high

    def log_prob(self, x: mpf) -> mpf:
        return mp.log(self.tails(x)[x == self.high]) if self.is_atom(x) else super().log_prob(x)

    def quantile(self, level: Pair) -> mpf:
        return min(max(super().quantile(level), self.low), self.high)

    def entropy(self) -> None:
        return None


@dataclass(frozen=True)
class NormalLaplaceMixture(Family):
    logits: Vector
    loc: Vector
    scale: Vector

    def parts(self) -> list[Family]:
        return [Normal(self.loc[0], self.scale[0]), Laplace(self.loc[1], self.scale[1])]

    def average(self, values: Any) -> mpf:
        return mp.fdot(Categorical(logits=self.logits).masses(), values)

    def log_prob(self, x: mpf) -> mpf:
        return mp.log(self.average([mp.exp(part.log_prob(x)) for part in self.parts()]))

    def tails(self, x: mpf) -> Pair:
        below, above = zip(*(part.tails(x) for part in self.parts()), strict=True)
        return self.average(below), self.average(above)

    def quantile(self, level: Pair) -> mpf:
        """Bisect between the quantiles of the two parts."""
        low, high = sorted(part.quantile(level) for part in self.parts())
        while high - low > 1e-30 * min(self.scale):
            middle = (low + high) / 2
            below, above = self.tails(middle)
            low, high = (middle, high) if below * level[1] < above * level[0] else (low, middle)
        return high


class SigmoidNormal(Normal):
    def support(self) -> Pair:
        return ZERO, ONE

    def log_prob(self, x: mpf) -> mpf:
        if x in (0, 1):
            return -mp.inf
        return super().log_prob(mp.log(x / (1 - x))) - mp.log(x * (1 - x))

    def tails(self, x: mpf) -> Pair:
        return super().tails(mp.log(x / (1 - x)))

    def quantile(self, level: Pair) -> mpf:
        return sigmoids(super().quantile(level))[0]

    def entropy(self) -> None:
        return None


@dataclass(frozen=True)
class AffineGumbel(Family):
    """`shift + scale * G`. A negative scale swaps the tails."""

    shift: mpf
    scale: mpf

    def sign(self) -> int:
        return int(mp.sign(self.scale))

    def upright(self) -> Gumbel:
        return Gumbel(self.sign() * self.shift, abs(self.scale))

    def log_prob(self, x: mpf) -> mpf:
        return self.upright().log_prob(self.sign() * x)

    def tails(self, x: mpf) -> Pair:
        return self.upright().tails(self.sign() * x)[:: self.sign()]

    def quantile(self, level: Pair) -> mpf:
        return self.sign() * self.upright().quantile(level[:: self.sign()])

    def entropy(self) -> mpf:
        return self.upright().entropy()


@dataclass(frozen=True)
class NormalHiddenMarkov(Family):
    initial: Vector
    transition: tuple[Vector, ...]
    loc: Vector
    scale: Vector
    multivariate = True

    def log_prob(self, x: Vector) -> mpf:
        """Sum over every path of states."""
        first, rows = normalised(self.initial), list(map(normalised, self.transition))
        emissions = list(map(Normal, self.loc, self.scale))
        densities = [[mp.exp(emission.log_prob(y)) for emission in emissions] for y in x]
        paths = (
            first[path[0]]
            * mp.fprod(rows[i][j] for i, j in itertools.pairwise(path))
            * mp.fprod(density[i] for density, i in zip(densities, path, strict=True))
            for path in itertools.product(range(len(first)), repeat=len(x))
        )
        return mp.log(mp.fsum(paths))
