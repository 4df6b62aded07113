"""The spec of `OneHotCategorical`."""

from dataclasses import dataclass

import numpy as np
from mpmath import mp, mpf
from scipy import special

from tests.distributions.families import TABLE
from tests.families.cases import Case
from tests.families.discrete.categorical import Categorical, with_all_labels
from tests.families.parameters import class_logits
from tests.families.references import tallies
from tests.families.spec import Edge, LogProbTiming, Spec, Table
from tests.reference.draws import Draws
from tests.reference.special import Pair, Vector
from vernal import distributions as dist


@dataclass(frozen=True)
class OneHotCategorical(Categorical):
    multivariate = True

    def log_prob(self, x: Vector) -> mpf:
        is_one_hot = sorted(x) == [0] * (len(x) - 1) + [1]
        return super().log_prob(x.index(1)) if is_one_hot else -mp.inf

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> list:
        return np.eye(len(self.masses()))[draws.randrange(len(self.masses()))].tolist()


SPEC = Spec(
    dist.OneHotCategorical,
    cases={
        "one_hot": Case(
            lambda t: dist.OneHotCategorical(logits=t * TABLE / 2),
            lambda t, i: tallies(1, special.softmax(t * TABLE[i] / 2)),
            (3,),
            is_discrete=True,
            reparameterized=False,
            point=[1, 0, 0],
            kl=True,
        )
    },
    tables=[
        Table(
            OneHotCategorical,
            [
                Edge(
                    {"probs": [0.25, 0, 0.75]},
                    densities=[[0, 0, 1], [0, 1, 0], [1, 0, 1], [0.5, 0, 0.5]],
                )
            ],
            float64=False,
            pad=with_all_labels,
        )
    ],
    log_prob_timings=[LogProbTiming({"logits": class_logits}, ["distrax", "tfp"])],
)
