"""The CRPS of any scalar distribution, from its cdf.

The score is the integral of sf^2 above the target, plus that of cdf^2 below it. Both fall as they
leave the target, so two walks set out from there, and size their steps as a solver of differential
equations would. The downward one is mirrored, so that both go up. Arrays are (2 walks, rows).
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import custom_jvp, jvp, vjp
from jax.lax import stop_gradient, while_loop

from vernal.core.batched import padded_to
from vernal.core.kernels import standard_promotion
from vernal.core.skeleton import Skeleton, split
from vernal.distributions import Distribution
from vernal.distributions.structure import families
from vernal.metrics import curvature, integrand, panels, stepping
from vernal.metrics.blocks import in_blocks
from vernal.metrics.integrand import floats_of
from vernal.metrics.labels import class_count
from vernal.metrics.stepping import Stride
from vernal.special.elementary import Floats, is_double, select

# Rows that walk together, and wait for the slowest. An accelerator has work for many more.
_CPU_BLOCK, _ACCELERATOR_BLOCK = 32, 4096
_MOST_ROUNDS = 20_000  # Most rows take 3 to 50. One that has not arrived by then is NaN.


class _Walk(NamedTuple):
    place: Any
    stride: Stride
    height: Any  # The integrand at `place`, which bounds all that is to come.
    area: Any
    known: Any
    partials: Any
    is_done: Any
    round: Any


def integrated_crps(pred: Distribution, y: Floats) -> Floats:
    """The score of each element of a scalar prediction with the shape of `y`."""
    inner = jnp.where(jnp.isinf(y), 0, y)
    if pred._is_discrete:  # Outside the support the integrand is 1, and need not be summed.
        low, high = stop_gradient(pred.support.bounds)
        inner = jnp.where(inner < low, low, jnp.where(inner > high, high, inner))

    arrays, skeleton = split(padded_to(pred, y.ndim))
    return _score(skeleton, inner, *arrays) + abs(y - inner)


@functools.partial(custom_jvp, nondiff_argnums=(0,))
def _score(skeleton: Skeleton, y: Floats, *arrays: Any) -> Floats:
    return _in_blocks(skeleton, y, arrays, with_gradient=False)[0]


@_score.defjvp
@standard_promotion()
def _score_jvp(skeleton: Skeleton, primals: Any, tangents: Any) -> Any:
    """Reverse mode cannot pass through the loop, so the walks collect each row's derivatives."""
    y = primals[0]
    each = (jnp.broadcast_to(array, y.shape + array.shape[y.ndim :]) for array in primals)
    score, partials = _score_and_partials(skeleton, *each)
    return score, _change(score, partials, floats_of(tangents))


def _walked(skeleton: Skeleton, y: Floats, *arrays: Any) -> tuple[Floats, list[Floats]]:
    """For arrays that have every row. The partials are in `y`, and then in the other floats."""
    score, partials = _in_blocks(skeleton, y, arrays, with_gradient=True)
    return score, [2 * skeleton.join(arrays).cdf(y) - 1, *partials]


_score_and_partials = custom_jvp(_walked, nondiff_argnums=(0,))


@_score_and_partials.defjvp
@standard_promotion()
def _partials_jvp(skeleton: Skeleton, primals: Any, tangents: Any) -> Any:
    """Nor can reverse mode pass through the loop a second time, but a Hessian is symmetric."""

    def partials_at(floats: list[Floats]) -> list[Floats]:
        pred = integrand.with_floats(skeleton, primals[1:], floats[1:])
        return _walked(skeleton, floats[0], *split(pred)[0])[1]

    def hessian_times(dots: list[Floats]) -> list[Floats]:
        return jvp(partials_at, (floats_of(primals),), (dots,))[1]

    (score, partials), dots = _score_and_partials(skeleton, *primals), floats_of(tangents)
    changes = _change(score, partials, dots), curvature.as_symmetric(hessian_times, dots)
    return (score, partials), changes


def _change(score: Floats, partials: list[Floats], dots: list[Floats]) -> Floats:
    terms = (partial * dot for partial, dot in zip(partials, dots, strict=True))
    change = sum(term.reshape(*score.shape, -1).sum(-1) for term in terms)
    return change * jnp.where(jnp.isfinite(score), 1.0, jnp.nan)


def _in_blocks(skeleton: Skeleton, y: Floats, arrays: Any, with_gradient: bool) -> Any:
    def walk(block: Distribution, y: Floats) -> tuple[Floats, list[Floats]]:
        arrays, skeleton = split(block.expand(y.shape))
        return _walk(skeleton, y, arrays, with_gradient)

    most = _CPU_BLOCK if jax.default_backend() == "cpu" else _ACCELERATOR_BLOCK
    return in_blocks(walk, skeleton.join(arrays), y, most)


def _walk(
    skeleton: Skeleton, y: Floats, arrays: Any, with_gradient: bool
) -> tuple[Floats, list[Floats]]:
    """The scores, and if asked their derivatives in the floats among the arrays."""
    fixed = stop_gradient(arrays)
    varied = floats_of(fixed) if with_gradient else []
    pred, effort = skeleton.join(fixed), stepping.DOUBLE if is_double(y) else stepping.SINGLE
    start = stop_gradient(jnp.stack([y, -y]))
    goal = jnp.clip(2 * start, effort.reach, jnp.finfo(y.dtype).max)

    def advance(walk: _Walk) -> _Walk:
        panel = _next_panel(pred, walk, goal)

        def measure(floats: list[Floats]) -> tuple[Floats, Floats]:
            changed = integrand.with_floats(skeleton, fixed, floats) if floats else pred
            return _measure(changed, walk.place, panel, start)

        area, pull_back, heights = vjp(measure, varied, has_aux=True)
        # The integrand only falls, so even a panel that is rejected shows a rectangle beneath it.
        rectangle = (heights * (panel.points - start)).max((0, 1))
        known = stop_gradient(jnp.maximum(walk.known, jnp.maximum(rectangle, walk.area.sum(0))))
        trial = stepping.Trial(panel, walk.place, heights, known, effort)
        is_taken, factor = stepping.assess(trial, pred._is_discrete)
        is_taken &= ~walk.is_done
        area, gains = jnp.where(is_taken, area, 0), pull_back(is_taken.astype(y.dtype))[0]
        if with_gradient:
            step = curvature.Step(walk.place, panel, known, is_taken, walk.round == 0)
            area, gains = curvature.with_curvature(skeleton, (area, gains), y, arrays, step)
        place, height = (
            jnp.where(is_taken, new, old)
            for new, old in ((panel.end, walk.place), (heights[-1], walk.height))
        )
        area += walk.area
        is_spent = height * (goal - place) <= jnp.finfo(y.dtype).eps * area.sum(0)
        if pred._is_discrete:
            stride = stepping.stride_of_sum(trial, walk.stride, is_taken, factor)
        else:
            stride = stepping.stride_of_integral(
                trial, walk.stride, is_taken, factor, place - start
            )
        return _Walk(
            place,
            select(walk.is_done, walk.stride, stride),
            height,
            area,
            known,
            [partial + gain for partial, gain in zip(walk.partials, gains, strict=True)],
            walk.is_done | is_spent | jnp.isnan(area.sum(0)),
            walk.round + 1,
        )

    def continues(walk: _Walk) -> Any:
        return ~walk.is_done.all() & (walk.round < _MOST_ROUNDS)

    stride = stepping.first_stride(start, pred._is_discrete)
    zero, partials = jnp.zeros_like(start), list(map(jnp.zeros_like, varied))
    first = _Walk(start, stride, zero + 1, zero, zero[0], partials, zero > 0, 0)
    last = while_loop(continues, advance, first)
    score = last.area.sum(0)
    diverges = (last.height * goal > effort.area * score).any(0)
    score = jnp.where(diverges, jnp.inf, score)
    return jnp.where(last.is_done.all(0), score, jnp.nan), last.partials


def _next_panel(pred: Distribution, walk: _Walk, goal: Floats) -> panels.Panel:
    place, leaves = walk.place, families(pred)
    step = jnp.maximum(walk.stride.step, stepping.LEAST_STEP * panels.spacing(place))
    if pred._is_discrete:
        # The masses of labels follow no curve, so none may be skipped.
        is_smooth = not any((class_count(leaf) or 0) > 2 for leaf in leaves)
        return panels.to_sum(place, jnp.minimum(step, goal - place), is_smooth)
    corners = integrand.mirrored_corners(pred)
    end = jnp.where(corners > place, corners, goal).min(0) if len(corners) else goal
    if integrand.has_whole_corners(pred):  # Then each whole number may be a corner too.
        whole = jnp.floor(place) + 1
        end = jnp.where((step < panels.DEGREE) & (whole > place), jnp.minimum(end, whole), end)
    end = jnp.minimum(place + step, jnp.minimum(end, goal))
    return panels.to_integrate(place, end, walk.stride.unit)


def _measure(
    pred: Distribution, place: Floats, panel: panels.Panel, start: Floats
) -> tuple[Floats, Floats]:
    """The area over a panel, and the integrand at its points."""
    heights = integrand.heights_at(pred, panel.points)
    area = (panel.weights * heights).sum(0)
    if pred._is_discrete:
        return area, heights
    corners = integrand.mirrored_corners(pred)
    behind, ahead = (integrand.drift(corners, end, start) for end in (place, panel.end))
    return area + heights[-1] * ahead - heights[0] * behind, heights
