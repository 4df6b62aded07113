"""The spec of `VonMisesFisher`."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import TABLE
from tests.families.cases import Case
from tests.families.parameters import CLASSES, shapes
from tests.families.references import Reference
from tests.families.spec import Edge, LogProbTiming, Sampler, SamplerTiming, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import Pair, Vector
from vernal import distributions as dist


def direction(x: Vector) -> Vector:
    return tuple(entry / mp.norm(x) for entry in x)


@dataclass(frozen=True)
class VonMisesFisher(Family):
    mean_direction: Vector
    concentration: mpf
    multivariate = True

    def bessel(self, step: int) -> mpf:
        order = mpf(len(self.mean_direction)) / 2 - 1
        return mp.besseli(order + step, self.concentration) / self.concentration**order

    def log_total(self) -> mpf:
        return len(self.mean_direction) * mp.log(2 * mp.pi) / 2 + mp.log(self.bessel(0))

    def log_prob(self, x: Vector) -> mpf:
        if abs(mp.norm(x) - 1) > 1e-3:
            return -mp.inf
        cosine = mp.fdot(direction(x), direction(self.mean_direction))
        return self.concentration * cosine - self.log_total()

    def entropy(self) -> mpf:
        return self.log_total() - self.concentration * self.bessel(1) / self.bessel(0)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        noise = [draws.gauss(0, 1) for _ in range(draws.choice([3, 17, 36]))]
        return {"mean_direction": direction(noise), "concentration": draws.shape()}

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> Vector:
        width = (30 if far else 1) / float(self.concentration) ** 0.5
        return direction([entry + draws.gauss(0, width) for entry in self.mean_direction])


def reference(mode, c):
    """In three dimensions, the cosine is a truncated exponential."""
    joint, fall = stats.vonmises_fisher(mode, c), stats.truncexpon(2 * c, 0, 1 / c)
    cosine, along = 1 - fall.mean(), np.outer(mode, mode)
    covariance = fall.var() * along + cosine / c * (np.eye(3) - along)
    return Reference(joint.logpdf, None, None, cosine * mode, covariance, joint.entropy())


def mode_at(t, xp):
    vector = xp.asarray(TABLE) + t
    return vector / xp.linalg.norm(vector, axis=-1, keepdims=True)


def directions(rng, batch):
    noise = rng.normal(size=(*batch, CLASSES)).astype(np.float32)
    return noise / np.linalg.norm(noise, axis=-1, keepdims=True)


def first_axis(c):
    return dist.VonMisesFisher([1.0, 0.0, 0.0], c)


TIMED = {"mean_direction": directions, "concentration": shapes}

SPEC = Spec(
    dist.VonMisesFisher,
    cases={
        "von_mises_fisher": Case(
            lambda t: dist.VonMisesFisher(mode_at(t, jnp), 2 * t),
            lambda t, i: reference(mode_at(t, np)[i], 2 * t),
            (3,),
            point=[0.6, 0.0, 0.8],
            kl=True,
        )
    },
    tables=[
        Table(
            VonMisesFisher,
            [
                Edge(
                    {"mean_direction": [0, 1, 0], "concentration": 2},
                    densities=[[0, 1, 0], [0, -1, 0], [1, 1, 0]],
                )
            ],
        )
    ],
    sampler=Sampler(
        first_axis,
        lambda c: stats.truncexpon(2 * c, 0, 1 / c),
        [1e-3, 3, 1e5],
        read=lambda x: (((x.astype(float) - [1, 0, 0]) ** 2).sum(-1) / 2).astype(x.dtype),
    ),
    stats=Stats("vonmises_fisher"),
    log_prob_timings=[LogProbTiming(TIMED, ["tfp"])],
    sampler_timing=SamplerTiming(TIMED, None, None, peers=["tfp"]),
)
