"""Each family as Vernal, NumPyro and Distrax spell it, with parameters and points to time it on."""

from collections.abc import Callable
from typing import NamedTuple

import distrax
import numpy as np
import numpyro.distributions as npd
from parameters import CLASSES, chance, count, loc, log_uniform, logits, scale, uniform
from tensorflow_probability.substrates.jax import distributions as tfd

from vernal import bijectors
from vernal import distributions as dist

SIZE, COMPONENTS, STATES, STEPS = 32, 4, 8, 1000


class Case(NamedTuple):
    """`parameters` each draw an array, given its batch shape. The others take those arrays."""

    parameters: list[Callable]
    vernal: Callable
    numpyro: Callable | None = None
    distrax: Callable | None = None
    tfp: Callable | None = None


def root(batch):
    lower = np.tril(uniform(-0.2, 0.2, SIZE, SIZE)(batch))
    return lower + np.eye(SIZE, dtype=np.float32)


shape = log_uniform(0.5, 100)


def alike(name, *parameters, keyword=None, in_distrax=False):
    """A family with one name and order of arguments in all three."""

    def maker(library):
        family = getattr(library, name)
        return lambda *a: family(*a[:-1], **{keyword: a[-1]}) if keyword else family(*a)

    peer = maker(distrax) if in_distrax else None
    return name + (f", {keyword}" if keyword else ""), Case(
        parameters, maker(dist), maker(npd), peer
    )


def mixture(library, family):
    return lambda w, m, s: getattr(library, family)(
        library.Categorical(logits=w), library.Normal(m, s)
    )


def listed(library, family):
    return lambda w, m, s: getattr(library, family)(
        library.Categorical(logits=w), [library.Normal(m, s), library.Laplace(m, s)]
    )


def markov(library, family):
    return lambda start, moves, m: getattr(library, family)(
        library.Categorical(logits=start),
        library.Categorical(logits=moves),
        library.Normal(m, 1.0),
        STEPS,
    )


CASES = dict(
    [
        alike("Normal", loc, scale, in_distrax=True),
        alike("Laplace", loc, scale, in_distrax=True),
        alike("Logistic", loc, scale, in_distrax=True),
        alike("Gumbel", loc, scale, in_distrax=True),
        alike("Cauchy", loc, scale),
        alike("StudentT", log_uniform(1, 100), loc, scale),
        alike("LogNormal", loc, scale),
        alike("Uniform", uniform(-2, -1), uniform(1, 2), in_distrax=True),
        alike("Exponential", scale),
        alike("HalfNormal", scale),
        alike("HalfCauchy", scale),
        alike("Weibull", scale, scale),
        alike("Gamma", shape, scale, in_distrax=True),
        alike("Chi2", shape),
        alike("InverseGamma", shape, scale),
        alike("Beta", shape, shape, in_distrax=True),
        alike("Dirichlet", log_uniform(0.5, 100, CLASSES), in_distrax=True),
        alike("Bernoulli", loc, keyword="logits", in_distrax=True),
        alike("Bernoulli", chance, keyword="probs", in_distrax=True),
        alike("Categorical", logits, keyword="logits", in_distrax=True),
        alike("Binomial", count, chance, keyword="probs"),
        alike("Multinomial", count, logits, keyword="logits", in_distrax=True),
        alike("Poisson", log_uniform(0.1, 1000)),
        alike("Geometric", chance, keyword="probs"),
        alike("NegativeBinomial", shape, loc, keyword="logits"),
        alike("BetaBinomial", shape, shape, count),
    ]
) | {
    "Delta": Case([loc], dist.Delta, npd.Delta, distrax.Deterministic),
    "TruncatedNormal": Case(
        [loc, scale, uniform(-2, -1), uniform(1, 2)],
        dist.TruncatedNormal,
        lambda m, s, low, high: npd.TruncatedNormal(m, s, low=low, high=high),
    ),
    "MultivariateNormal": Case(
        [uniform(-2, 2, SIZE), lambda _: root(())],
        lambda m, r: dist.MultivariateNormal(m, scale_tril=r),
        lambda m, r: npd.MultivariateNormal(m, scale_tril=r),
        distrax.MultivariateNormalTri,
    ),
    "LowRankMultivariateNormal": Case(
        [uniform(-2, 2, CLASSES), uniform(-1, 1, CLASSES, 2), log_uniform(0.5, 2, CLASSES)],
        dist.LowRankMultivariateNormal,
        npd.LowRankMultivariateNormal,
    ),
    "Independent": Case(
        [uniform(-2, 2, CLASSES), log_uniform(0.5, 2, CLASSES)],
        lambda m, s: dist.Normal(m, s).to_event(1),
        lambda m, s: npd.Normal(m, s).to_event(1),
        lambda m, s: distrax.Independent(distrax.Normal(m, s), 1),
    ),
    "Mixture": Case(
        [uniform(-2, 2, COMPONENTS), uniform(-2, 2, COMPONENTS), log_uniform(0.5, 2, COMPONENTS)],
        mixture(dist, "Mixture"),
        mixture(npd, "MixtureSameFamily"),
        mixture(distrax, "MixtureSameFamily"),
    ),
    "Mixture, listed": Case(
        [uniform(-2, 2, 2), loc, scale], listed(dist, "Mixture"), listed(npd, "MixtureGeneral")
    ),
    "Transformed": Case(
        [uniform(-1, 1), log_uniform(0.3, 1)],
        lambda m, s: dist.Transformed(dist.Normal(m, s), bijectors.Sigmoid()),
        lambda m, s: npd.TransformedDistribution(
            npd.Normal(m, s), npd.transforms.SigmoidTransform()
        ),
        lambda m, s: distrax.Transformed(distrax.Normal(m, s), distrax.Sigmoid()),
    ),
    "ZeroInflated": Case(
        [log_uniform(0.1, 1000), chance],
        lambda rate, gate: dist.ZeroInflated(dist.Poisson(rate), gate),
        lambda rate, gate: npd.ZeroInflatedDistribution(npd.Poisson(rate), gate=gate),
    ),
    "Censored": Case(
        [loc, scale],
        lambda m, s: dist.Censored(dist.Normal(m, s), -1.0, 1.0),
        distrax=lambda m, s: distrax.ClippedNormal(m, s, -1.0, 1.0),
    ),
}

HIDDEN_MARKOV = Case(
    [uniform(-2, 2, STATES), uniform(-2, 2, STATES, STATES), uniform(-4, 4, STATES)],
    markov(dist, "HiddenMarkov"),
    tfp=markov(tfd, "HiddenMarkovModel"),
)
