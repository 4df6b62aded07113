"""The spec of `ZeroInflated`."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.discrete.bernoulli import Bernoulli
from tests.families.discrete.poisson import Poisson
from tests.families.parameters import probabilities, rates
from tests.families.references import tabulated, zero_inflated
from tests.families.spec import Edge, LogProbTiming, Spec, Spelling, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import INF, ZERO, Pair, Vector, xlogy
from vernal import distributions as dist

COUNTS = np.arange(200)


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

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        ((name, gate),) = draws.chance().items()
        return {"rate": draws.scale(), "gate" if name == "probs" else "gate_logits": gate}


OVER_POISSON = Spelling(
    vernal=lambda _, rate, **gate: dist.ZeroInflated(dist.Poisson(rate), **gate),
    numpyro=lambda npd, rate, **gate: npd.ZeroInflatedDistribution(npd.Poisson(rate), **gate),
    tfp=lambda tfd, rate, gate=None, gate_logits=None: tfd.Inflated(
        tfd.Poisson(rate),
        # It mixes by the logits (u, -u), whose log odds are 2 u.
        inflated_loc_logits=None if gate_logits is None else gate_logits / 2,
        inflated_loc_probs=gate,
        inflated_loc=jnp.zeros_like(rate),
    ),
)

SPEC = Spec(
    dist.ZeroInflated,
    cases={
        "zero_inflated": Case(
            lambda t: dist.ZeroInflated(dist.Exponential(t + PAIR**2), gate=t / 5),
            lambda t, i: zero_inflated(t / 5, stats.expon(0, 1 / (t + PAIR[i] ** 2))),
            reparameterized=False,
        ),
        "zero_inflated_counts": Case(
            lambda t: dist.ZeroInflated(dist.Geometric(probs=t / (4 + PAIR)), gate=t / 5),
            lambda t, i: tabulated(
                t / 5 * (COUNTS == 0) + (1 - t / 5) * stats.geom.pmf(COUNTS + 1, t / (4 + PAIR[i]))
            ),
            is_discrete=True,
            reparameterized=False,
            point=0,
            is_variant=True,
        ),
    },
    tables=[
        Table(
            ZeroInflatedPoisson,
            [
                Edge({"rate": 3.5, "gate": 0.3}, [-1, 0, 2.5], levels=[0, 0.2, 1]),
                Edge({"rate": 0, "gate": 0.25}, [0, 1], levels=[0.5]),
                *(
                    Edge({"rate": 3.5, **sure}, [0, 2], levels=[0.5])
                    for sure in (
                        {"gate": 0},
                        {"gate": 1},
                        {"gate_logits": -INF},
                        {"gate_logits": INF},
                    )
                ),
            ],
            anchors=[{"rate": r, "gate_logits": u} for r in (1e-6, 1e3) for u in (-80, 80)],
            spelling=OVER_POISSON,
            float64=False,
        )
    ],
    log_prob_timings=[LogProbTiming({"rate": rates, "gate": probabilities}, spelling=OVER_POISSON)],
    examples={
        "of a geometric": lambda: dist.ZeroInflated(dist.Geometric(probs=0.5), gate=0.5),
        "of an exponential": lambda: dist.ZeroInflated(dist.Exponential(), gate=0.5),
    },
    quick=["conformance"],
)
