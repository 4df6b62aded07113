"""Array-in, array-out exact samplers. Internal. Parameters are valid, and broadcast to `shape`."""

from vernal.random.continuous import beta, dirichlet, gamma, normal_and_gamma
from vernal.random.counts import (
    beta_binomial,
    binomial,
    multinomial,
    negative_binomial,
    poisson,
    poisson_sum_of_gammas,
)
from vernal.random.directions import half_tangent
from vernal.random.labels import below, bernoulli, categorical, markov_chain
from vernal.random.noise import below_diagonal, exponential, logistic, normal, uniform_tail
from vernal.random.truncated import truncated_normal_offset
from vernal.random.urn import hypergeometric

__all__ = [
    "below",
    "below_diagonal",
    "bernoulli",
    "beta",
    "beta_binomial",
    "binomial",
    "categorical",
    "dirichlet",
    "exponential",
    "gamma",
    "half_tangent",
    "hypergeometric",
    "logistic",
    "markov_chain",
    "multinomial",
    "negative_binomial",
    "normal",
    "normal_and_gamma",
    "poisson",
    "poisson_sum_of_gammas",
    "truncated_normal_offset",
    "uniform_tail",
]
