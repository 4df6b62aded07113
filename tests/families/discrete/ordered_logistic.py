"""The spec of `OrderedLogistic`."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from mpmath import mp, mpf
from scipy import special

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.parameters import CLASSES, locs, uniform
from tests.families.references import labels
from tests.families.spec import Edge, LogProbTiming, Spec, Spelling, Table
from tests.reference import tolerances
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import Pair, Vector, sigmoids
from tests.reference.sums import entropy_of
from vernal import distributions as dist


@dataclass(frozen=True)
class OrderedLogistic(Family):
    predictor: mpf
    cutpoints: Vector
    discrete = True

    def support(self) -> tuple[int, int]:
        return 0, len(self.cutpoints)

    def tails(self, x: mpf) -> Pair:
        return sigmoids(self.cutpoints[int(x)] - self.predictor)

    def log_prob(self, x: mpf) -> mpf:
        before, after = (tolerances.tails(self, k) for k in (x - 1, x))
        return mp.log(after[0] - before[0] if after[0] < before[1] else before[1] - after[1])

    def entropy(self) -> mpf:
        return entropy_of(
            {k: mp.exp(self.log_prob(mpf(k))) for k in range(len(self.cutpoints) + 1)}
        )

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        gaps = [draws.log_uniform(*((1e-3, 40) if draws.extreme else (0.3, 2))) for _ in range(4)]
        reach = 60 if draws.extreme else 3
        return {
            "predictor": draws.uniform(-reach, reach),
            "cutpoints": (np.cumsum(gaps) - 2).tolist(),
        }


CUTS = np.array([-1.0, 0.25, 2.0])


def cutpoints(rng, batch):
    return uniform(0.3, 1, CLASSES - 1)(rng, batch).cumsum(-1) - 2


def in_tfp(tfd, predictor, cutpoints):
    """Its tails fail to trace under jit, so they count as not implemented."""
    d = tfd.OrderedLogistic(cutpoints, predictor)
    return SimpleNamespace(log_prob=d.log_prob, entropy=d.entropy)


SPEC = Spec(
    dist.OrderedLogistic,
    cases={
        "ordered_logistic": Case(
            lambda t: dist.OrderedLogistic(t * PAIR, t * CUTS),
            lambda t, i: labels(np.diff([0, *special.expit(t * (CUTS - PAIR[i])), 1])),
            is_discrete=True,
            reparameterized=False,
            kl=True,
        )
    },
    tables=[
        Table(
            OrderedLogistic,
            [
                Edge(
                    {"predictor": 0.5, "cutpoints": [-1, 0, 1, 3]},
                    [-1, 0, 1.5, 4, 5],
                    levels=[0, 1],
                )
            ],
            integer_points_in=["numpyro", "tfp"],
        )
    ],
    spelling=Spelling(tfp=in_tfp),
    log_prob_timings=[
        LogProbTiming({"predictor": locs, "cutpoints": cutpoints}, ["numpyro", "tfp"])
    ],
    notes="`nn.Head` needs `num_classes=` when it is given the class itself.",
)
