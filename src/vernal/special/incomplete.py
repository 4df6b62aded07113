"""The regularised incomplete gamma and beta functions, as the log CDF and log survival function.

The cost is fixed, so derivatives of any order, in every argument, come from autodiff. Near 0 a
small shape gets a power series. Everywhere else the smaller tail is integrated over log x (logit x
for the beta), in which the density is log-concave.
"""

import jax.numpy as jnp
import numpy as np
from jax import jit
from jax.scipy.special import gammaln, ndtri

from vernal.special.elementary import LOG_2, Floats, expm1_minus_x, is_double, log1p, select
from vernal.special.gamma import log_rising
from vernal.special.logs import Positive, Tails, both_tails, times_log
from vernal.special.quadrature import log_integral
from vernal.special.saddle import log_beta_density, log_gamma_density

# Below this shape, and near 0, the integrand has two scales that are far apart.
_SMALL_SHAPE = 2.0
_HALF = Positive(0.5, -LOG_2)


@jit
def log_gamma_tails(a: Floats, x: Positive) -> Tails:
    """`log P(a, x)` and `log Q(a, x)`."""
    is_series = (a < _SMALL_SHAPE) & (x.value < 1)
    is_lower = is_series | (x.value < a)
    series = _gamma_series(*select(is_series, (a, x), (1.0, _HALF)))
    # This far out, -x is the log of the tail to within rounding.
    is_huge, is_zero = x.value > jnp.finfo(a.dtype).max / 4, x.log == -jnp.inf
    integral = _gamma_integral(*select(is_series | is_huge | is_zero, (1.0, _HALF), (a, x)))
    integral = jnp.where(is_huge, -x.value, jnp.where(is_zero, -jnp.inf, integral))
    return both_tails(jnp.where(is_series, series, integral), is_lower)


@jit
def log_beta_tails(a: Floats, b: Floats, x: Positive, y: Positive) -> Tails:
    """`log I(x; a, b)` and the log of its complement, where y = 1 - x."""
    is_mirrored = x.value > y.value
    a, b, x, y = select(is_mirrored, (b, a, y, x), (a, b, x, y))
    is_zero = x.log == -jnp.inf
    is_series = (a < _SMALL_SHAPE) & (b * x.value < 1)
    is_lower = is_series | (b * x.value < a * y.value)
    series = _beta_series(*select(is_series, (a, b, x), (1.0, 1.0, _HALF)))
    harmless = (2.0, 2.0, _HALF, _HALF)
    integral = _beta_integral(*select(is_series | is_zero, harmless, (a, b, x, y)))
    integral = jnp.where(is_zero, -jnp.inf, integral)
    return both_tails(jnp.where(is_series, series, integral), is_lower != is_mirrored)


def _power_series(a: Floats, x: Positive, ratios: Floats) -> Floats:
    """`log(x^a (1 + a sum c_n / (a + n)) / Γ(a + 1))`, given the ratios c_n / c_(n - 1).

    Every term is of the order of `a`, so the other tail is accurate too when `a` is tiny.
    """
    orders = np.arange(1, ratios.shape[-1] + 1, dtype=a.dtype)
    total = (jnp.cumprod(ratios, -1) / (a[..., None] + orders)).sum(-1)
    return times_log(a, x.log) + log1p(a * total) - log_rising(jnp.ones((), a.dtype), a)


def _gamma_series(a: Floats, x: Positive) -> Floats:
    orders = np.arange(1, 19 if is_double(a) else 11, dtype=a.dtype)  # 1 / n! is below rounding.
    return _power_series(a, x, -x.value[..., None] / orders)


def _beta_series(a: Floats, b: Floats, x: Positive) -> Floats:
    orders = np.arange(1, 51 if is_double(a) else 23, dtype=a.dtype)  # So is 2^-n / n.
    ratios = (orders - b[..., None]) * x.value[..., None] / orders
    return _power_series(a, x, ratios) + log_rising(b, a)


def _gamma_integral(a: Floats, x: Positive) -> Floats:
    """The log of the tail on the far side of x from the mean."""
    outward = jnp.where(x.value < a, -1.0, 1.0).astype(a.dtype)
    slope = outward * (x.value - a)

    def decay(t: Floats, slope: Floats, x: Floats, outward: Floats) -> Floats:
        return slope * t + x * expm1_minus_x(outward * t)

    log_width = log_integral(decay, x.value, slope, x.value, outward)
    return log_gamma_density(a, x) + x.log + log_width


def _beta_integral(a: Floats, b: Floats, x: Positive, y: Positive) -> Floats:
    """The log of the tail on the far side of x from the mean."""
    excess = b * x.value - a * y.value
    outward = jnp.where(excess < 0, -1.0, 1.0).astype(a.dtype)

    def decay(
        t: Floats, slope: Floats, total: Floats, x: Floats, y: Floats, outward: Floats
    ) -> Floats:
        bend = x * expm1_minus_x(outward * y * t) + y * expm1_minus_x(-outward * x * t)
        return slope * t + total * log1p(bend)

    curvature = (a + b) * x.value * y.value
    log_width = log_integral(decay, curvature, outward * excess, a + b, x.value, y.value, outward)
    return log_beta_density(a, b, x, y) + x.log + y.log + log_width


def rough_gamma_quantile(a: Floats, q: Floats, upper: bool) -> Floats:
    """Where to start a search: the larger of the power law near 0 and Wilson-Hilferty's cube."""
    z, log_below = (-ndtri(q), log1p(-q)) if upper else (ndtri(q), jnp.log(q))
    cube = a * (1 - 1 / (9 * a) + z / (3 * jnp.sqrt(a))) ** 3
    return jnp.maximum(cube, jnp.exp((log_below + gammaln(a + 1)) / a))
