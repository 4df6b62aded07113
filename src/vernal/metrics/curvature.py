"""Second derivatives of the integrated CRPS.

A walk holds its points and its start fixed, which is right for the gradient alone. Here the points
move with the corners between which they lie, and the start moves with the target.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import jax.numpy as jnp
from jax import custom_jvp, jit, jvp, vjp
from jax.flatten_util import ravel_pytree
from jax.lax import collapse, custom_linear_solve, stop_gradient
from numpy.polynomial.legendre import leggauss

from vernal.core.kernels import standard_promotion
from vernal.core.skeleton import Skeleton
from vernal.distributions import Distribution, between
from vernal.metrics import integrand
from vernal.metrics.panels import Panel
from vernal.special.elementary import Floats

# Panels are sized for the cdf. Its second derivative jumps wherever the density has a kink, as
# Laplace's does, and a panel's own points would then leave an error of 2%.
_REFINEMENT = 8


class Step(NamedTuple):
    """One round of the walks."""

    place: Any
    panel: Panel
    known: Any
    is_taken: Any
    is_first: Any


@functools.partial(custom_jvp, nondiff_argnums=(0,))
def with_curvature(skeleton: Skeleton, gained: Any, y: Floats, arrays: Any, step: Step) -> Any:
    """`gained`, which is a step's area and the gradient of that, with their derivatives.

    The rule is for one step, since JAX 0.10 forgets one for a whole walk inside a user's scan.
    """
    return gained


@with_curvature.defjvp
@standard_promotion()
def _curvature_jvp(skeleton: Skeleton, primals: Any, tangents: Any) -> Any:
    (gained, y, arrays, step), (_, y_dot, dots, _) = primals, tangents
    y, floats = _last_order((y, integrand.floats_of(arrays)))
    predict = functools.partial(integrand.with_floats, skeleton, arrays)
    area_of = _moving_area(predict(floats), y, step)

    def area_and_gradient(floats: list[Floats]) -> tuple[Floats, list[Floats]]:
        area, pull_back = vjp(lambda floats: area_of(predict(floats)), floats)
        return area, pull_back(jnp.ones_like(area))[0]

    area_dot, gains_dot = jvp(area_and_gradient, (floats,), (integrand.floats_of(dots),))[1]
    # The derivative in the target is 2 cdf - 1. Each walk is credited with half.
    y_dot = jnp.where(step.is_first, y_dot, 0)
    cdf, pull_back = vjp(lambda floats: predict(floats).cdf(y), floats)
    gains_dot = list(map(jnp.add, gains_dot, pull_back(2 * y_dot)[0]))
    return gained, (area_dot + (cdf - 0.5) * y_dot, gains_dot)


def _refined(step: Step) -> tuple[Floats, Floats]:
    """Points and weights of Gauss-Legendre's rule in each gap between a panel's own points."""
    own = step.panel.points
    nodes, weights = (jnp.asarray(a, own.dtype)[:, None, None, None] for a in leggauss(_REFINEMENT))
    edges = jnp.concatenate([step.place[None], own[1:-1], step.panel.end[None]])
    half = jnp.diff(edges, axis=0) / 2
    points = jnp.clip(edges[:-1] + half * (1 + nodes), own[0], own[-1])
    return collapse(points, 0, 2), collapse(half * weights, 0, 2)


def _moving_area(fixed: Distribution, y: Floats, step: Step) -> Callable[[Distribution], Floats]:
    """The area that a step takes, as a function of a prediction that is close to `fixed`."""
    points, weights = step.panel[:2] if fixed._is_discrete else _refined(step)
    still = integrand.heights_at(fixed, points)
    # Far in a tail the second derivatives count for nothing, and their factors may overflow.
    is_felt = still * abs(weights) > jnp.finfo(y.dtype).eps ** 2 * step.known
    is_felt &= step.is_taken & (still < 1)

    def area(pred: Distribution) -> Floats:
        shift, stretch = _warp(pred, points, jnp.stack([y, -y]), step)
        moved = points if shift is None else points + jnp.where(is_felt, shift, 0)
        heights = integrand.heights_at(between.used_only(pred, is_felt), moved)
        areas = weights * (1 + stretch) * jnp.where(is_felt, heights, still)
        return jnp.where(step.is_taken, areas, 0).sum(0)

    return area


def _warp(pred: Distribution, points: Floats, start: Floats, step: Step) -> tuple[Any, Any]:
    """A shift and a stretch of 0, with the derivatives of a map that is linear between corners.

    A point then keeps its distance to a corner nearby, at which the density may be infinite.
    """
    if pred._is_discrete or not len(corners := integrand.mirrored_corners(pred)):
        return None, 0
    low, high = step.place, step.panel.end
    if not integrand.has_whole_corners(pred):  # Those stay, so only a panel's own ends may move.
        fixed = stop_gradient(corners)
        low = jnp.maximum(jnp.where(fixed <= low, fixed, -jnp.inf).max(0), start)
        high = jnp.where(fixed >= high, fixed, jnp.inf).min(0)
    is_closed = (low < high) & (high < jnp.inf)
    high = jnp.where(is_closed, high, low)
    behind, ahead = (integrand.drift(corners, end, start) for end in (low, high))
    stretch = (ahead - behind) / jnp.where(is_closed, high - low, 1)
    return behind + stretch * (points - low), stretch


@custom_jvp
def _last_order(arrays: Any) -> Any:
    return arrays


@_last_order.defjvp
def _refuse(primals: Any, tangents: Any) -> NoReturn:
    raise NotImplementedError(
        "crps has third derivatives only for normals and their mixtures. For another prediction, "
        "take finite differences of the Hessian."
    )


def as_symmetric(product: Callable[[Any], Any], vector: Any) -> Any:
    """`product(vector)` for a symmetric matrix H, which reverse mode then need not look into.

    It solves [[0, 1], [1, -H]] x = (vector, 0), as a solve is what JAX lets one declare symmetric.
    """
    flat, unravel = ravel_pytree(vector)  # JAX transposes a solve only if all its inputs vary.
    times = jit(lambda flat: ravel_pytree(product(unravel(flat)))[0])  # One trace for both uses.
    solution = custom_linear_solve(
        lambda x: jnp.stack([x[1], x[0] - times(x[1])]),
        jnp.stack([flat, jnp.zeros_like(flat)]),
        lambda _, b: jnp.stack([times(b[0]) + b[1], b[0]]),
        symmetric=True,
    )
    return unravel(solution[0])
