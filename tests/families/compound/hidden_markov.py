"""The spec of `HiddenMarkov`."""

import itertools
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from mpmath import mp, mpf
from scipy import special

from tests.distributions.families import PAIR, TABLE
from tests.families.cases import Case
from tests.families.continuous.normal import Normal
from tests.families.parameters import uniform
from tests.families.references import hidden_normals
from tests.families.spec import Edge, LogProbTiming, Spec, Spelling, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import INF, Pair, Vector, normalised
from vernal import distributions as dist

STATES, STEPS = 3, 4
TIMED_STATES, TIMED_STEPS = 8, 1000
# A chain that starts in its first state, and can only stay or move on by one.
ONWARDS = {"initial": [1, 0, 0], "transition": [[0.5, 0.5, 0], [0, 0.75, 0.25], [0, 0, 1]]}


@dataclass(frozen=True)
class NormalHiddenMarkov(Family):
    initial: Vector
    transition: tuple[Vector, ...]
    loc: Vector
    scale: Vector
    multivariate = True

    def log_prob(self, x: Vector) -> mpf:
        """Sum over every path of states."""
        first, rows = normalised(self.initial), list(map(normalised, self.transition))
        emissions = list(map(Normal, self.loc, self.scale))
        densities = [[mp.exp(emission.log_prob(y)) for emission in emissions] for y in x]
        paths = (
            first[path[0]]
            * mp.fprod(rows[i][j] for i, j in itertools.pairwise(path))
            * mp.fprod(density[i] for density, i in zip(densities, path, strict=True))
            for path in itertools.product(range(len(first)), repeat=len(x))
        )
        return mp.log(mp.fsum(paths))

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        rows = [draws.probability_vector(STATES) for _ in range(STATES + 1)]
        return {"initial": rows[0], "transition": rows[1:], **draws.components(STATES)}

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> Any:
        path = draws.choices(range(STATES), k=STEPS)
        return [self.loc[i] + self.scale[i] * draws.gauss(0, 30 if far else 1) for i in path]


def parts(library, initial, transition, loc, scale=1.0, form="probs"):
    chain = (library.Categorical(**{form: weights}) for weights in (initial, transition))
    return *chain, library.Normal(loc, scale)


def in_distrax(distrax, **params):
    model = distrax.HMM(*parts(distrax, **params))
    return SimpleNamespace(log_prob=lambda x: model.forward(x)[0])


SHORT = Spelling(
    vernal=lambda _, **p: dist.HiddenMarkov(*parts(dist, **p), STEPS),
    distrax=in_distrax,
    tfp=lambda tfd, **p: tfd.HiddenMarkovModel(*parts(tfd, **p), STEPS),
)
LONG = Spelling(
    vernal=lambda _, **p: dist.HiddenMarkov(*parts(dist, **p, form="logits"), TIMED_STEPS),
    tfp=lambda tfd, **p: tfd.HiddenMarkovModel(*parts(tfd, **p, form="logits"), TIMED_STEPS),
)

SPEC = Spec(
    dist.HiddenMarkov,
    cases={
        "hidden_markov": Case(
            lambda t: dist.HiddenMarkov(
                dist.Categorical(logits=t * PAIR),
                dist.Categorical(logits=t * TABLE[:, :2]),
                dist.Normal(t * TABLE[:, 1:], t),
                3,
            ),
            lambda t, i: hidden_normals(
                special.softmax(t * PAIR),
                special.softmax(t * TABLE[:, :2], 1),
                t * TABLE[i, 1:],
                t,
                3,
            ),
            (3,),
            reparameterized=False,
        )
    },
    tables=[
        Table(
            NormalHiddenMarkov,
            [
                Edge(
                    {**ONWARDS, "loc": [0, 50, 100], "scale": [1, 1, 1]},
                    densities=[
                        [0, 50, 50, 100],
                        [100, 100, 50, 0],
                        [0, 100, 0, 100],
                        [0, INF, 0, 0],
                    ],
                )
            ],
            spelling=SHORT,
            unbatched_in=["distrax"],
        )
    ],
    log_prob_timings=[
        LogProbTiming(
            {
                "initial": uniform(-2, 2, TIMED_STATES),
                "transition": uniform(-2, 2, TIMED_STATES, TIMED_STATES),
                "loc": uniform(-4, 4, TIMED_STATES),
            },
            peers=["tfp"],
            spelling=LONG,
            steps=TIMED_STEPS,
        )
    ],
    examples={
        "with normal emissions": lambda: dist.HiddenMarkov(
            *parts(dist, [1, 1], [[1, 2], [2, 1]], [0, 1]), 3
        )
    },
)
