"""The spec of `Delta`."""

from dataclasses import dataclass

from mpmath import mpf

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.parameters import locs
from tests.families.references import constant
from tests.families.spec import Edge, LogProbTiming, Spec, Spelling, Table
from tests.reference.family import Family
from tests.reference.special import INF, ZERO, Pair
from vernal import distributions as dist


@dataclass(frozen=True)
class Delta(Family):
    v: mpf
    atoms = ("v",)
    has_drawn_rows = False

    def support(self) -> Pair:
        return self.v, self.v

    def log_prob(self, x: mpf) -> mpf:
        return ZERO

    def quantile(self, level: Pair) -> mpf:
        return self.v

    def entropy(self) -> mpf:
        return ZERO


SPEC = Spec(
    dist.Delta,
    cases={"delta": Case(lambda t: dist.Delta(t * PAIR), lambda t, i: constant(t * PAIR[i]))},
    tables=[
        Table(
            Delta,
            [
                Edge({"v": v}, [-INF, -1, v, 1e30, INF], levels=[0, 1e-30, 0.5, 1])
                for v in (0, 0.3, -1e20)
            ],
        )
    ],
    spelling=Spelling(
        distrax=lambda distrax, v: distrax.Deterministic(v), tfp=lambda tfd, v: tfd.Deterministic(v)
    ),
    log_prob_timings=[LogProbTiming({"v": locs}, peers=["numpyro", "distrax"])],
    notes="A point mass at the real number `v`.",
)
