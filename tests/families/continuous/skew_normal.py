"""The spec of `SkewNormal`."""

from dataclasses import dataclass

from mpmath import mp, mpf
from mpmath.calculus.quadrature import GaussLegendre
from scipy import stats

from tests.families.cases import like
from tests.families.spec import Edge, Sampler, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import LocScale, Params
from tests.reference.special import INF, ZERO, Pair, invert, normal_log_pdf
from vernal import distributions as dist

NODES = GaussLegendre(mp).calc_nodes(4, 150)  # 24 of them, on [-1, 1].
EXP_SINH = [(mp.exp(mp.sinh(t)), mp.cosh(t) / 16) for t in mp.arange(-4.75, 2.75, 1 / 16)]


def owens_rest(h: mpf, a: mpf) -> mpf:
    """Φ(-h) - 2 T(h, a), for Owen's T: the integral of its kernel from a on."""
    if h * mp.hypot(a, 1) < 1.5:
        ts = ((h * (x + 1) / 2, weight) for x, weight in NODES)
        near = mp.fsum(weight * mp.npdf(t) * mp.ncdf(-a * t) for t, weight in ts)
        return mp.acot(a) / mp.pi - h * near
    unit = 1 / (h * (h * a + 1))
    terms = ((1 + (a + unit * x) ** 2, x * weight) for x, weight in EXP_SINH)
    return unit * mp.fsum(w * mp.exp(-h * h * u / 2) / u for u, w in terms) / mp.pi


@dataclass(frozen=True)
class SkewNormal(LocScale):
    skewness: mpf

    def log_prob(self, x: mpf) -> mpf:
        z = self.z(x)
        return normal_log_pdf(z) + mp.log(2 * mp.ncdf(self.skewness * z) / self.scale)

    def tails(self, x: mpf) -> Pair:
        side = -1 if self.skewness < 0 else 1
        z = side * self.z(x)
        with mp.workdps(40):
            rest = owens_rest(abs(z), abs(self.skewness))
        pair = (
            (rest, 1 - rest) if z < 0 else (mp.erf(z / mp.sqrt(2)) + rest, 2 * mp.ncdf(-z) - rest)
        )
        return pair[::side]

    def quantile(self, level: Pair) -> mpf:
        def at(z):
            return self.loc + self.scale * z

        return at(
            invert(
                lambda z: self.tails(at(z)),
                lambda z: self.log_prob(at(z)) + mp.log(self.scale),
                level,
                ZERO,
                tolerance=1e-22,
            )
        )

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return draws.loc_and_scale() | {"skewness": draws.choice([-1, 1]) * draws.size(1e-5, 1e3)}


SPEC = Spec(
    dist.SkewNormal,
    cases={
        "skew_normal": like(
            lambda t, u: dist.SkewNormal(t, u, 3 * u - 8),
            lambda t, u: stats.skewnorm(3 * u - 8, t, u),
        )
    },
    tables=[
        Table(
            SkewNormal,
            [
                Edge({"loc": 1, "scale": 2, "skewness": a}, [-INF, 1, INF], levels=[0, 1])
                for a in (0, 3)
            ],
        )
    ],
    mode_at={"loc": 1.0, "scale": 2.0, "skewness": 4.0},
    sampler=Sampler(lambda a: dist.SkewNormal(skewness=a), stats.skewnorm, [-30, 0, 2]),
    stats=Stats("skewnorm", {"a": -2.5}),
    notes="Training stalls at a `skewness` of 0: start elsewhere, or use `SinhArcsinh`.",
)
