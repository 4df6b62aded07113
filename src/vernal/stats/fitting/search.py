"""The search for the likeliest point: where it starts, and what a descent alone would miss."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from vernal.stats.fitting.arguments import Request
from vernal.stats.fitting.coordinates import Coordinates
from vernal.stats.fitting.descent import TOLERANCE, Found, descend
from vernal.stats.fitting.likelihood import Loss

# Coordinates: past the first an end of the support is close to the data, and at the second on them.
_NEAR_END, _ON_END = 8.0, 800.0
_MOST_WIDENINGS = 30
_FLAT = 1e-2  # The largest final gradient that is accepted. At a true maximum it is below 1e-5.
# In nats over all the data. Past a drop this deep, the likelihood is taken not to rise again.
_VALLEY = 3.0


def search(loss: Loss, coordinates: Coordinates, request: Request) -> Found:
    results = [
        _onto_ends(loss, coordinates, descend(loss, start, coordinates.is_free))
        for start in _starts(loss, coordinates, request)
    ]
    best = min(results, key=lambda found: found.value)
    kink = coordinates.form.peak
    if kink and kink not in request.fixed and best.value < math.inf:
        best = _over_kinks(loss, coordinates, request, best, request.names.index(kink))
    # Only at a kink may the gradient at a maximum be nonzero. Elsewhere rounding ended the search.
    is_flat = kink is not None or best.slope < _FLAT
    return best._replace(has_converged=best.has_converged and is_flat)


def _starts(loss: Loss, coordinates: Coordinates, request: Request) -> Iterator[np.ndarray]:
    origin = np.zeros(len(request.names))
    if math.isfinite(coordinates.low) and coordinates.high == math.inf:
        # The least values show how far below them the support may start.
        least = np.unique(request.data)[:5]
        gap = np.ptp(least) or coordinates.unit
        origin[-2] = min(math.log(gap / coordinates.unit), 0) * coordinates.is_free[-2]
    starts = [
        coordinates.moved_to(origin, dict(zip(request.names, shapes, strict=False)))
        for shapes in coordinates.form.starts
    ]
    for start in np.unique(starts, axis=0):
        yield _widened(loss, coordinates, start)
        if math.isfinite(coordinates.low) and not coordinates.is_free[-1]:
            # A narrow bulk may lie a whole scale above the end of the support.
            yield coordinates.moved_to(start, {"loc": request.data[0] - request.fixed["scale"]})
    for values in filter(None, [*coordinates.form.limits(request.data), request.guesses]):
        yield coordinates.moved_to(starts[0], values)


def _widened(loss: Loss, coordinates: Coordinates, start: np.ndarray) -> np.ndarray:
    """Move until the loss is finite, and no longer ruled by a few values far in a light tail."""
    axes = np.eye(len(start))
    if coordinates.is_free[-1]:
        moves = axes[-1] * np.arange(_MOST_WIDENINGS)[:, None]
    elif coordinates.is_free[-2]:
        steps = np.outer(2.0 ** np.arange(_MOST_WIDENINGS // 2) - 1, [1, -1]).ravel()
        moves = axes[-2] * steps[1:, None]
    else:
        return start
    best, least = start, math.inf
    for move in moves:
        value = loss(start + move)[0]
        if value >= least and least < math.inf:
            break
        best, least = start + move, value
    return best


def _onto_ends(loss: Loss, coordinates: Coordinates, found: Found) -> Found:
    """A descent only creeps towards an end of the support that belongs on the data."""
    is_free = coordinates.is_free.copy()
    for index, sign in coordinates.towards_ends():
        if sign * found.point[index] > _NEAR_END:
            point = found.point.copy()
            point[index] = sign * _ON_END
            if loss(point)[0] <= found.value + TOLERANCE:
                is_free[index] = False
                found = descend(loss, point, is_free)
    return found


def _over_kinks(
    loss: Loss, coordinates: Coordinates, request: Request, best: Found, index: int
) -> Found:
    """Any datum may be a local maximum for the kink. Try ever farther ones, from each new best."""
    places = (np.unique(request.data) - coordinates.centre) / coordinates.unit
    is_free = coordinates.is_free & (np.arange(len(best.point)) != index)
    tried: dict[int, float] = {}
    start = None
    while start is not best:
        start, nearest = best, int(np.argmin(abs(places - best.point[index])))
        for sign in (-1, 1):
            for count in itertools.count():
                place = int(np.clip(nearest + sign * (count + count**3 // 64), 0, len(places) - 1))
                if place not in tried:
                    point = start.point.copy()
                    for end, _ in coordinates.towards_ends():  # On the data, one could not leave.
                        point[end] = np.clip(point[end], -_NEAR_END / 2, _NEAR_END / 2)
                    point[index] = places[place]
                    found = descend(loss, point, is_free, 1e-6 / loss.count)
                    tried[place] = found.value
                    best = found if found.value < best.value else best
                is_last = place == (0 if sign < 0 else len(places) - 1)
                if is_last or (tried[place] - best.value) * loss.count > _VALLEY:
                    break
    polished = descend(loss, descend(loss, best.point, is_free).point, coordinates.is_free)
    return _onto_ends(loss, coordinates, polished)
