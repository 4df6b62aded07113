"""Array-in, array-out samplers. Internal. Parameters are valid, and broadcast to `shape`."""

from vernal.random.continuous import beta, dirichlet, exponential, gamma, normal, open_uniform
from vernal.random.counts import (
    bernoulli,
    binomial,
    categorical,
    multinomial,
    negative_binomial,
    poisson,
)

__all__ = [
    "bernoulli",
    "beta",
    "binomial",
    "categorical",
    "dirichlet",
    "exponential",
    "gamma",
    "multinomial",
    "negative_binomial",
    "normal",
    "open_uniform",
    "poisson",
]
