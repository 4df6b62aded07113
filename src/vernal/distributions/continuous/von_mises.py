"""The von Mises distribution."""

import math

import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient
from jax.scipy.special import ndtri
from jaxtyping import Array, Float, PRNGKeyArray

from vernal import constraints, random
from vernal.core.batched import Shape
from vernal.distributions.base import Distribution
from vernal.distributions.hooks import Standardized
from vernal.distributions.kl_registry import register_kl
from vernal.parameters.declaration import Parameter, parameter
from vernal.special import bessel
from vernal.special.divergences import between_directions
from vernal.special.elementary import (
    HALF_LOG_2PI,
    Floats,
    is_double,
    log_or_minus_inf,
    log_sigmoid,
    wrapped,
)
from vernal.special.logs import Tails
from vernal.special.partials import Sloped, with_partials
from vernal.special.quadrature import points_until


@with_partials
def _log_prob(gap: Floats, concentration: Floats) -> Sloped:
    fall = 2 * jnp.sin(gap / 2) ** 2
    log_total = bessel.log_mean_weight(2, concentration) + 2 * HALF_LOG_2PI
    partials = (
        lambda: -concentration * jnp.sin(gap),
        lambda: bessel.mean_cosine(2, concentration)[1] - fall,
    )
    return Sloped(-concentration * fall - log_total, partials, is_impossible=False)


def _log_arc(concentration: Floats, start: Floats, end: Floats) -> Floats:
    """The log of the integral of exp(concentration (cos - 1)) between angles from -2 pi to 2 pi.

    Each of the four half turns is integrated from its highest point, for as far as matters.
    """
    edges = (math.pi * np.arange(-2, 3)).astype(start.dtype).reshape(-1, *[1] * start.ndim)
    left, right = edges[:-1], edges[1:]
    # An angle on an edge belongs to one half turn, which alone gets its gradient.
    start, end = (jnp.where(a < left, left, jnp.where(a >= right, right, a)) for a in (start, end))
    rises = np.array([False, True, False, True]).reshape(left.shape)
    nearest = jnp.where(rises, right - end, start - left)
    height = jnp.sin(nearest / 2) ** 2
    depth = (40 if is_double(start) else 20) / jnp.maximum(concentration, 1)
    far = 2 * jnp.arcsin(jnp.sqrt(jnp.minimum(height + depth / 2, 1)))
    reach = stop_gradient(jnp.maximum(far - nearest, depth))
    t, weights = points_until(jnp.where(end - start < reach, end - start, reach))
    falls = 2 * jnp.sin(nearest[..., None] + t / 2) * jnp.sin(t / 2)
    masses = (weights * jnp.exp(-concentration[..., None] * falls)).sum(-1)
    logs = -2 * concentration * height
    peak = stop_gradient(jnp.where(end > start, logs, logs.min(0)).max(0))
    return (
        log_or_minus_inf((masses * jnp.exp(jnp.where(logs > peak, 0, logs - peak))).sum(0)) + peak
    )


class VonMises(Distribution):
    """The von Mises distribution, the analogue of the normal for an angle.

    p(x) ∝ exp(concentration cos(x - loc)), at any angle in radians. Draws lie from -pi to pi, and
    the CDF and the quantiles start at -pi. The mean and the variance are the circular ones: `loc`,
    and 1 minus the mean of cos(x - loc). SciPy: `vonmises(concentration, loc)`.

    Args:
        loc: The mean direction.
        concentration: How tightly draws cluster, at least 0. At 0 the angle is uniform, and a large
            concentration is close to the precision of a normal.

    >>> round(float(dist.VonMises(0.0, 4.0).cdf(0.0)), 4)
    0.5
    """

    loc: Parameter[Float[Array, "*#batch"]] = parameter(constraints.real)
    concentration: Parameter[Float[Array, "*#batch"]] = parameter(
        constraints.nonnegative, predicted=constraints.positive
    )
    support = constraints.circular

    def _log_prob(self, x: Floats) -> Floats:
        return _log_prob(x - self.loc, self.concentration)

    def _sample(self, key: PRNGKeyArray, shape: Shape) -> Floats:
        return wrapped(
            self.loc + 2 * jnp.arctan(random.half_tangent(key, 2, self.concentration, shape))
        )

    def _log_tails(self, x: Floats) -> Tails:
        """The arc above x is, mirrored, an arc from -pi too."""
        x, loc = (
            jnp.broadcast_to(a, jnp.broadcast_shapes(x.shape, self.batch_shape))
            for a in (x, self._mean())
        )
        x, loc = jnp.stack([x, -x]), jnp.stack([loc, -loc])
        below, above = _log_arc(self.concentration, -math.pi - loc, x - loc)
        return log_sigmoid(below - above), log_sigmoid(above - below)

    def _log_between(self, low: Floats, high: Floats) -> Floats:
        """The log probability of an arc between any angles. An infinite end is -pi or pi."""
        start, end = (jnp.where(jnp.isinf(a), jnp.sign(a) * math.pi, a) for a in (low, high))
        length = jnp.where(start < end, jnp.minimum(end - start, 2 * math.pi), 1)
        first, length, _ = jnp.broadcast_arrays(
            wrapped(start - self.loc), length, self.concentration
        )
        first = jnp.where(first + length < 2 * math.pi, first, first - 2 * math.pi)
        log_peak = self._log_prob(self.loc)
        log_mass = _log_arc(self.concentration, first, first + length) + log_peak
        return jnp.where(
            start < end, log_mass, jnp.where(low == high, self._log_prob(start), -jnp.inf)
        )

    def _rough_quantile(self, q: Floats, upper: bool) -> Floats:
        z = ndtri(q) / jnp.sqrt(self.concentration + 1)
        return self._mean() - z if upper else self._mean() + z

    def _mean(self) -> Floats:
        return wrapped(self.loc)

    def _variance(self) -> Floats:
        return bessel.mean_cosine(2, self.concentration)[1]

    def _skewness_and_kurtosis(self) -> Standardized:
        raise self._no_formula("skewness and kurtosis", "An angle has none in the usual sense.")

    def _mode(self) -> Floats:
        return self._mean()

    def _entropy(self) -> Floats:
        log_peak = _log_prob(jnp.zeros_like(self.loc), self.concentration)
        return self.concentration * self._variance() - log_peak


@register_kl(VonMises, VonMises)
def _kl(p: VonMises, q: VonMises) -> Floats:
    fall = 2 * jnp.sin((p.loc - q.loc) / 2) ** 2
    return between_directions(2, p.concentration, q.concentration, fall)
