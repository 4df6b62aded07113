"""The spec of `GeneralizedExtremeValue`."""

from dataclasses import dataclass

from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import like
from tests.families.continuous.exponential import Exponential
from tests.families.parameters import locs, scales, uniform
from tests.families.spec import Edge, Known, LogProbTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import LocScale, Params
from tests.reference.special import INF, ONE, Pair, log_first
from vernal import distributions as dist


@dataclass(frozen=True)
class TailIndexed(LocScale):
    concentration: mpf
    has_parameter_as_bound = True

    def end(self, side: int) -> mpf:
        has_end = side * self.concentration < 0
        return self.loc - self.scale / self.concentration if has_end else side * mp.inf

    def reduced(self, x: mpf) -> mpf:
        c = self.concentration
        return mp.log1p(c * self.z(x)) / c if c else self.z(x)

    def at_reduced(self, y: mpf) -> mpf:
        c = self.concentration
        return self.loc + self.scale * (mp.expm1(c * y) / c if c else y)

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> mpf:
        """The bound is computed, so float32 cannot tell which side of it its nearest floats are."""
        x, c = super().draw_point(draws, level, far), self.concentration
        size = abs(x) + abs(self.loc)
        is_on_bound = c and abs(1 + c * self.z(x)) * self.scale < 1e-6 * size * abs(c)
        return x + mp.sign(c) * 1e-5 * size if is_on_bound else x

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        sizes = [0, draws.log_uniform(1e-9, 1e-3), draws.log_uniform(1, 5)]
        size = draws.choice(sizes) if draws.extreme else draws.uniform(0, 0.6)
        return draws.loc_and_scale() | {"concentration": draws.choice([-1, 1]) * size}


class GeneralizedExtremeValue(TailIndexed):
    def support(self) -> Pair:
        return self.end(-1), self.end(1)

    def log_prob(self, x: mpf) -> mpf:
        y = self.reduced(x)
        return -(1 + self.concentration) * y - mp.exp(-y) - mp.log(self.scale)

    def tails(self, x: mpf) -> Pair:
        return Exponential(ONE).tails(mp.exp(-self.reduced(x)))[::-1]

    def quantile(self, level: Pair) -> mpf:
        return self.at_reduced(-mp.log(-log_first(level)))

    def entropy(self) -> mpf:
        return mp.log(self.scale) + mp.euler * (1 + self.concentration) + 1


def shaped(concentration):
    return {"loc": 1, "scale": 2, "concentration": concentration}


TIMED = {"loc": locs, "scale": scales, "concentration": uniform(-0.4, 0.4)}

SPEC = Spec(
    dist.GeneralizedExtremeValue,
    cases={
        "extreme_value": like(
            lambda t, u: dist.GeneralizedExtremeValue(t, u, (u - 1.5) / 5),
            lambda t, u: stats.genextreme((1.5 - u) / 5, t, u),
        )
    },
    tables=[
        Table(
            GeneralizedExtremeValue,
            [Edge(shaped(c), [-INF, -4, 6, INF], levels=[0, 1]) for c in (-0.5, 0, 0.5)],
        )
    ],
    mode_at=shaped(0.3),
    known=[Known("mean", shaped(1), INF), Known("variance", shaped(0.5), INF)],
    stats=Stats("genextreme", {"c": 0.2}),
    log_prob_timings=[LogProbTiming(TIMED, ["tfp"])],
)
