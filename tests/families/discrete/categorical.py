"""The spec of `Categorical`."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np
from mpmath import mp, mpf
from scipy import special, stats

from tests.distributions.families import TABLE
from tests.families.cases import Case
from tests.families.parameters import class_logits
from tests.families.references import labels
from tests.families.spec import (
    Edge,
    LogProbTiming,
    Sampler,
    SamplerTiming,
    Spec,
    Spelling,
    Stats,
    Table,
)
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import INF, Pair, Vector, normalised, xlogy
from vernal import distributions as dist

MOST_LABELS = 7  # In any row of a table.


@dataclass(frozen=True)
class Categorical(Family):
    probs: Any = None
    logits: Any = None
    discrete = True

    def masses(self) -> Vector:
        return normalised(self.probs or tuple(map(mp.exp, self.logits)))

    def support(self) -> tuple[int, int]:
        return 0, len(self.masses()) - 1

    def log_prob(self, x: mpf) -> mpf:
        return mp.log(self.masses()[int(x)])

    def tails(self, x: mpf) -> Pair:
        return mp.fsum(self.masses()[: int(x) + 1]), mp.fsum(self.masses()[int(x) + 1 :])

    def entropy(self) -> mpf | None:
        return -mp.fsum(xlogy(p, p) for p in self.masses())

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return draws.chances()


def with_all_labels(row):
    """The same row with impossible labels added, so that one compilation serves every length."""

    def padded(value, filler):
        return value + [filler] * (MOST_LABELS - len(value)) if isinstance(value, list) else value

    params = {n: padded(v, "-inf" if n == "logits" else 0) for n, v in row["params"].items()}
    return row | {"params": params, "x": padded(row["x"], 0)}


class Labels:
    """As much of a SciPy distribution as the goodness-of-fit test reads."""

    def __init__(self, weights):
        self.sums = np.cumsum(weights) / np.sum(weights)

    def ppf(self, q):
        return np.arange(len(self.sums))

    def cdf(self, k):
        return self.sums[k.astype(int)]


def weights(first):
    return np.append(first, np.arange(1.0, 300) % 7)


def in_scipy(p, **loc):
    return stats.rv_discrete(values=(range(len(p)), p))(**loc)


def in_tfp(tfd, **params):
    """Its tails fail to trace under jit, batched or not, so they count as not implemented."""
    d = tfd.Categorical(**params)
    return SimpleNamespace(log_prob=d.log_prob, entropy=d.entropy, sample=d.sample)


def numpy_draws(rng, logits):
    sums = special.softmax(logits, -1).cumsum(-1)
    return (sums < rng.random((len(sums), 1), np.float32)).sum(-1)


SPEC = Spec(
    dist.Categorical,
    cases={
        "categorical": Case(
            lambda t: dist.Categorical(logits=t * TABLE),
            lambda t, i: labels(special.softmax(t * TABLE[i])),
            is_discrete=True,
            reparameterized=False,
            kl=True,
        )
    },
    tables=[
        Table(
            Categorical,
            [
                Edge({"probs": [0.25, 0, 0.75]}, [-1, 1, 3], [0, 0.5], [0, 0.5, 1]),
                Edge({"probs": [0, 1, 0]}, [0, 1], [2], [0.5]),
                Edge({"logits": [-INF, 0.5, -INF, 2]}, [0, 2], [-1, 1, 4], [0.1, 0.5]),
            ],
            anchors=[{"logits": [80, 0, -80]}],
            float64=False,
            # An edge may be about the last label, which padding would move.
            pad=lambda row: row if row["regime"] == "edge" else with_all_labels(row),
            integer_points_in=["numpyro"],
        )
    ],
    sampler=Sampler(
        lambda first: dist.Categorical(probs=np.stack([weights(w) for w in first])),
        lambda first: Labels(weights(first)),
        [0, 1e3],
    ),
    stats=Stats("categorical", {"p": np.array([0.125, 0.5, 0.375])}, scipy=in_scipy),
    spelling=Spelling(tfp=in_tfp),
    log_prob_timings=[
        LogProbTiming({"logits": class_logits}, peers=["numpyro", "distrax"], label="logits")
    ],
    sampler_timing=SamplerTiming({"logits": class_logits}, jax.random.categorical, numpy_draws),
    notes="Neither `probs` nor `logits` has to be normalised.",
)
