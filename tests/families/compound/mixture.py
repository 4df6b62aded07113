"""The spec of `Mixture`."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import MATRIX, PAIR, ROOT, TABLE, TRIPLE
from tests.families.cases import Case
from tests.families.continuous.laplace import Laplace
from tests.families.continuous.normal import Normal
from tests.families.discrete.categorical import Categorical
from tests.families.parameters import locs, log_uniform, scales, uniform
from tests.families.references import gaussian, mixed, normals, scalar
from tests.families.spec import Edge, LogProbTiming, Spec, Spelling, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import INF, Pair, Vector
from vernal import distributions as dist

PARTS = {"loc": [-1, 2], "scale": [0.5, 3]}
TIMED_COMPONENTS = 4


@dataclass(frozen=True)
class NormalLaplaceMixture(Family):
    logits: Vector
    loc: Vector
    scale: Vector

    def parts(self) -> list[Family]:
        return [Normal(self.loc[0], self.scale[0]), Laplace(self.loc[1], self.scale[1])]

    def average(self, values: Any) -> mpf:
        return mp.fdot(Categorical(logits=self.logits).masses(), values)

    def log_prob(self, x: mpf) -> mpf:
        return mp.log(self.average([mp.exp(part.log_prob(x)) for part in self.parts()]))

    def tails(self, x: mpf) -> Pair:
        below, above = zip(*(part.tails(x) for part in self.parts()), strict=True)
        return self.average(below), self.average(above)

    def quantile(self, level: Pair) -> mpf:
        """Bisect between the quantiles of the two parts."""
        low, high = sorted(part.quantile(level) for part in self.parts())
        while high - low > 1e-30 * min(self.scale):
            middle = (low + high) / 2
            below, above = self.tails(middle)
            low, high = (middle, high) if below * level[1] < above * level[0] else (low, middle)
        return high

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        reach = 30 if draws.extreme else 2
        return {"logits": [draws.uniform(-reach, reach) for _ in range(2)], **draws.components(2)}


def pair(library, loc, scale):
    return [library.Normal(loc[..., 0], scale[..., 0]), library.Laplace(loc[..., 1], scale[..., 1])]


def pair_placed_alike(library, loc, scale):
    return [library.Normal(loc, scale), library.Laplace(loc, scale)]


def normal_components(library, loc, scale):
    return library.Normal(loc, scale)


def mixing(name, components):
    """The spelling in a library whose class `name` takes a categorical and the components."""
    return lambda library, logits, loc, scale: getattr(library, name)(
        library.Categorical(logits=logits), components(library, loc, scale)
    )


NORMAL_AND_LAPLACE = Spelling(
    vernal=mixing("Mixture", pair),
    numpyro=mixing("MixtureGeneral", pair),
    distrax=lambda distrax, logits, loc, scale: distrax.MixtureOfTwo(
        jax.nn.softmax(logits)[..., 0], *pair(distrax, loc, scale)
    ),
    tfp=mixing("Mixture", pair),
)
STACKED = Spelling(
    vernal=mixing("Mixture", normal_components),
    numpyro=mixing("MixtureSameFamily", normal_components),
    distrax=mixing("MixtureSameFamily", normal_components),
)
LISTED = Spelling(
    vernal=mixing("Mixture", pair_placed_alike), numpyro=mixing("MixtureGeneral", pair_placed_alike)
)

SPEC = Spec(
    dist.Mixture,
    cases={
        "mixture_of_families": Case(
            lambda t: dist.Mixture(
                dist.Categorical(logits=t * TABLE[:, :2]),
                [dist.Laplace(-t, t), dist.Exponential(t + PAIR**2)],
            ),
            lambda t, i: mixed(
                np.exp(t * TABLE[i, :2]),
                [scalar(stats.laplace(-t, t)), scalar(stats.expon(0, 1 / (t + PAIR[i] ** 2)))],
            ),
            reparameterized=False,
        ),
        "nested_mixture": Case(
            lambda t: dist.Mixture(
                dist.Categorical(probs=t + TABLE[:, :2] ** 2),
                dist.Mixture(dist.Categorical(logits=t * TRIPLE), dist.Normal(t * TABLE, t)),
            ),
            lambda t, i: mixed(
                t + TABLE[i, :2] ** 2,
                [mixed(np.exp(t * TRIPLE), normals(t * row, t)) for row in TABLE],
            ),
            reparameterized=False,
            is_variant=True,
        ),
        "mixture_of_vectors": Case(
            lambda t: dist.Mixture(
                dist.Categorical(logits=t * TABLE[:, :2]),
                dist.MultivariateNormal(t * TABLE, scale_tril=t * ROOT),
            ),
            lambda t, i: mixed(
                np.exp(t * TABLE[i, :2]), [gaussian(t * row, t * t * MATRIX) for row in TABLE]
            ),
            (3,),
            reparameterized=False,
            is_variant=True,
        ),
    },
    tables=[
        Table(
            NormalLaplaceMixture,
            [
                Edge({"logits": [0.5, 0], **PARTS}, [-INF, 2, INF], levels=[0, 1]),
                *(
                    Edge({"logits": logits, **PARTS}, [-20, 0.5], levels=[0.25])
                    for logits in ([0, -INF], [-INF, 0])
                ),
            ],
            spelling=NORMAL_AND_LAPLACE,
            float64=False,
            unbatched_in=["distrax"],
        )
    ],
    log_prob_timings=[
        LogProbTiming(
            {
                "logits": uniform(-2, 2, TIMED_COMPONENTS),
                "loc": uniform(-2, 2, TIMED_COMPONENTS),
                "scale": log_uniform(0.5, 2, TIMED_COMPONENTS),
            },
            peers=["numpyro", "distrax"],
            spelling=STACKED,
        ),
        LogProbTiming(
            {"logits": uniform(-2, 2, 2), "loc": locs, "scale": scales},
            label="listed",
            spelling=LISTED,
        ),
    ],
    examples={
        "of normal components": lambda: dist.Mixture(
            dist.Categorical(probs=[1, 1]), dist.Normal([0, 1])
        ),
        "of categoricals": lambda: dist.Mixture(
            dist.Categorical(probs=[1, 1]), dist.Categorical(probs=[[1, 2], [2, 1]])
        ),
    },
)
