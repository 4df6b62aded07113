"""The CRPS of any scalar distribution, from its cdf.

The score is the integral of sf^2 above the target, plus that of cdf^2 below it. Both fall as they
leave the target, so two walks set out from there, and size their steps as a solver of differential
equations would. The downward one is mirrored, so that both go up. Arrays are (2 walks, rows).
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import custom_jvp, vjp
from jax.lax import stop_gradient, while_loop

from vernal.core.kernels import standard_promotion
from vernal.core.skeleton import Skeleton, split
from vernal.distributions import Distribution
from vernal.distributions.structure import families
from vernal.metrics import panels, stepping
from vernal.metrics.blocks import in_blocks
from vernal.metrics.labels import class_count
from vernal.metrics.stepping import Stride
from vernal.parameters.conversion import is_float
from vernal.special.bounded import is_infinite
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

    def score(block: Distribution, y: Floats) -> Floats:
        arrays, skeleton = split(block.expand(y.shape))
        return _score(skeleton, y, *arrays)

    most = _CPU_BLOCK if jax.default_backend() == "cpu" else _ACCELERATOR_BLOCK
    return in_blocks(score, pred, inner, most) + abs(y - inner)


@functools.partial(custom_jvp, nondiff_argnums=(0,))
def _score(skeleton: Skeleton, y: Floats, *arrays: Any) -> Floats:
    return _walk(skeleton, y, arrays, [])[0]


@_score.defjvp
@standard_promotion()
def _score_jvp(skeleton: Skeleton, primals: Any, tangents: Any) -> Any:
    """Reverse mode cannot pass through the loop, so the walks collect each row's derivatives."""
    (y, *arrays), (y_dot, *dots) = primals, tangents
    varied = [index for index, array in enumerate(arrays) if is_float(array)]
    score, partials = _walk(skeleton, y, arrays, varied)
    change = (2 * skeleton.join(arrays).cdf(y) - 1) * y_dot
    for index, partial in zip(varied, partials, strict=True):
        change += (partial * dots[index]).reshape(len(y), -1).sum(1)
    return score, change * jnp.where(jnp.isfinite(score), 1.0, jnp.nan)


def _walk(skeleton: Skeleton, y: Floats, arrays: Any, varied: list[int]) -> tuple[Floats, Any]:
    """The scores, and their derivatives in the arrays at the positions `varied`."""
    pred, effort = skeleton.join(arrays), stepping.DOUBLE if is_double(y) else stepping.SINGLE
    start = stop_gradient(jnp.stack([y, -y]))
    goal = jnp.clip(2 * start, effort.reach, jnp.finfo(y.dtype).max)

    def advance(walk: _Walk) -> _Walk:
        panel = stop_gradient(_next_panel(pred, walk, goal))

        def measure(*chosen: Floats) -> tuple[Floats, Floats]:
            replaced = dict(enumerate(arrays)) | dict(zip(varied, chosen, strict=True))
            return _measure(skeleton.join(replaced.values()), walk.place, panel, start)

        area, pull_back, heights = vjp(measure, *(arrays[i] for i in varied), has_aux=True)
        heights = stop_gradient(heights)
        # The integrand only falls, so even a panel that is refused shows a rectangle beneath it.
        rectangle = (heights * (panel.points - start)).max((0, 1))
        known = stop_gradient(jnp.maximum(walk.known, jnp.maximum(rectangle, walk.area.sum(0))))
        trial = stepping.Trial(panel, walk.place, heights, known, effort)
        is_taken, factor = stepping.judge(trial, pred._is_discrete)
        is_taken &= ~walk.is_done
        gains = pull_back(is_taken.astype(y.dtype))
        place, height = (
            jnp.where(is_taken, new, old)
            for new, old in ((panel.end, walk.place), (heights[-1], walk.height))
        )
        area = walk.area + jnp.where(is_taken, area, 0)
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

    def goes_on(walk: _Walk) -> Any:
        return ~walk.is_done.all() & (walk.round < _MOST_ROUNDS)

    stride = stepping.first_stride(start, pred._is_discrete)
    zero, partials = jnp.zeros_like(start), [jnp.zeros_like(arrays[i]) for i in varied]
    first = _Walk(start, stride, zero + 1, zero, zero[0], partials, zero > 0, 0)
    last = while_loop(goes_on, advance, first)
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
    corners = _mirrored_corners(pred)
    end = jnp.where(corners > place, corners, goal).min(0) if len(corners) else goal
    if any(leaf._is_discrete for leaf in leaves):  # Then each whole number may be a corner too.
        whole = jnp.floor(place) + 1
        end = jnp.where((step < panels.DEGREE) & (whole > place), jnp.minimum(end, whole), end)
    end = jnp.minimum(place + step, jnp.minimum(end, goal))
    return panels.to_integrate(place, end, walk.stride.unit)


def _mirrored_corners(pred: Distribution) -> Floats:
    """Where the cdf may jump or bend, along a first axis: at each part's bounds and masses."""
    (rows,) = pred.batch_shape

    def corners(d: Distribution) -> list[Floats]:
        own = [x for x in (*d.support.bounds, *d._atoms()) if not is_infinite(x)]
        full = [jnp.broadcast_to(jnp.asarray(x, pred._float_type), d.batch_shape) for x in own]
        return [x.reshape(rows, -1) for x in full] + [x for p in d._wrapped() for x in corners(p)]

    found = jnp.concatenate([jnp.zeros((rows, 0), pred._float_type), *corners(pred)], 1).T
    return jnp.stack([found, -found], 1)


def _measure(
    pred: Distribution, place: Floats, panel: panels.Panel, start: Floats
) -> tuple[Floats, Floats]:
    """The area over a panel, and the integrand at its points."""
    up, down = panel.points[:, 0], -panel.points[:, 1]
    points = jnp.stack([up, down - 1 if pred._is_discrete else down], 1)
    heights = pred._tail_mass(points, np.array([[True], [False]])) ** 2
    area = (panel.weights * heights).sum(0)
    if pred._is_discrete:
        return area, heights
    corners = _mirrored_corners(pred)

    def drift(end: Floats) -> Floats:
        """Zero, but with the derivative of the corner at this end: a point mass may move."""
        is_on = (corners == end) & (end != start)
        moves = jnp.where(is_on, corners, 0)
        return (moves - stop_gradient(moves)).sum(0) / jnp.maximum(is_on.sum(0, end.dtype), 1)

    return area + heights[-1] * drift(panel.end) - heights[0] * drift(place), heights
