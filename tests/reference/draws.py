"""Seeded choices of parameters and points."""

from __future__ import annotations

import math
import random
from typing import Any

from mpmath import mp, mpf

from tests.reference.continuous import (
    Beta,
    Chi2,
    Dirichlet,
    Exponential,
    Gamma,
    HalfCauchy,
    HalfNormal,
    InverseGamma,
    LogNormal,
    StudentT,
    TruncatedNormal,
    Uniform,
    Weibull,
)
from tests.reference.discrete import (
    Bernoulli,
    Binomial,
    Categorical,
    Geometric,
    Multinomial,
    NegativeBinomial,
    Poisson,
)
from tests.reference.family import Family
from tests.reference.special import (
    INF,
    Pair,
    normal_tails,
    sigmoids,
)
from tests.reference.tolerances import Params, f32, quantile


class Draws(random.Random):
    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def split(self, total: int, weights: list[float], least: int) -> list[int]:
        """Share out `total` as integers, roughly in proportion to `weights`."""
        parts = [max(least, int(total * w / sum(weights))) for w in weights]
        parts[parts.index(max(parts))] += total - sum(parts)
        return parts

    def simplex(self, weights: list[float]) -> list[float]:
        return [part / 2**24 for part in self.split(2**24, weights, 1)]

    def params(self, family: type[Family], extreme: bool) -> Params:
        def size(small: float, large: float) -> float:
            if not extreme:
                return self.log_uniform(0.3, 20)
            return self.log_uniform(*self.choice([(small, 100 * small), (large / 1e3, large)]))

        def chance() -> Params:
            if self.random() < 0.5 and family is not NegativeBinomial:
                logit = self.uniform(10, 80) if extreme else self.uniform(0, 3)
                return {"logits": self.choice([-1, 1]) * logit}
            rare = self.log_uniform(1e-7, 1e-2)
            ordinary = self.uniform(0.05, 0.95)
            return {"probs": self.choice([rare, 1 - rare, ordinary]) if extreme else ordinary}

        def chances() -> Params:
            if self.random() < 0.5:
                return {"logits": [self.uniform(-1, 1) * (80 if extreme else 3) for _ in range(k)]}
            probs = self.simplex([size(1e-3, 1e3) for _ in range(k)])
            return {"probs": [*probs, 1e-30] if extreme and self.random() < 0.5 else probs}

        k, scale = self.randint(2, 6), size(1e-6, 1e7)
        loc = self.choice([0, self.uniform(-3, 3) * scale])
        trials = round(self.log_uniform(1e3, 1e7) if extreme else self.log_uniform(3, 300))
        if family is LogNormal:
            reach = 30 if extreme else 2
            return {"loc": self.uniform(-reach, reach), "scale": min(size(1e-3, 1e3) / 5, 8)}
        if family is StudentT:
            df = self.log_uniform(*self.choice([(0.5, 1), (1e2, 1e7)]) if extreme else (1, 30))
            return {"df": df, "loc": loc, "scale": scale}
        if family in (HalfNormal, HalfCauchy):
            return {"scale": scale}
        if family is Weibull:
            return {"scale": scale, "concentration": size(1e-1, 1e4) ** (0.5 if extreme else 1)}
        if family is Chi2:
            return {"df": size(1e-4, 1e6)}
        if family is InverseGamma:
            return {"concentration": size(1e-4, 1e6), "rate": self.log_uniform(1e-2, 1e2)}
        if family is Geometric:  # Rarer successes would put quantiles past float32's integers.
            logit = self.uniform(-11, 80) if extreme else self.uniform(-3, 3)
            return self.choice([{"logits": logit}, {"probs": sigmoids(mpf(min(logit, 15)))[0]}])
        if family is TruncatedNormal:
            near = self.uniform(10, 40) if extreme else self.uniform(-3, 2)
            far = self.choice([INF, near + self.log_uniform(0.1, 5)])
            low, high = self.choice([(near, far), (-far, -near)])
            return {
                "loc": loc,
                "scale": scale,
                "low": loc + scale * low,
                "high": loc + scale * high,
            }
        return {
            Uniform: {"low": loc, "high": loc + scale},
            Exponential: {"rate": scale},
            Poisson: {"rate": scale},
            Gamma: {"concentration": size(1e-4, 1e6), "rate": self.log_uniform(1e-2, 1e2)},
            Beta: {"concentration1": size(1e-4, 1e6), "concentration0": size(1e-4, 1e6)},
            Dirichlet: {"concentration": [size(1e-4, 1e6) for _ in range(k)]},
            Bernoulli: chance(),
            Categorical: chances(),
            Binomial: {"total_count": trials, **chance()},
            Multinomial: {"total_count": trials, **chances()},
            NegativeBinomial: {"total_count": size(1e-4, 1e7), **chance()},
        }.get(family, {"loc": loc, "scale": scale})

    def levels(self, far: bool) -> tuple[mpf, Pair]:
        """Return a float32 level for icdf, and a level at which to place a point."""
        if not far:
            q = f32(self.uniform(0.02, 0.98))
            return q, (q, 1 - q)
        q = f32(self.choice([1e-30, self.log_uniform(1e-30, 1e-4)]))
        depth = self.choice([q, q, normal_tails(mpf(-30))[0]])
        if self.random() < 0.5:
            return q, (depth, 1 - depth)
        return f32(1 - self.log_uniform(1e-7, 1e-3)), (1 - depth, depth)

    def point(self, dist: Any, level: Pair, far: bool) -> Any:
        """Return a point near the given level, pulled in to where float32 can hold it."""
        if isinstance(dist, Dirichlet):
            shapes = [1.0 if far else float(a) for a in dist.concentration]
            weights = [self.gammavariate(a, 1) + 1e-30 for a in shapes]
            return [1e-30, *self.simplex(weights[1:])] if far else self.simplex(weights)
        if isinstance(dist, Multinomial):
            n = int(dist.total_count)
            means = [float(n * p) for p in dist.masses()]
            noise = [self.gauss(0, (m + far) ** 0.5 * (30 if far else 1)) for m in means]
            return self.split(n, [abs(m + e) for m, e in zip(means, noise, strict=True)], 0)
        x = quantile(dist, level)
        if dist.discrete:
            return min(x, 2**24 - 1)
        if not 1e-34 < abs(x) < 1e34:
            x = (mp.sign(x) or 1) * self.log_uniform(1e10, 1e30) ** (1 if abs(x) > 1 else -1)
        low, high = dist.support()
        if low < f32(x) < high:
            return x
        end, inward = (low, 1) if f32(x) <= low else (high, -1)
        gap = (abs(end) or 1e-20) * self.log_uniform(1e-5, 1e-3)
        return end + inward * min(gap, (high - low) / 4)
