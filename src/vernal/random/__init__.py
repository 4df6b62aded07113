"""Array-in, array-out samplers. Internal. Parameters are valid, and broadcast to `shape`."""

from vernal.random.continuous import dirichlet, gamma, open_uniform
from vernal.random.counts import bernoulli, binomial, multinomial, negative_binomial, poisson

__all__ = [
    "bernoulli",
    "binomial",
    "dirichlet",
    "gamma",
    "multinomial",
    "negative_binomial",
    "open_uniform",
    "poisson",
]
