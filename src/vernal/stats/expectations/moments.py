"""Moments about 0."""

import jax.numpy as jnp

from vernal.distributions import Distribution
from vernal.distributions.averaging import Moments, moments_about
from vernal.special.elementary import Floats


def raw_moment(d: Distribution, order: int) -> Floats:
    """Up to the fourth from the family's formulas, and past that by its quadrature."""
    if order < 2:
        return d.mean() if order else jnp.ones((), d._float_type)
    if order == 2:
        return d.variance() + d.mean() ** 2
    if order > 4:
        moments = Moments(d)
        return moments._moment(moments.points, order)
    return moments_about(d.mean(), d.stddev(), d.skewness(), d.kurtosis())[order - 3]
