"""The moments of a `Mixture` `d`, and their parts within and between its components."""

from typing import Any

import jax
import jax.numpy as jnp

from vernal.distributions.averaging import moments_about
from vernal.distributions.hooks import Standardized
from vernal.special.elementary import Floats, divide, sqrt_or_zero, with_value


def _resultant(d: Any) -> Floats:
    """For directions: the mean of the unit vectors of the angles, along a first axis."""
    angles, lengths = d._stacked.mean(), 1 - d._stacked.variance()
    each = lengths * jnp.stack([jnp.sin(angles), jnp.cos(angles)])
    return d._average(each, len(d.event_shape))


def mean(d: Any) -> Floats:
    if d.support._is_periodic:
        return jnp.arctan2(*_resultant(d))
    return d._average(d._stacked.mean(), len(d.event_shape))


def offsets(d: Any) -> Floats:
    """Each component's mean less the mixture's. Its square adds to the component's variance."""
    shifts = _if_drawn(d, d._stacked.mean()) - d._for_each_component(d._mean())
    if d.support._is_periodic:
        return sqrt_or_zero(2 * (1 - d._stacked.variance())) * jnp.sin(shifts / 2)
    return shifts


def _if_drawn(d: Any, moments: Floats) -> Floats:
    """Zero the undefined moments of components of weight 0, which would spoil gradients."""
    is_drawn = jnp.expand_dims(d.mixing._is_possible(), range(-len(d.event_shape), 0))
    return jnp.where(is_drawn | jnp.isfinite(moments), moments, 0)


def variance(d: Any) -> Floats:
    if d.support._is_periodic:  # Not from `offsets`, whose root is singular at a uniform angle.
        own, shifts = d._stacked.variance(), d._stacked.mean() - d._for_each_component(d._mean())
        return d._average(own + 2 * (1 - own) * jnp.sin(shifts / 2) ** 2, len(d.event_shape))
    spread = d._stacked.variance() + offsets(d) ** 2
    return d._average(spread, len(d.event_shape))


def variance_parts(d: Any) -> tuple[Floats, Floats]:
    """The mean variance of the components, and the variance of their means."""
    within, between = d._stacked.variance(), offsets(d) ** 2
    rank = len(d.event_shape)
    return d._average(within, rank), d._average(between, rank)


def entropy_parts(d: Any, values: Floats) -> tuple[Floats, Floats]:
    """The mean entropy of discrete components, and their mean divergence from the mixture.

    `values` holds all possible ones, along a first axis.
    """
    own = d._stacked.log_prob(values[..., None])
    pooled = d.mixing._log_average(own)[..., None]
    is_possible = (own > -jnp.inf) & (pooled > -jnp.inf)
    own, pooled = jnp.where(is_possible, own, 0), jnp.where(is_possible, pooled, 0)
    # As a mean divergence, the second part is not the small difference of two entropies.
    entropy, divergence = (
        d.mixing._average((jnp.exp(own) * logs).sum(0)) for logs in (-own, own - pooled)
    )
    return jnp.maximum(entropy, 0), with_value(divergence, divergence < 0, 0.0)


def stddev(d: Any) -> Floats:
    # In units of the largest term, because the variance may overflow or underflow.
    rank = len(d.event_shape)
    within, between = _if_drawn(d, d._stacked.stddev()), offsets(d)
    sizes = jnp.maximum(within, abs(between))
    is_drawn = jnp.expand_dims(d.mixing._is_possible(), range(-rank, 0))
    unit = jnp.where(is_drawn & jnp.isfinite(sizes), sizes, 0).max(-1 - rank, keepdims=True)
    unit = jax.lax.stop_gradient(jnp.where(unit > 0, unit, 1))
    spread = d._average(divide(within, unit) ** 2 + divide(between, unit) ** 2, rank)
    return unit.squeeze(-1 - rank) * sqrt_or_zero(spread)


def covariance(d: Any) -> Floats:
    rank, shifts = len(d.event_shape), offsets(d)
    rows = jnp.expand_dims(shifts, range(-rank, 0))
    columns = jnp.expand_dims(shifts, range(-2 * rank, -rank))
    return d._average(d._stacked.covariance() + rows * columns, 2 * rank)


def skewness_and_kurtosis(d: Any) -> Standardized:
    each, unit = d._stacked, d._for_each_component(d._stddev())
    shapes = (_if_drawn(d, moment) for moment in (each.skewness(), each.kurtosis()))
    moments = moments_about(offsets(d) / unit, _if_drawn(d, each.stddev()) / unit, *shapes)
    third, fourth = (d._average(moment, len(d.event_shape)) for moment in moments)
    return third, fourth - 3
