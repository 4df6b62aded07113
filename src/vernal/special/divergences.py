"""Kullback-Leibler divergences, as sums of terms that vanish when the two sides are equal."""

from collections.abc import Callable

import jax.numpy as jnp

from vernal.special import bessel
from vernal.special.elementary import Floats, divide, expm1_minus_x, log1p
from vernal.special.gamma import log_rising, stirling_error
from vernal.special.logs import Positive
from vernal.special.partials import derivative
from vernal.special.quadrature import short_rule
from vernal.special.ratios import log_ratio


def between_normals(gap: Floats, scale: Floats, other_scale: Floats) -> Floats:
    """KL(Normal(gap, scale) || Normal(0, other_scale))."""
    z = divide(gap, other_scale)
    return (z * z + expm1_minus_x(2 * log_ratio(scale, other_scale))) / 2


def between_cauchys(gap: Floats, scale: Floats, other_scale: Floats) -> Floats:
    """KL(Cauchy(gap, scale) || Cauchy(0, other_scale)), by Chyzak and Nielsen (2019)."""
    unit = 2 * jnp.sqrt(scale) * jnp.sqrt(other_scale)
    return log1p(divide(scale - other_scale, unit) ** 2 + divide(gap, unit) ** 2)


def between_gumbels(loc: Floats, scale: Floats) -> Floats:
    """KL(Gumbel(loc, scale) || Gumbel(0, 1))."""
    log_factorial = log_rising(jnp.ones_like(scale), scale)
    spread = between_gammas(jnp.ones_like(scale), scale, jnp.zeros_like(scale))
    return expm1_minus_x(log_factorial - loc) + spread


def above_tangent(
    function: Callable[[Floats], Floats], a: Floats, b: Floats, near: Floats
) -> Floats:
    """How far an elementwise function lies at b above its tangent at a: a Bregman divergence.

    Within `near` of a, where the difference would cancel, the curvature is integrated.
    """
    slope = derivative(function)
    is_near = abs(b - a) < near
    step = jnp.where(is_near, b - a, 0)
    shares, weights = short_rule(step)
    curvatures = derivative(slope)(a[..., None] + step[..., None] * shares)
    integral = step * (step * (weights * (1 - shares) * curvatures).sum(-1))
    return jnp.where(is_near, integral, function(b) - function(a) - (b - a) * slope(a))


def between_gammas(a: Floats, b: Floats, log_rate: Floats) -> Floats:
    """KL(Gamma(a, 1) || Gamma(b, rate)), with Stirling's large terms cancelled by hand."""
    log_shapes = log_ratio(a, b)
    shape = above_tangent(stirling_error, a, b, a / 8) + expm1_minus_x(-log_shapes) / 2
    return shape + b * expm1_minus_x(log_shapes + log_rate)


def between_dirichlets(a: Floats, b: Floats) -> Floats:
    """Gamma variables are their shares and, independent of those, their sum."""
    total_a, total_b = a.sum(-1), b.sum(-1)
    log_rate = log_ratio(total_b, total_a)
    parts = between_gammas(a, b, log_rate[..., None]).sum(-1)
    return parts - between_gammas(total_a, total_b, log_rate)


def between_rates(p: Positive, q: Positive) -> Floats:
    """`p log(p / q) + q - p`: never negative, and over all outcomes it sums to the divergence."""
    is_absent, is_ruled_out = p.log == -jnp.inf, q.log == -jnp.inf
    is_finite = ~is_absent & ~is_ruled_out
    gap = jnp.where(is_finite, q.log, 0) - jnp.where(is_finite, p.log, 0)
    near = p.value * expm1_minus_x(jnp.where(gap < 1, gap, 0))
    finite = jnp.where(gap < 1, near, q.value - p.value * (1 + gap))
    return jnp.where(is_absent, q.value, jnp.where(is_ruled_out, jnp.inf, finite))


def times_trials(one: Floats, trials: Floats) -> Floats:
    return trials * jnp.where(trials == 0, 0, one)


def between_directions(size: int, a: Floats, b: Floats, fall: Floats) -> Floats:
    """KL between von Mises-Fisher concentrations a and b, whose modes have 1 - cos = fall."""
    a, b = jnp.broadcast_arrays(a, b)
    spread = above_tangent(lambda x: bessel.log_mean_weight(size, x), a, b, 0.25 + a / 8)
    return spread + b * bessel.mean_cosine(size, a)[0] * fall
