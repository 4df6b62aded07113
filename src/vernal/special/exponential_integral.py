"""The exponential integral."""

import math

import jax.numpy as jnp
import numpy as np

from vernal.special.elementary import Floats, is_double, polynomial
from vernal.special.quadrature import log_integral


def scaled_exp1(x: Floats) -> Floats:
    """`exp(x) E1(x)` for x > 0: a power series below 1, and an integral from there."""
    is_small = x < 1
    small, large = jnp.where(is_small, x, 0.5), jnp.where(is_small, 1, x)
    terms = [1 / (n * math.factorial(n)) for n in range(1, 19 if is_double(x) else 11)]
    series = small * polynomial(terms, -small) - np.euler_gamma - jnp.log(small)
    log = log_integral(lambda t, x: x * jnp.expm1(t), large, large)
    return jnp.where(is_small, jnp.exp(small) * series, jnp.exp(log))
