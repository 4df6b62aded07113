"""Seeded choices of parameters and points."""

from __future__ import annotations

import math
import random
from typing import Any

from mpmath import mp, mpf

from tests.reference.builders import STEPS
from tests.reference.compound import (
    AffineGumbel,
    CensoredNormal,
    NormalHiddenMarkov,
    NormalLaplaceMixture,
    SigmoidNormal,
    ZeroInflatedPoisson,
)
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
    MOST_TRIALS,
    Bernoulli,
    BetaBinomial,
    Binomial,
    Categorical,
    Geometric,
    Multinomial,
    NegativeBinomial,
    Poisson,
)
from tests.reference.family import Family
from tests.reference.multivariate import MultivariateNormal, VectorNormal
from tests.reference.special import (
    INF,
    Pair,
    normal_tails,
    sigmoids,
)
from tests.reference.tolerances import Params, f32, quantile

# Each further shape would be one more compilation in the tests.
COORDINATES, RANK, STATES = 4, 2, 3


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
        if family in (LogNormal, SigmoidNormal):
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
        if family is BetaBinomial:
            most = self.choice([MOST_TRIALS, MOST_TRIALS, 1e7])
            return {
                "concentration1": size(1e-4, 1e6),
                "concentration0": size(1e-4, 1e6),
                "total_count": round(self.log_uniform(most / 100, most)) if extreme else trials,
            }
        if issubclass(family, VectorNormal):
            scales = [size(1e-6, 1e7) for _ in range(COORDINATES)]
            shape = self.matrix if family is MultivariateNormal else self.low_rank
            locs = [self.choice([0, self.uniform(-3, 3) * s]) for s in scales]
            return {"loc": locs, **shape(scales, extreme)}
        if family is ZeroInflatedPoisson:
            ((name, gate),) = chance().items()
            return {"rate": scale, "gate" if name == "probs" else "gate_logits": gate}
        if family is CensoredNormal:
            low = self.uniform(-40, 30) if extreme else self.uniform(-3, 1)
            high = low + self.log_uniform(0.5, 40 if extreme else 5)
            low, high = self.choice([(low, high), (low, high), (low, INF), (-INF, high)])
            return {
                "loc": loc,
                "scale": scale,
                "low": loc + scale * low,
                "high": loc + scale * high,
            }
        if family is AffineGumbel:
            return {"shift": loc, "scale": self.choice([-1, 1]) * scale}
        if family in (NormalLaplaceMixture, NormalHiddenMarkov):
            count, spread = 2 if family is NormalLaplaceMixture else STATES, 100 if extreme else 3
            parts = {
                "loc": [scale * self.uniform(-spread, spread) for _ in range(count)],
                "scale": [scale * self.log_uniform(1 / spread, spread) for _ in range(count)],
            }
            if family is NormalLaplaceMixture:
                reach = 30 if extreme else 2
                return {"logits": [self.uniform(-reach, reach) for _ in range(count)], **parts}
            rows = [self.simplex([size(1e-3, 1e3) for _ in range(count)]) for _ in range(count + 1)]
            return {"initial": rows[0], "transition": rows[1:], **parts}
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

    def matrix(self, scales: list[float], extreme: bool) -> Params:
        """One of a normal's three matrices. In the extreme, two coordinates are nearly tied."""
        size = len(scales)
        root = mp.eye(size)
        for i in range(size):
            for j in range(i):
                root[i, j] = self.uniform(-1, 1)
        if extreme:
            root[size - 1, size - 1] = self.log_uniform(1e-2, 1)
        root = mp.diag(scales) * root
        forms = {
            "scale_tril": root,
            "covariance_matrix": root * root.T,
            "precision_matrix": (root * root.T) ** -1,
        }
        name = self.choice(list(forms))
        return {name: forms[name].tolist()}

    def low_rank(self, scales: list[float], extreme: bool) -> Params:
        """In the extreme, the factor is much larger or much smaller than the diagonal."""
        ratio = (
            self.log_uniform(*self.choice([(1e-4, 1e-2), (10, 1e4), (10, 1e4)])) if extreme else 1
        )
        return {
            "cov_factor": [[self.gauss(0, ratio * s) for _ in range(RANK)] for s in scales],
            "cov_diag": [s * s for s in scales],
        }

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
        if isinstance(dist, VectorNormal):
            noise = mp.matrix([self.gauss(0, 30 if far else 1) for _ in dist.loc])
            return list(mp.matrix(dist.loc) + mp.cholesky(dist.covariance()) * noise)
        if isinstance(dist, NormalHiddenMarkov):
            path = self.choices(range(STATES), k=STEPS)
            return [dist.loc[i] + dist.scale[i] * self.gauss(0, 30 if far else 1) for i in path]
        if isinstance(dist, BetaBinomial) and not dist.has_tails():
            shapes = (1, 1) if far else map(float, (dist.concentration1, dist.concentration0))
            return round(int(dist.total_count) * self.betavariate(*shapes))
        x = quantile(dist, level)
        if dist.is_atom(x):
            return x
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
