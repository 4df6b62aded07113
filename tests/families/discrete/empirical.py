"""The spec of `Empirical`."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.families.cases import Case
from tests.families.references import Reference
from tests.families.spec import Edge, Known, Spec, Spelling, Table
from tests.reference.family import Family
from tests.reference.special import Pair, Vector
from vernal import distributions as dist


@dataclass(frozen=True)
class Empirical(Family):
    samples: Vector
    integer_params = ("samples",)  # Its values are exact.
    has_drawn_rows = False

    def support(self) -> Pair:
        return min(self.samples), max(self.samples)

    def is_atom(self, x: mpf) -> bool:
        return True

    def log_prob(self, x: mpf) -> mpf:
        return mp.log(mpf(self.samples.count(x)) / len(self.samples))

    def tails(self, x: mpf) -> Pair:
        below = mpf(sum(sample <= x for sample in self.samples)) / len(self.samples)
        return below, 1 - below

    def quantile(self, level: Pair) -> mpf:
        return sorted(self.samples)[int(mp.ceil(level[0] * len(self.samples))) - 1]


def draws_at(t):
    """Two are 1, the usual point, at every t."""
    return [1.0, 3 * t, 1.0, -t, t * t, t / 2, 5 * t]


def reference(samples):
    _, counts = np.unique(samples, return_counts=True)
    return Reference(
        lambda x: np.log(np.mean(samples == x)),
        lambda x: np.mean(samples <= x),
        lambda q: np.quantile(samples, q, method="inverted_cdf"),
        samples.mean(),
        samples.var(),
        stats.entropy(counts),
    )


SPEC = Spec(
    dist.Empirical,
    cases={
        "empirical": Case(
            lambda t: dist.Empirical(jnp.stack([t * jnp.arange(7.0), jnp.array(draws_at(t))])),
            lambda t, i: reference(np.array(draws_at(t))),
        )
    },
    tables=[
        Table(
            Empirical,
            [Edge({"samples": [3, -1, 2, 2]}, [-2, -1, 0, 2, 3], levels=[0, 0.25, 0.3, 0.75, 1])],
            spelling=Spelling(vernal=lambda _, samples: dist.Empirical(samples * jnp.ones(()))),
        )
    ],
    known=[Known("mode", {"samples": [[3, 2, 1, 2], [5, 5, 5, 0]]}, [2, 5])],
    notes="The draws lie along the last axis, and may be any real numbers.",
)
