"""One member under test, with the draws and the facts about it that several checks use."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np

from vernal.testing.conformance.findings import Mask, Numbers
from vernal.testing.conformance.members import Member
from vernal.testing.conformance.methods import Methods

# Nearer to a bound than this many ULPs, a float says too little about the distance to it.
_ULPS = 256
# Clear of float32's limits, near which products underflow and overflow.
_SMALLEST, _LARGEST = 1e-35, 1e35


class Subject:
    """A member's methods as functions of NumPy arrays, whose first axis counts points."""

    def __init__(
        self, methods: Methods, member: Member, keys: list[Any], rng: np.random.Generator
    ) -> None:
        self.methods, self.member, self.keys, self.rng = methods, member, keys, rng
        self.eps = float(np.finfo(methods.dtype).eps)
        notes = methods.run("log_prob", member.grid(), 0.0).notes
        self.low, self.high = (np.asarray(notes[name][0, 0, 0]) for name in ("low", "high"))
        self.is_valid = bool(notes["is_valid"].all())

    def at(self, name: str, points: Numbers) -> Numbers:
        return self.methods.at(name, self.member, points)

    def statistic(self, name: str) -> Numbers:
        return self.methods.statistic(name, self.member)

    def implied_cdf(self, points: Numbers, name: str = "log_cdf") -> Numbers:
        """The CDF according to `cdf`, `sf` or the log of either."""
        values = self.at(name, points)
        values = np.exp(values) if name.startswith("log") else values
        return 1 - values if name.endswith("sf") else values

    def is_atom(self, points: Numbers) -> Mask:
        if self.methods.is_discrete or not self.methods.has_atoms:
            return np.full(len(points), self.methods.is_discrete)
        return self.methods.at("log_prob", self.member, points, "atoms") > 0

    def rounded(self, points: Numbers) -> Numbers:
        return points.astype(self.methods.dtype).astype(float)

    def rounding(self, points: Numbers) -> Numbers:
        """How far rounding may have moved each of these computed points."""
        slack = 4 * self.eps * np.minimum(abs(points), _LARGEST) + _SMALLEST
        return np.floor(slack) if self.methods.is_discrete else slack

    @functools.cached_property
    def inner_bounds(self) -> tuple[Numbers, Numbers]:
        """Draws beyond these are censored: they have rounded onto a bound, or overflowed."""
        low, high = np.clip([self.low, self.high], -_LARGEST, _LARGEST)
        low, high = (
            bound + sign * (_ULPS * self.eps * abs(bound) + _SMALLEST)
            for bound, sign in ((low, 1), (high, -1))
        )
        return np.asarray(low), np.asarray(high)

    def is_censored(self, points: Numbers) -> Mask:
        low, high = self.inner_bounds
        is_beyond = ((points < low) | (points > high)).reshape(len(points), -1).any(1)
        return is_beyond & ~self.is_atom(points)

    @functools.cached_property
    def batches(self) -> Numbers:
        """Draws by key, by place in the sample, and by slot."""
        grid = self.member.grid()
        return np.stack([self.methods.run("sample", grid, key).value for key in self.keys])

    @functools.cached_property
    def draws(self) -> Numbers:
        return self.batches.reshape(-1, *self.methods.event_shape)

    @functools.cached_property
    def log_probs(self) -> Numbers:
        return self.at("log_prob", self.draws)

    @functools.cached_property
    def typical(self) -> Numbers:
        """Points where the mass is: the draws, or failing a sampler, what a search finds."""
        if "sample" in self.methods:
            return self.draws
        return self._from_support() if self.methods.event_shape else self._from_scan()

    @functools.cached_property
    def is_resolved(self) -> bool:
        """Whether floats are dense enough, where the mass is, to integrate or difference over."""
        centre, spread = centre_and_spread(self.typical)
        is_wide = spread > 4096 * self.eps * abs(centre)
        return bool(np.all(is_wide | ((spread == 0) & self.methods.has_atoms)))

    @functools.cached_property
    def probes(self) -> Numbers:
        """Eight typical points of positive density. For scalars they span the central mass."""
        points = self.typical[:1024]
        is_clear = np.isfinite(self.at("log_prob", points)) & ~self.is_censored(points)
        points = points[is_clear] if is_clear.any() else points
        if not self.methods.event_shape:
            points = np.sort(points)
        return points[(np.linspace(0.05, 0.95, 8) * len(points)).astype(int)]

    def _from_support(self) -> Numbers:
        """Arbitrary vectors inside the support."""
        shape = (1024, *self.methods.event_shape)
        if self.methods.is_discrete:
            return np.clip(self.rng.integers(0, 3, shape), self.low, self.high)
        support = self.member.skeleton.join(map(jnp.asarray, self.member.arrays)).support
        raw = jnp.asarray(self.rng.normal(size=support._raw_shape(shape)), self.methods.dtype)
        return np.asarray(support._constrain(raw), float)

    def _from_scan(self) -> Numbers:
        """Scan every order of magnitude, zoom in on the mass, and resample by it."""
        low, high = (self.low, self.high) if self.methods.is_discrete else self.inner_bounds
        offsets = np.outer([-1, 1], 2.0 ** np.arange(-40, 40, 1 / 8)).ravel()
        anchors = [0.0, *(bound for bound in (self.low, self.high) if np.isfinite(bound))]
        points = found = np.concatenate([anchor + offsets for anchor in anchors])
        for _ in range(5):
            points = np.rint(points) if self.methods.is_discrete else self.rounded(points)
            points = np.unique(np.clip(points, low, high))
            cells = np.diff(points, prepend=points[0], append=points[-1])
            widths = np.maximum(cells[:-1] + cells[1:], _SMALLEST)
            log_mass = np.nan_to_num(self.at("log_prob", points) + np.log(widths), nan=-1e300)
            mass = np.exp(log_mass - log_mass.max())
            chosen = self.rng.choice(len(points), 2048, p=mass / mass.sum())
            found, shares = points[chosen], self.rng.uniform(size=2048)
            points = np.append(points, found - cells[chosen] + shares * widths[chosen])
        return found


def centre_and_spread(points: Numbers) -> tuple[Numbers, Numbers]:
    """For each coordinate, the median and the narrowest central range that is not empty."""
    levels = [0.5, 0.25, 0.75, 0.02, 0.98, 0, 1]
    centre, *ends = np.quantile(points, levels, axis=0, method="nearest")
    spread = np.zeros_like(centre)
    for low, high in zip(ends[::2], ends[1::2], strict=True):
        spread = np.where(spread > 0, spread, high - low)
    return np.asarray(centre), spread
