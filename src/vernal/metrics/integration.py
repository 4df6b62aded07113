"""The CRPS of any scalar distribution, from its cdf.

The score is the integral of sf^2 above the target, plus that of cdf^2 below it. Both fall as they
leave the target, so two walks set out from there, and size their steps as a solver of differential
equations would. The downward one is mirrored, so that both go up. Arrays are (2 walks, rows).
"""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import custom_jvp, vjp
from jax.lax import scan, stop_gradient, while_loop

from vernal.core.batched import held_flags, padded_to
from vernal.core.indexing import is_shared
from vernal.core.kernels import standard_promotion
from vernal.core.skeleton import Skeleton, split
from vernal.distributions import Distribution
from vernal.distributions.structure import families
from vernal.metrics import panels
from vernal.metrics.labels import class_count
from vernal.parameters.conversion import is_float
from vernal.special.elementary import Floats, is_double

_CHUNK = 512  # Rows that walk together. It bounds memory, and the wait for the slowest row.
_MOST_ROUNDS = 20_000  # Most rows take 10 to 100. One that has not arrived by then is NaN.
# Neither is a round number, or the nodes could all land on the same phase of a staircase.
_LEAST_FACTOR, _MOST_FACTOR = 0.11, 7.3
_LEAST_STEP = 16  # In float spacings. A panel this narrow is taken as it is.


class _Effort(NamedTuple):
    # A panel's misfit times its width, as a share of the score. The true error is far smaller.
    area: float
    # The misfit alone. A drop far from the target hardly changes the score, but holds its gradient.
    height: float
    # A panel this narrow, as a share of the score, is taken: no polynomial fits a singularity.
    width: float
    # Where the walks end. A square that falls as 1 / x, and so diverges, has not underflowed there.
    reach: float


_SINGLE, _DOUBLE = _Effort(1e-5, 1e-4, 1e-13, 1e30), _Effort(1e-10, 1e-7, 1e-20, 1e250)


class _Walk(NamedTuple):
    place: Any
    step: Any
    height: Any  # The integrand at `place`, which bounds all that is to come.
    area: Any
    known: Any  # A lower bound on the score, which the tolerances are shares of.
    partials: Any
    is_done: Any
    round: Any


def integrated_crps(pred: Distribution, y: Floats) -> Floats:
    """The score of each element of a scalar prediction with the shape of `y`."""
    inner = jnp.where(jnp.isinf(y), 0, y)
    if pred._is_discrete:  # Outside the support the integrand is 1, and need not be summed.
        low, high = stop_gradient(pred.support.bounds)
        inner = jnp.where(inner < low, low, jnp.where(inner > high, high, inner))
    pred = padded_to(pred, y.ndim)
    (own, skeleton), arrays = split(pred), split(pred.expand(y.shape))[0]
    chunks = -(-y.size // _CHUNK)
    rows = np.minimum(np.arange(chunks * -(-y.size // chunks)), y.size - 1).reshape(chunks, -1)
    # The weights of a network that all rows share are copied for one chunk at a time.
    shared = {
        index: jnp.broadcast_to(a.reshape(a.shape[y.ndim :]), (rows.shape[1], *a.shape[y.ndim :]))
        for index, (a, is_held) in enumerate(zip(own, held_flags(pred), strict=True), start=1)
        if is_held and is_shared(a, y.shape)
    }
    chunked = {
        index: a.reshape(y.size, *a.shape[y.ndim :])[rows]
        for index, a in enumerate((inner, *arrays))
        if index not in shared
    }

    def score_chunk(_: None, chunk: dict[int, Any]) -> tuple[None, Floats]:
        return None, _score(skeleton, *(array for _, array in sorted((shared | chunk).items())))

    scores = scan(score_chunk, None, chunked)[1]
    return scores.ravel()[: y.size].reshape(y.shape) + abs(y - inner)


@functools.partial(custom_jvp, nondiff_argnums=(0,))
def _score(skeleton: Skeleton, y: Floats, *arrays: Any) -> Floats:
    return _walk(skeleton, y, arrays, [])[0]


@_score.defjvp
@standard_promotion()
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
    pred, effort = skeleton.join(arrays), _DOUBLE if is_double(y) else _SINGLE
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
        is_taken, step = stop_gradient(_judge(walk, panel, known, heights, pred, effort))
        is_taken &= ~walk.is_done
        gains = pull_back(is_taken.astype(y.dtype))
        place, height = (
            jnp.where(is_taken, new, old)
            for new, old in ((panel.end, walk.place), (heights[-1], walk.height))
        )
        area = walk.area + jnp.where(is_taken, area, 0)
        is_spent = height * (goal - place) <= jnp.finfo(y.dtype).eps * area.sum(0)
        return _Walk(
            place,
            jnp.where(walk.is_done, walk.step, step),
            height,
            area,
            known,
            [partial + gain for partial, gain in zip(walk.partials, gains, strict=True)],
            walk.is_done | is_spent | jnp.isnan(area.sum(0)),
            walk.round + 1,
        )

    def goes_on(walk: _Walk) -> Any:
        return ~walk.is_done.all() & (walk.round < _MOST_ROUNDS)

    step = jnp.full_like(start, panels.DEGREE) if pred._is_discrete else (1 + abs(start)) / 7
    zero, partials = jnp.zeros_like(start), [jnp.zeros_like(arrays[i]) for i in varied]
    first = _Walk(start, step, zero + 1, zero, zero[0], partials, zero > 0, 0)
    last = while_loop(goes_on, advance, first)
    score = last.area.sum(0)
    diverges = (last.height * goal > effort.area * score).any(0)
    score = jnp.where(diverges, jnp.inf, score)
    return jnp.where(last.is_done.all(0), score, jnp.nan), last.partials


def _next_panel(pred: Distribution, walk: _Walk, goal: Floats) -> panels.Panel:
    place, leaves = walk.place, families(pred)
    step = jnp.maximum(walk.step, _LEAST_STEP * panels.spacing(place))
    if pred._is_discrete:
        # The masses of labels follow no curve, so none may be skipped.
        is_smooth = not any((class_count(leaf) or 0) > 2 for leaf in leaves)
        return panels.to_sum(place, jnp.minimum(step, goal - place), is_smooth)
    corners = _mirrored_corners(pred)
    end = jnp.where(corners > place, corners, goal).min(0)
    if any(leaf._is_discrete for leaf in leaves):  # Then each whole number may be a corner too.
        whole = jnp.floor(place) + 1
        end = jnp.where((step < panels.DEGREE) & (whole > place), jnp.minimum(end, whole), end)
    return panels.to_integrate(place, jnp.minimum(place + step, jnp.minimum(end, goal)))


def _mirrored_corners(pred: Distribution) -> Floats:
    """Where the cdf may jump or bend, along a first axis: at each part's bounds and masses."""
    (rows,) = pred.batch_shape

    def corners(d: Distribution) -> list[Floats]:
        own = [
            *d.support.bounds,
            *d._atoms(),
        ]
        full = [jnp.broadcast_to(jnp.asarray(x, pred._float_type), d.batch_shape) for x in own]
        return [x.reshape(rows, -1) for x in full] + [x for p in d._wrapped() for x in corners(p)]

    found = jnp.concatenate(corners(pred), 1).T
    return jnp.stack([found, -found], 1)


def _measure(
    pred: Distribution, place: Floats, panel: panels.Panel, start: Floats
) -> tuple[Floats, Floats]:
    """The area over a panel, and the integrand at its points."""
    up, down = panel.points[:, 0], -panel.points[:, 1]
    heights = jnp.stack([pred.sf(up), pred.cdf(down - 1 if pred._is_discrete else down)], 1) ** 2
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


def _judge(
    walk: _Walk,
    panel: panels.Panel,
    known: Floats,
    heights: Floats,
    pred: Distribution,
    effort: _Effort,
) -> tuple[Any, Floats]:
    """Whether to take a panel, and how long a step to try next."""
    limits, width = jnp.finfo(known.dtype), panel.end - walk.place
    grain = panels.spacing(jnp.maximum(abs(walk.place), abs(panel.end)))
    if pred._is_discrete:
        grain = jnp.where(grain < 2, 0, grain)  # Until then floats hold every whole number.
    # Rounding the points roughens the values, and no shorter step would help.
    noise = grain / width * abs(heights[0] - heights[-1]) + limits.tiny
    allowed = jnp.minimum(effort.area * known / width, effort.height) + noise
    excess = panels.misfit(heights) / allowed
    is_least = width <= jnp.maximum(2 * _LEAST_STEP * grain, effort.width * known)
    is_taken = ~(excess > 1) | is_least | panel.is_exact

    factor = jnp.clip(0.8 * excess ** (-2 / panels.DEGREE), _LEAST_FACTOR, _MOST_FACTOR)
    factor = jnp.where(panel.is_exact | is_least, jnp.maximum(factor, 2), factor)
    # Far into a tail, a step may be as long as leaves its whole area negligible.
    leap = effort.area * known / jnp.maximum(heights[-1], limits.tiny)
    leap = jnp.where(heights[-1] < effort.height, leap, 0)
    longer = jnp.maximum(jnp.maximum(width, walk.step) * factor, leap)
    step = jnp.where(is_taken, longer, width * factor)
    return is_taken, jnp.minimum(jnp.nan_to_num(step), limits.max / 4)
