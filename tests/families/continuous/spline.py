"""The spec of `Spline`."""

import functools
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from mpmath import mp, mpf
from scipy import integrate, optimize, stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.references import Reference
from tests.families.spec import Edge, Known, Spec, Table
from tests.reference.draws import Draws
from tests.reference.family import LocScale, Params
from tests.reference.special import INF, Pair, normal_log_pdf, normal_quantile, normal_tails
from vernal import distributions as dist


def knots_of(sizes, low, high):
    return low + (high - low) * np.cumsum([0, *sizes]) / np.sum(sizes)


def textbook_spline(widths, heights, slopes, low, high, x):
    """The value and the derivative at one point, by equations 4 and 5 of Durkan et al. (2019)."""
    if not low <= x <= high:
        return x, 1.0
    xs, ys = knots_of(widths, low, high), knots_of(heights, low, high)
    k = min(np.searchsorted(xs, x, "right") - 1, len(widths) - 1)
    t, s = (x - xs[k]) / (xs[k + 1] - xs[k]), (ys[k + 1] - ys[k]) / (xs[k + 1] - xs[k])
    bottom = s + (slopes[k + 1] + slopes[k] - 2 * s) * t * (1 - t)
    value = ys[k] + (ys[k + 1] - ys[k]) * (s * t**2 + slopes[k] * t * (1 - t)) / bottom
    top = slopes[k + 1] * t**2 + 2 * s * t * (1 - t) + slopes[k] * (1 - t) ** 2
    return value, s**2 * top / bottom**2


def reshaped_normal(loc, scale, widths, heights, slopes):
    spline = functools.partial(textbook_spline, widths, heights, [1, *slopes, 1], -4, 4)

    @np.vectorize
    def source(x):
        return optimize.brentq(lambda z: loc + scale * spline(z)[0] - x, -99, 99, xtol=1e-15)

    def weighted(z):
        value, slope = spline(z)
        return np.array([value, value**2, np.log(slope)]) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

    knots = knots_of(widths, -4, 4)
    mean, second, log_slope = integrate.quad_vec(weighted, -12, 12, points=knots)[0]
    return Reference(
        lambda x: stats.norm.logpdf(z := source(x)) - np.log(scale * spline(z)[1]),
        lambda x: stats.norm.cdf(source(x)),
        lambda q: loc + scale * spline(stats.norm.ppf(q))[0],
        loc + scale * mean,
        scale**2 * (second - mean**2),
        stats.norm(0, scale).entropy() + log_slope,
    )


@dataclass(frozen=True)
class Spline(LocScale):
    widths: tuple
    heights: tuple
    slopes: tuple

    def bent(self, z: mpf) -> Pair:
        return textbook_spline(self.widths, self.heights, [1, *self.slopes, 1], -4, 4, z)

    def source(self, x: mpf) -> mpf:
        if abs(wanted := self.z(x)) >= 4:
            return wanted
        xs, ys = (knots_of(sizes, -4, 4) for sizes in (self.widths, self.heights))
        k = np.searchsorted(ys, wanted, "right") - 1
        left, right = [1, *self.slopes, 1][k : k + 2]
        width, height, rise = xs[k + 1] - xs[k], ys[k + 1] - ys[k], wanted - ys[k]
        s = height / width  # Equations 6 to 8.
        a = height * (s - left) + rise * (left + right - 2 * s)
        b, c = height * left - rise * (left + right - 2 * s), -s * rise
        return xs[k] + width * 2 * c / (-b - mp.sqrt(b * b - 4 * a * c))

    def log_prob(self, x: mpf) -> mpf:
        z = self.source(x)
        return normal_log_pdf(z) - mp.log(self.scale * self.bent(z)[1])

    def tails(self, x: mpf) -> Pair:
        return normal_tails(self.source(x))

    def quantile(self, level: Pair) -> mpf:
        return self.loc + self.scale * self.bent(normal_quantile(level))[0]

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        reach = 30 if draws.extreme else 3
        counts = {"widths": 3, "heights": 3, "slopes": 2}
        return draws.loc_and_scale() | {
            name: [draws.log_uniform(1 / reach, reach) for _ in range(count)]
            for name, count in counts.items()
        }


EDGE = {"loc": 1, "scale": 2, "widths": [1, 2, 1], "heights": [2, 1, 1], "slopes": [0.5, 3]}


def vectors(t):
    return [t, 2.0, 1.5], [1.0, t * t, 2.5], [t / 2, 2 * t]


SPEC = Spec(
    dist.Spline,
    cases={
        "spline": Case(
            lambda t: dist.Spline(t * PAIR, t, *map(jnp.asarray, vectors(t))),
            lambda t, i: reshaped_normal(t * PAIR[i], t, *vectors(t)),
        )
    },
    tables=[Table(Spline, [Edge(EDGE, [-INF, -7, 9, INF], levels=[0, 1])])],
    known=[
        Known("mean", {"loc": 3.0, "scale": 2.0}, 3.0),
        Known("variance", {"loc": 3.0, "scale": 2.0}, 4.0, rtol=1e-6),
    ],
    notes="`nn.Head` uses 8 bins, unless it is given a template with another number.",
)
