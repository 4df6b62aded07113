"""Array-in, array-out exact samplers. Internal. Parameters are valid, and broadcast to `shape`."""

from vernal.random.continuous import beta, dirichlet, gamma, normal_and_gamma
from vernal.random.counts import beta_binomial, binomial, multinomial, negative_binomial, poisson
from vernal.random.labels import bernoulli, categorical, markov_chain
from vernal.random.noise import exponential, normal, uniform_tail
from vernal.random.truncated import truncated_normal_offset

__all__ = [
    "bernoulli",
    "beta",
    "beta_binomial",
    "binomial",
    "categorical",
    "dirichlet",
    "exponential",
    "gamma",
    "markov_chain",
    "multinomial",
    "negative_binomial",
    "normal",
    "normal_and_gamma",
    "poisson",
    "truncated_normal_offset",
    "uniform_tail",
]
