"""Seeded choices of parameters and points."""

from __future__ import annotations

import math
import random
from typing import Any

from mpmath import mp, mpf

from tests.reference.family import Family, Params
from tests.reference.special import Pair, normal_tails
from tests.reference.tolerances import f32, quantile


class Draws(random.Random):
    """One stream of choices, of ordinary parameters or of `extreme` ones."""

    def __init__(self, seed: str, extreme: bool) -> None:
        super().__init__(seed)
        self.extreme = extreme

    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def split(self, total: int, weights: list[float], least: int) -> list[int]:
        """Share out `total` as integers, roughly in proportion to `weights`."""
        parts = [max(least, int(total * w / sum(weights))) for w in weights]
        parts[parts.index(max(parts))] += total - sum(parts)
        return parts

    def simplex(self, weights: list[float]) -> list[float]:
        return [part / 2**24 for part in self.split(2**24, weights, 1)]

    def size(self, small: float, large: float) -> float:
        """A positive number: near 1, or in the extreme near `small` or `large`."""
        if not self.extreme:
            return self.log_uniform(0.3, 20)
        return self.log_uniform(*self.choice([(small, 100 * small), (large / 1e3, large)]))

    def scale(self) -> float:
        return self.size(1e-6, 1e7)

    def shape(self) -> float:
        return self.size(1e-4, 1e6)

    def loc(self, scale: float) -> float:
        return self.choice([0, self.uniform(-3, 3) * scale])

    def loc_and_scale(self) -> Params:
        scale = self.scale()
        return {"loc": self.loc(scale), "scale": scale}

    def loc_scale_and_bounds(self, low: float, high: float) -> Params:
        """The bounds are given in standard units."""
        loc, scale = self.loc_and_scale().values()
        return {"loc": loc, "scale": scale, "low": loc + scale * low, "high": loc + scale * high}

    def components(self, count: int) -> Params:
        """Locations and scales that overlap, or in the extreme differ by orders of magnitude."""
        scale, spread = self.scale(), 100 if self.extreme else 3
        return {
            "loc": [scale * self.uniform(-spread, spread) for _ in range(count)],
            "scale": [scale * self.log_uniform(1 / spread, spread) for _ in range(count)],
        }

    def length(self) -> int:
        return self.randint(2, 6)

    def trials(self) -> int:
        return round(self.log_uniform(1e3, 1e7) if self.extreme else self.log_uniform(3, 300))

    def probability(self) -> float:
        rare, ordinary = self.log_uniform(1e-7, 1e-2), self.uniform(0.05, 0.95)
        return self.choice([rare, 1 - rare, ordinary]) if self.extreme else ordinary

    def probability_vector(self, length: int) -> list[float]:
        return self.simplex([self.size(1e-3, 1e3) for _ in range(length)])

    def chance(self) -> Params:
        """`probs` or `logits`, of one outcome."""
        if self.random() < 0.5:
            logit = self.uniform(10, 80) if self.extreme else self.uniform(0, 3)
            return {"logits": self.choice([-1, 1]) * logit}
        return {"probs": self.probability()}

    def chances(self) -> Params:
        """`probs` or `logits`, of several labels."""
        length, reach = self.length(), 80 if self.extreme else 3
        if self.random() < 0.5:
            return {"logits": [self.uniform(-reach, reach) for _ in range(length)]}
        probs = self.probability_vector(length)
        return {"probs": [*probs, 1e-30] if self.extreme and self.random() < 0.5 else probs}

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

    def near_quantile(self, dist: Family, level: Pair) -> Any:
        """Return a point near the given level, pulled in to where float32 can hold it."""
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
