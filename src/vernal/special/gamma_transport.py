"""How a quantile of the gamma distribution moves with its shape: the gradient of a draw."""

import functools
import math
from fractions import Fraction

import jax.numpy as jnp
from jax import jit, jvp

from vernal.special.elementary import Floats, is_double, polynomial, select
from vernal.special.gamma import log_minus_digamma
from vernal.special.incomplete import log_gamma_tails
from vernal.special.logs import Positive
from vernal.special.ratios import log_ratio
from vernal.special.saddle import log_gamma_density

# The terms that give float32 a relative error of 2e-6 in each regime, and where the regimes meet.
_SERIES_TERMS, _FRACTION_TERMS, _EXPANSION_TERMS = 20, 12, (9, 9, 8, 7, 5, 4)
_LARGE_SHAPE, _FRACTION_START = 6.0, 1.4


@jit
def log_quantile_slope(a: Floats, x: Positive) -> Floats:
    """d log(x) / da at a constant P(a, x), at a fixed cost. It is never infinite."""
    slope = _from_tails(a, x) if is_double(a) else _by_regime(a, x)
    return jnp.minimum(slope, jnp.finfo(a.dtype).max)


def _from_tails(a: Floats, x: Positive) -> Floats:
    """Slower, but exact to rounding in any dtype."""
    (below, above), slopes = jvp(lambda a: log_gamma_tails(a, x), (a,), (jnp.ones_like(a),))
    log_tail, slope = select(below < above, (below, -slopes[0]), (above, slopes[1]))
    # Where x has underflowed, tail and density share a log too large to subtract.
    is_lost = x.value == 0
    ratio = jnp.exp(jnp.where(is_lost, 0, log_tail - log_gamma_density(a, x) - x.log))
    return jnp.where(is_lost, -slopes[0] / a, slope * ratio)


def _by_regime(a: Floats, x: Positive) -> Floats:
    t = log_ratio(x, a)
    is_central, is_low = (
        (a >= _LARGE_SHAPE) & (abs(t) <= 1),
        x.value < jnp.maximum(a, _FRACTION_START),
    )
    # log(x) - digamma(a + 1). The pole of digamma(a) would swamp it for a small shape.
    excess = log_ratio(x, a + 1) + log_minus_digamma(a + 1)
    low = _series(a, jnp.where(is_low, x.value, 0), excess)
    high = _continued_fraction(a, jnp.where(is_low, 2 * a + 2, x.value), excess)
    central = _large_shape_expansion(jnp.where(is_central, a, 1), jnp.where(is_central, t, 0))
    return jnp.where(is_central, central, jnp.where(is_low, low, high))


def _series(a: Floats, x: Floats, excess: Floats) -> Floats:
    """P(a, x) is x^a exp(-x) S / Γ(a + 1), where S = 1 + x / (a + 1) (1 + x / (a + 2) (...))."""
    total, slope = 1.0, 0.0
    for n in range(_SERIES_TERMS, 0, -1):
        inverse = 1 / (a + n)
        total, slope = 1 + x * inverse * total, x * inverse * (slope - inverse * total)
    return -(excess * total + slope) / a


def _continued_fraction(a: Floats, x: Floats, excess: Floats) -> Floats:
    """Q(a, x) is x^a exp(-x) / (Γ(a) F), where F is Legendre's continued fraction."""
    gap = x - a
    fraction, slope = gap + (2 * _FRACTION_TERMS + 1), -1.0
    for n in range(_FRACTION_TERMS, 0, -1):
        inverse = 1 / fraction
        rest = n * (n - a) * inverse
        fraction, slope = gap + (2 * n - 1) - rest, (n + rest * slope) * inverse - 1
    return (excess + 1 / a - slope / fraction) / fraction


def _large_shape_expansion(a: Floats, t: Floats) -> Floats:
    inverse, total = 1 / a, jnp.zeros_like(t)
    for coefficients in reversed(_expansion()):
        total = (total + polynomial(coefficients, t)) * inverse
    return total


@functools.cache
def _expansion() -> list[list[float]]:
    """The series of each H_k, where d log(x) / da is the sum of H_k(log(x / a)) / a^(k + 1).

    The density of t = log(x / a) must be conserved, which gives H_0 = t / (e^t - 1), and each next
    one as (H_k'(t) - H_k'(0)) / (e^t - 1).
    """
    length = max(terms + 2 * order for order, terms in enumerate(_EXPANSION_TERMS))
    first: list[Fraction | float] = [Fraction(1)]
    for n in range(1, length):
        first.append(-sum(c / math.factorial(n - j + 1) for j, c in enumerate(first)))
    orders = [first]
    for _ in _EXPANSION_TERMS[1:]:
        lowered = [j * c for j, c in enumerate(orders[-1])][2:]
        orders.append(
            [sum(lowered[j] * first[n - j] for j in range(n + 1)) for n in range(len(lowered))]
        )
    return [list(map(float, c[:terms])) for c, terms in zip(orders, _EXPANSION_TERMS, strict=True)]
