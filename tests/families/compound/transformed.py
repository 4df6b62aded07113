"""The spec of `Transformed`."""

from dataclasses import dataclass

import jax.numpy as jnp
from mpmath import mp, mpf
from scipy import stats

from tests.distributions.families import PAIR
from tests.families.cases import Case
from tests.families.continuous.gumbel import Gumbel
from tests.families.continuous.log_normal import LogNormal
from tests.families.continuous.normal import Normal
from tests.families.parameters import log_uniform, uniform
from tests.families.references import scalar, without_moments
from tests.families.spec import Edge, LogProbTiming, Spec, Spelling, Table
from tests.reference.draws import Draws
from tests.reference.family import Family, Params
from tests.reference.special import INF, ONE, ZERO, Pair, sigmoids
from vernal import bijectors
from vernal import distributions as dist


class SigmoidNormal(Normal):
    def support(self) -> Pair:
        return ZERO, ONE

    def log_prob(self, x: mpf) -> mpf:
        if x in (0, 1):
            return -mp.inf
        return super().log_prob(mp.log(x / (1 - x))) - mp.log(x * (1 - x))

    def tails(self, x: mpf) -> Pair:
        return super().tails(mp.log(x / (1 - x)))

    def quantile(self, level: Pair) -> mpf:
        return sigmoids(super().quantile(level))[0]

    def entropy(self) -> None:
        return None

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return LogNormal.draw_params(draws)


@dataclass(frozen=True)
class AffineGumbel(Family):
    """`shift + scale * G`. A negative scale swaps the tails."""

    shift: mpf
    scale: mpf

    def sign(self) -> int:
        return int(mp.sign(self.scale))

    def upright(self) -> Gumbel:
        return Gumbel(self.sign() * self.shift, abs(self.scale))

    def log_prob(self, x: mpf) -> mpf:
        return self.upright().log_prob(self.sign() * x)

    def tails(self, x: mpf) -> Pair:
        return self.upright().tails(self.sign() * x)[:: self.sign()]

    def quantile(self, level: Pair) -> mpf:
        return self.sign() * self.upright().quantile(level[:: self.sign()])

    def entropy(self) -> mpf:
        return self.upright().entropy()

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        shift, scale = draws.loc_and_scale().values()
        return {"shift": shift, "scale": draws.choice([-1, 1]) * scale}


def affine_gumbel_in_tfp(tfd, shift, scale):
    from tensorflow_probability.substrates.jax import bijectors as tfb

    return tfd.TransformedDistribution(
        tfd.Gumbel(jnp.zeros_like(shift), 1.0), tfb.Shift(shift)(tfb.Scale(scale))
    )


SIGMOID_NORMAL = Spelling(
    vernal=lambda _, loc, scale: dist.Transformed(dist.Normal(loc, scale), bijectors.Sigmoid()),
    numpyro=lambda npd, loc, scale: npd.TransformedDistribution(
        npd.Normal(loc, scale), npd.transforms.SigmoidTransform()
    ),
    distrax=lambda distrax, loc, scale: distrax.Transformed(
        distrax.Normal(loc, scale), distrax.Sigmoid()
    ),
    tfp=lambda tfd, loc, scale: tfd.LogitNormal(loc, scale),
)
AFFINE_GUMBEL = Spelling(
    vernal=lambda _, shift, scale: dist.Transformed(dist.Gumbel(), bijectors.Affine(shift, scale)),
    numpyro=lambda npd, shift, scale: npd.TransformedDistribution(
        npd.Gumbel(jnp.zeros_like(shift)), npd.transforms.AffineTransform(shift, scale)
    ),
    distrax=lambda distrax, shift, scale: distrax.Transformed(
        distrax.Gumbel(jnp.zeros_like(shift), 1.0), distrax.ScalarAffine(shift, scale)
    ),
    tfp=affine_gumbel_in_tfp,
)

SPEC = Spec(
    dist.Transformed,
    cases={
        "transformed": Case(
            lambda t: dist.Transformed(dist.Gumbel(t * PAIR, t), bijectors.Affine(t, -t)),
            lambda t, i: scalar(stats.gumbel_l(t - t * t * PAIR[i], t * t)),
        ),
        "logit_normal": Case(
            lambda t: dist.Transformed(dist.Normal(t * PAIR, t), bijectors.Sigmoid()),
            lambda t, i: without_moments(stats.johnsonsb(-PAIR[i], 1 / t)),
            point=0.375,
            is_variant=True,
        ),
    },
    tables=[
        Table(
            SigmoidNormal,
            [Edge({"loc": 0.5, "scale": 2}, [-0.5, 0, 1, 1.5], [0.5], [0, 1])],
            spelling=SIGMOID_NORMAL,
            float64=False,
        ),
        Table(
            AffineGumbel,
            [Edge({"shift": 0.5, "scale": s}, [-INF, INF], [0.5], [0, 1]) for s in (-2, 2)],
            spelling=AFFINE_GUMBEL,
            float64=False,
        ),
    ],
    log_prob_timings=[
        LogProbTiming(
            {"loc": uniform(-1, 1), "scale": log_uniform(0.3, 1)},
            peers=["numpyro", "distrax"],
            spelling=SIGMOID_NORMAL,
        )
    ],
    examples={
        "of a normal, by `Affine`": lambda: dist.Transformed(dist.Normal(), bijectors.Affine()),
        "of a normal, by `Tanh`": lambda: dist.Transformed(dist.Normal(), bijectors.Tanh()),
        "of normals, by `StickBreaking`": lambda: dist.Transformed(
            dist.Normal([0, 1]), bijectors.StickBreaking()
        ),
    },
)
