"""Sums and integrals over a scalar distribution, from its `log_prob` alone, with their errors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vernal.testing.conformance.findings import Numbers
from vernal.testing.conformance.subject import Subject, centre_and_spread

_NODES = (1 - np.cos(np.linspace(0, np.pi, 17))) / 2
_CELL_ERROR = 1e-6
_ROUNDS = 16
_MOST_SPLITS = 256  # In one round.
_OCTAVES = 32  # How far past the typical points an infinite tail is followed.


def _weights(nodes: Numbers) -> Numbers:
    """Those of Clenshaw and Curtis (1960), whose nodes include the ends, where a mode may hide."""
    integrals = [0 if k % 2 else 1 / (1 - k * k) for k in range(len(nodes))]
    basis = np.polynomial.chebyshev.chebvander(2 * nodes - 1, len(nodes) - 1)
    return np.linalg.solve(basis.T, np.array(integrals, float))


_FINE = _weights(_NODES)
_COARSE = np.zeros_like(_FINE)
_COARSE[::2] = _weights(_NODES[::2])


class _Cells(NamedTuple):
    """One row for each cell: the `mass` of each node, and its `excess` over a coarser rule."""

    left: Numbers
    right: Numbers
    x: Numbers
    log_prob: Numbers
    mass: Numbers
    excess: Numbers

    def take(self, index: np.ndarray) -> "_Cells":
        return _Cells(*(column[index] for column in self))


class _End(NamedTuple):
    """The last two octaves before the integral stops short of an end of the support."""

    inner: float
    middle: float
    outer: float


class Quadrature:
    """Adaptive quadrature, whose first cells end at typical points and so miss no mode."""

    def __init__(self, subject: Subject, landmarks: Numbers) -> None:
        self._subject, self._is_discrete = subject, subject.methods.is_discrete
        self._typical = np.sort(subject.typical)
        edges, self._ends = self._first_edges(landmarks[np.isfinite(landmarks)])
        cells = self._evaluated(edges[:-1], edges[1:])
        for _ in range(_ROUNDS):
            errors = np.where(self._can_split(cells), abs(cells.excess.sum(1)), 0)
            limit = _CELL_ERROR * cells.mass.sum()
            chosen = np.argsort(-errors)[: min(np.sum(errors > limit), _MOST_SPLITS)]
            if not chosen.size:
                break
            cells = self._split(cells, chosen)
        self._cells = cells = cells.take(np.argsort(cells.left))
        # Where refinement gave up, as it does at a singularity, the error estimate is too low.
        is_open = abs(cells.excess.sum(1)) > 100 * _CELL_ERROR * cells.mass.sum()
        held = np.searchsorted(self._typical, cells.right, "right")
        held = (held - np.searchsorted(self._typical, cells.left)) / len(self._typical)
        self._doubt = np.where(is_open, 10 * cells.mass.sum(1) + 2 * held, 0)
        self._atoms, self._atom_log_probs, self._unseen = self._find_atoms()

    def integral(self, function: Callable[[Numbers, Numbers], Numbers]) -> tuple[float, float]:
        """The integral of `function(x, log_prob)` times the density, and a bound on its error."""
        cells = self._cells
        values = np.where(cells.mass > 0, function(cells.x, cells.log_prob), 0)
        at_atoms = function(self._atoms, self._atom_log_probs)
        total = np.sum(values * cells.mass) + np.sum(at_atoms * np.exp(self._atom_log_probs))
        error = 3 * abs(np.sum(values * cells.excess, 1)).sum() + self._doubt @ abs(values).max(1)
        error += self._unseen * abs(at_atoms).max(initial=0)
        sizes = np.sum(abs(values) * cells.mass, 1)
        return float(total), float(error + sum(self._beyond(end, sizes) for end in self._ends))

    def cumulative(self) -> tuple[Numbers, Numbers]:
        """Points spread over the mass, and the mass at or below each."""
        cells = self._cells
        mass = np.cumsum(cells.mass.sum(1))
        below = np.append(0, np.cumsum(np.exp(self._atom_log_probs)))
        points = np.floor(cells.right) if self._is_discrete else cells.right
        return points, mass + below[np.searchsorted(self._atoms, points, "right")]

    def _beyond(self, end: _End | None, sizes: Numbers) -> float:
        """Twice what lies past the last cell, if each octave keeps the same share of the last."""
        if end is None:
            return 0.0
        middles = (self._cells.left + self._cells.right) / 2
        before, last = (
            sizes[(middles > min(pair)) & (middles < max(pair))].sum()
            for pair in (end[:2], end[1:])
        )
        if last == 0:
            return 0.0
        return float(2 * last * last / (before - last)) if last < 0.97 * before else np.inf

    def _first_edges(self, landmarks: Numbers) -> tuple[Numbers, list[_End | None]]:
        subject, typical = self._subject, self._typical
        centre, spread = map(float, centre_and_spread(typical))
        seeds = np.concatenate([typical[:32], typical[::16], typical[-32:], landmarks])
        octaves = (spread or 1.0) * 2.0 ** np.arange(-2, 128)
        edges, limits, ends = [seeds, centre - octaves, centre + octaves], [], []
        for sign, bound, inner in zip(
            (-1, 1), (subject.low, subject.high), subject.inner_bounds, strict=True
        ):
            if np.isinf(bound):
                ladder = self._outwards(centre, sign * octaves, np.max(sign * (seeds - centre)))
            elif self._is_discrete:
                ladder = np.array([bound + min(sign, 0)], float)
            else:
                ladder = bound + (inner - bound) * 2.0 ** np.arange(240)[::-1]
            edges.append(ladder)
            limits.append(ladder[-1])
            ends.append(_End(*map(float, ladder[-3:])) if len(ladder) > 2 else None)
        if self._is_discrete:
            # Count the central values one by one. Cells then end between whole numbers.
            edges.append(centre + np.arange(-2048.0, 2048, len(_NODES)))
            return np.unique(np.floor(np.clip(np.concatenate(edges), *limits)) + 0.5), ends
        # The limits have crossed if the support is a single point.
        return np.unique(subject.rounded(np.clip(np.concatenate(edges), *sorted(limits)))), ends

    def _outwards(self, centre: float, offsets: Numbers, reach: float) -> Numbers:
        """Edges into an infinite tail, up to where the density vanishes or is lost to rounding."""
        offsets = offsets[: max(np.sum(abs(offsets) < 1e35), 3)]
        points = np.floor(centre + offsets) if self._is_discrete else centre + offsets
        mass = np.exp(self._subject.at("log_prob", points)) * abs(offsets)
        start = int(np.sum(abs(offsets) <= reach))
        for stop in range(start + 1, min(start + _OCTAVES, len(points))):
            is_rising_again = mass[stop] > mass[stop - 1] and mass[stop - 1] < 1e-6
            if stop > 2 and (is_rising_again or np.isnan(mass[stop])):
                return points[:stop]
        return points[: start + _OCTAVES]

    def _evaluated(self, left: Numbers, right: Numbers) -> _Cells:
        subject, width = self._subject, (right - left)[:, None]
        x, fine, coarse = left[:, None] + width * _NODES, width * _FINE, width * _COARSE
        if self._is_discrete:
            is_short, offsets = width <= len(_NODES), np.arange(len(_NODES))
            x = np.where(is_short, left[:, None] + 0.5 + offsets, np.round(x))
            x = np.clip(x, left[:, None] + 0.5, right[:, None] - 0.5)
            fine, coarse = (np.where(is_short, offsets < width, rule) for rule in (fine, coarse))
        elif subject.methods.has_atoms:
            # An edge may be an atom, where log_prob is no density.
            x[:, [0, -1]] += subject.rounding(x[:, [0, -1]]) * [1, -1]
        log_prob = subject.at("log_prob", x.ravel()).reshape(x.shape)
        is_counted = log_prob < np.inf
        if not self._is_discrete:
            is_counted &= ~subject.is_atom(x.ravel()).reshape(x.shape)
        density = np.where(is_counted, np.exp(np.minimum(log_prob, 300)), 0)
        return _Cells(left, right, x, log_prob, density * fine, density * (fine - coarse))

    def _can_split(self, cells: _Cells) -> np.ndarray:
        return cells.right - cells.left > 16 * self._subject.rounding(cells.left)

    def _split(self, cells: _Cells, chosen: np.ndarray) -> _Cells:
        edges = np.linspace(cells.left[chosen], cells.right[chosen], 5, axis=1)
        edges = np.floor(edges) + 0.5 if self._is_discrete else self._subject.rounded(edges)
        parts = self._evaluated(edges[:, :-1].ravel(), edges[:, 1:].ravel())
        kept = cells.take(np.setdiff1d(np.arange(len(cells.left)), chosen))
        return _Cells(*map(np.concatenate, zip(kept, parts, strict=True)))

    def _find_atoms(self) -> tuple[Numbers, Numbers, float]:
        """The point masses beside a density, their logs, and how much mass may have been missed."""
        subject = self._subject
        if self._is_discrete or not subject.methods.has_atoms:
            return np.zeros(0), np.zeros(0), 0.0
        drawn, counts = np.unique(self._typical[subject.is_atom(self._typical)], return_counts=True)
        whole = np.round(np.median(self._typical)) + np.arange(-512, 512)
        points = np.concatenate([drawn, whole, [0, subject.low, subject.high]])
        points = np.unique(subject.rounded(points[np.isfinite(points)]))
        points = points[subject.is_atom(points)]
        log_probs = subject.at("log_prob", points)
        # After Good (1953): atoms that were drawn once tell of others that never were.
        unseen = 4 * np.sum(counts <= 2) / len(self._typical)
        return points[log_probs > -np.inf], log_probs[log_probs > -np.inf], float(unseen)
