"""Integrals of log-concave functions from their mode outwards, by Gauss-Legendre quadrature."""

import decimal
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient

from vernal.special.elementary import Floats, is_double


def _effort(x: Floats) -> tuple[float, int]:
    """The decay at which an integrand is below rounding, and the nodes needed to get there."""
    return (40.0, 40) if is_double(x) else (20.0, 16)


@functools.cache
def _gauss_legendre(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights on [0, 1]. NumPy's are a hundred ULPs off, so they are polished."""

    def polished(x: Any) -> tuple[float, float]:
        for _ in range(2):
            before, value = 1, x
            for n in range(2, count + 1):
                before, value = value, ((2 * n - 1) * x * value - (n - 1) * before) / n
            slope = count * (before - x * value) / (1 - x * x)
            x, weight = x - value / slope, 1 / ((1 - x * x) * slope * slope)
        return float((x + 1) / 2), float(weight)  # pyright: ignore[reportPossiblyUnboundVariable]

    with decimal.localcontext(prec=40):
        pairs = [polished(decimal.Decimal(x)) for x in np.polynomial.legendre.leggauss(count)[0]]
    nodes, weights = np.array(pairs).T
    return nodes, weights


def points_until(end: Floats) -> tuple[Floats, Floats]:
    """Nodes and weights on [0, `end`], along a new last axis."""
    nodes, weights = (c.astype(end.dtype) for c in _gauss_legendre(_effort(end)[1]))
    return end[..., None] * nodes, end[..., None] * weights


def short_rule(like: Floats) -> list[np.ndarray]:
    """Nodes and weights on [0, 1] for a function as gentle there as exp(-x)."""
    return [c.astype(like.dtype) for c in _gauss_legendre(10 if is_double(like) else 5)]


def short_integral(function: Callable[[Floats], Floats], end: Floats) -> Floats:
    """The integral from 0 to `end` of a function as gentle there as exp(-x) is from 0 to 1."""
    nodes, weights = (c.tolist() for c in short_rule(end))
    return end * sum(w * function(end * t) for t, w in zip(nodes, weights, strict=True))


def quadratic_reach(slope: Floats, curvature: Any) -> Floats:
    """Where `exp(-slope t - curvature t^2 / 2)` falls below rounding."""
    depth, (slope, curvature) = _effort(slope)[0], stop_gradient((slope, curvature))
    return depth / (slope / 2 + jnp.hypot(slope / 2, (depth / 2) ** 0.5 * jnp.sqrt(curvature)))


def log_integral(
    decay: Callable[..., Floats], curvature: Floats, slope: Floats, *rest: Floats
) -> Floats:
    """The log of the integral of `exp(-decay(t, slope, *rest))` over t > 0.

    `decay` is convex, and at t = 0 has the value 0 and this slope and curvature.
    """
    end, fixed = quadratic_reach(slope, curvature), stop_gradient((slope, *rest))
    for _ in range(3):
        # Newton's method on logs, in which a linear and a quadratic decay each take one step.
        value, growth = jax.jvp(lambda t: decay(t, *fixed), (end,), (end,))
        end = end * (_effort(end)[0] / value) ** (value / growth)
    t, weights = points_until(jnp.ones((), end.dtype))
    heights = jnp.exp(-decay(end[..., None] * t, *(x[..., None] for x in (slope, *rest))))
    return jnp.log(end * (weights * heights).sum(-1))
