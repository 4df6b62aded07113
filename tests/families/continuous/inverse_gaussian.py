"""The spec of `InverseGaussian`."""

from dataclasses import dataclass

from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.parameters import scales, shapes
from tests.families.references import root_of, scalar
from tests.families.spec import Edge, LogProbTiming, Sampler, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Params, Positive
from tests.reference.special import INF, Pair, normal_log_pdf, normal_tails, search_positive
from vernal import distributions as dist


@dataclass(frozen=True)
class InverseGaussian(Positive):
    loc: mpf
    concentration: mpf

    def log_prob(self, x: mpf) -> mpf:
        if x == 0:
            return -mp.inf
        root = mp.sqrt(self.concentration / x)
        return normal_log_pdf(root * (x / self.loc - 1)) + mp.log(root / x)

    def tails(self, x: mpf) -> Pair:
        root, ratio = mp.sqrt(self.concentration / x), x / self.loc
        below, above = normal_tails(root * (ratio - 1))
        mirrored = mp.exp(2 * self.concentration / self.loc) * normal_tails(root * (ratio + 1))[1]
        return below + mirrored, above - mirrored

    def quantile(self, level: Pair) -> mpf:
        return search_positive(self, level, min(self.loc, self.concentration))

    def entropy(self) -> mpf:
        twice = 2 * self.concentration / self.loc
        spread = mp.log(2 * mp.pi * mp.e * self.loc**3 / self.concentration)
        return spread / 2 - 1.5 * mp.exp(twice) * mp.e1(twice)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        loc = draws.scale()
        return {"loc": loc, "concentration": loc * draws.shape()}


def in_scipy(loc, concentration):
    return stats.invgauss(loc / concentration, 0, concentration)


def reference(d):
    """SciPy's own search for a quantile gives up in the far tails."""
    return scalar(d)._replace(icdf=root_of(d.cdf, 1e-4, 1e4))


SPEC = Spec(
    dist.InverseGaussian,
    cases={
        "inverse_gaussian": Case(
            lambda t: dist.InverseGaussian(t, t + PAIR**2),
            lambda t, i: reference(in_scipy(t, t + PAIR[i] ** 2)),
            kl=True,
        )
    },
    tables=[
        Table(InverseGaussian, [Edge({"loc": 2, "concentration": 3}, [-1, 0, INF], levels=[0, 1])])
    ],
    mode_at={"loc": 3.0, "concentration": 5.0},
    sampler=Sampler(dist.InverseGaussian, in_scipy, [(1, 1e-3), (2, 3), (1, 300)]),
    stats=Stats("invgauss", {"mu": 0.75}),
    log_prob_timings=[LogProbTiming({"loc": scales, "concentration": shapes}, ["tfp"])],
)
