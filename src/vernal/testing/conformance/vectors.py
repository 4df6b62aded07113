"""Checks of a family of vectors or matrices against its draws."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from vernal import constraints
from vernal.constraints.base import Product
from vernal.constraints.domains import Counts
from vernal.testing.conformance.draws import quantiles_against_draws
from vernal.testing.conformance.findings import Finding, Numbers, indexed, shown, worst
from vernal.testing.conformance.methods import TAILS
from vernal.testing.conformance.significance import (
    SIGMAS,
    difference_excess,
    kurtosis,
    share_excess,
)
from vernal.testing.conformance.subject import Subject, centre_and_spread

# Past this kurtosis (an exponential's is 9), draws may have missed much of a moment.
_LIGHT_TAILS = 12
_MOST_COORDINATES = 8

_Function = Callable[[Numbers], Numbers]


def check_vector(subject: Subject) -> Iterator[Finding]:
    if "sample" not in subject.methods:
        return
    faults = list(_density_against_draws(subject)) if subject.is_resolved else []
    yield from faults
    if not faults:
        yield from _entropy(subject)
    if all(fault.check != "sample" for fault in faults):
        yield from _moments(subject)
        yield from _joint_tails(subject)
        yield from quantiles_against_draws(subject)


def _density_against_draws(subject: Subject) -> Iterator[Finding]:
    """Bridge sampling (Meng and Wong, 1996) between the density p and a known density q.

    For any f, the mean of f q / (p + q) over draws from p equals that of f p / (p + q) over draws
    from q. Both terms are bounded, so heavy tails and a poor q cost power but raise no alarm.
    """
    free, completed = _chart(subject)
    fitted, draws = np.split(subject.draws, 2)
    fit = _fit_counts if subject.methods.is_discrete else _fit_normal
    proposals, log_q, standardised = fit(free(fitted), subject.rng)
    log_p = subject.at("log_prob", events := completed(proposals))
    if not subject.methods.is_discrete and np.mean(log_p > -np.inf) < 0.02:
        return  # The support is a surface of its own, whose measure is not known here.
    own = subject.log_probs[len(fitted) :] - log_q(free(draws))
    other = np.nan_to_num(log_p - log_q(proposals), nan=-np.inf)
    if not subject.methods.is_discrete:
        # Draws with a point mass in some coordinate are left out of both sides.
        own = np.where(subject.is_atom(draws) | np.isnan(own), np.inf, own)
        other = np.where(subject.is_atom(events), -np.inf, other)
    regions = [_regions(standardised(points)) for points in (free(draws), proposals)]

    def terms(log_total: float) -> tuple[Numbers, Numbers]:
        return 1 / (1 + np.exp(own - log_total)), 1 / (1 + np.exp(log_total - other))

    def excess(log_total: float) -> float:
        sides = (term[:, None] * r for term, r in zip(terms(log_total), regions, strict=True))
        return float(difference_excess(*sides).max())

    if not excess(0.0) > 1:
        return
    low, high = -1e4, 1e4
    for _ in range(40):
        left, right = terms(middle := (low + high) / 2)
        low, high = (middle, high) if left.mean() < right.mean() else (low, middle)
    if excess(low) > 1:
        seen = f"the draws miss the density by {SIGMAS * excess(low):.0f} standard errors"
        cause = (
            "_sample and _log_prob describe different distributions. Look for a transposed "
            "matrix, or coordinates that share their noise."
        )
        yield Finding("sample", seen, cause)
    else:
        yield Finding(
            "normalisation",
            f"the total probability is about {np.exp(low):.3g}, not 1",
            f"_log_prob is off by about {low:.3g}: a constant or a determinant is missing.",
        )


def _chart(subject: Subject) -> tuple[_Function, _Function]:
    """From events to rows of the coordinates that the density is over, and back."""
    support, shape = subject.methods.support, subject.methods.event_shape
    while type(support) is Product:
        support = support.base
    has_total = isinstance(support, Counts | type(constraints.simplex))
    has_unit_rows = isinstance(support, type(constraints.corr_cholesky))
    is_free = np.ones(shape, bool)
    if has_total:
        is_free[..., -1] = False
    elif isinstance(support, type(constraints.lower_cholesky)):
        is_free = np.tril(is_free, -int(has_unit_rows))

    def completed(rows: Numbers) -> Numbers:
        events = np.zeros((len(rows), *shape))
        events[:, is_free] = rows
        if has_total:
            events[..., -1] = subject.draws[0].sum(-1).round() - events.sum(-1)
        elif has_unit_rows:
            events += np.eye(shape[-1]) * np.sqrt(1 - (events**2).sum(-1, keepdims=True))
        elif isinstance(support, type(constraints.positive_definite)):
            events += np.tril(events, -1).swapaxes(-1, -2)
        return events

    return lambda events: events[:, is_free], completed


def _fit_normal(rows: Numbers, rng: np.random.Generator) -> tuple[Numbers, _Function, _Function]:
    """Draws from a normal like `rows`, its log density, and the map that standardises it."""
    centre, spread = centre_and_spread(rows)
    spread = np.where(spread > 0, spread, 1)
    scaled = np.clip((rows - centre) / spread, -3, 3)
    mean, size = scaled.mean(0), rows.shape[1]
    root = np.linalg.cholesky((scaled - mean).T @ (scaled - mean) / len(rows) + np.eye(size) / 1e3)
    constant = np.log(spread * np.diag(root) * math.sqrt(2 * math.pi)).sum()

    def standardised(x: Numbers) -> Numbers:
        return ((x - centre) / spread - mean) @ np.linalg.inv(root).T

    proposals = centre + spread * (mean + rng.normal(size=rows.shape) @ root.T)
    return proposals, lambda x: -(standardised(x) ** 2).sum(1) / 2 - constant, standardised


def _fit_counts(rows: Numbers, rng: np.random.Generator) -> tuple[Numbers, _Function, _Function]:
    """The same for independent coordinates, each with the frequencies that it has in `rows`."""
    ordered = np.sort(rows, 0)

    def log_mass(x: Numbers) -> Numbers:
        total = np.zeros(len(x))
        for values, column in zip(ordered.T, x.T, strict=True):
            count = np.searchsorted(values, column, "right") - np.searchsorted(values, column)
            total += np.log(count / len(rows))
        return total

    proposals = np.take_along_axis(rows, rng.integers(len(rows), size=rows.shape), 0)
    return proposals, log_mass, lambda x: (x - rows.mean(0)) / (rows.std(0) + 1e-9)


def _regions(z: Numbers) -> Numbers:
    """Indicators that respond to the total, and to locations, scales and correlations."""
    inside = (z**2).sum(1, keepdims=True) < z.shape[1]
    z = z[:, :_MOST_COORDINATES]
    rows, columns = np.triu_indices(z.shape[1], 1)
    halves = np.hstack([inside, z > 0, abs(z) < 0.67, z[:, rows] * z[:, columns] > 0])
    return np.hstack([np.ones((len(z), 1)), halves, ~halves])


def _moments(subject: Subject) -> Iterator[Finding]:
    shape, count = subject.methods.event_shape, len(subject.draws)
    rows = subject.draws.reshape(count, -1)
    mean, variance = rows.mean(0), rows.var(0)
    centred, rounding = rows - mean, 64 * subject.eps * abs(mean)
    is_light = (kurtosis(rows) < _LIGHT_TAILS) & (variance > rounding**2)
    unit = np.where(is_light, np.sqrt(variance), np.inf)
    covariance = centred.T @ centred / count
    fourth = np.maximum((centred**2).T @ centred**2 / count - covariance**2, 0)
    allowed = SIGMAS * np.sqrt(fourth / count) + 0.02 * np.outer(unit, unit)
    estimates = {
        "mean": (mean, SIGMAS * unit / math.sqrt(count) + rounding),
        "variance": (variance, np.diag(allowed)),
        "stddev": (np.sqrt(variance), np.diag(allowed) / np.sqrt(variance) / 1.5),
        "covariance": (covariance, allowed),
    }
    for name in subject.methods.names(estimates):
        claimed = subject.statistic(name)
        wanted, slack = (a.reshape(shape * a.ndim) for a in estimates[name])
        yield from _compared(name, claimed, wanted, slack)


def _entropy(subject: Subject) -> Iterator[Finding]:
    surprise = -subject.log_probs
    if "entropy" not in subject.methods or subject.is_censored(subject.draws).mean() > 0.001:
        return
    # Logs of heavy-tailed densities have light tails, so rare draws add little.
    slack = SIGMAS * surprise.std() / math.sqrt(len(surprise)) + 0.03 + 1e-3 * abs(surprise.mean())
    claimed = subject.statistic("entropy")
    yield from _compared("entropy", claimed, np.asarray(surprise.mean()), np.asarray(slack))


def _compared(name: str, claimed: Numbers, wanted: Numbers, slack: Numbers) -> Iterator[Finding]:
    excess = np.where(np.isfinite(slack), abs(claimed - wanted) / slack, 0)
    if not excess[place := worst(excess)] < 1:
        seen = (
            f"{indexed(name, place)} is {shown(claimed[place])}, but the draws give "
            f"{shown(wanted[place])}"
        )
        yield Finding(name, seen, "The formula does not match _sample.")


def _joint_tails(subject: Subject) -> Iterator[Finding]:
    draws = subject.draws.reshape(len(subject.draws), -1)
    # Corners above several draws, since in many dimensions little lies below a single one.
    corners = np.array([draws[size : 2 * size].max(0) for size in 2 ** np.arange(8)])
    slack = subject.rounding(corners)
    low, high = (
        (draws[256:, None] <= x).all(2).mean(0) for x in (corners - slack, corners + slack)
    )
    corners = corners.reshape(-1, *subject.methods.event_shape)
    for name in subject.methods.names(TAILS):
        claimed = subject.implied_cdf(corners, name)
        shares = np.clip(claimed, low, high)
        excess = share_excess(shares, claimed, claimed, len(draws) - 256)
        excess = np.where(subject.is_censored(corners), 0, excess)
        if not excess[place := worst(excess)] < 1:
            yield Finding(
                "cdf",
                f"at x = {shown(corners[place])}, {name} puts it at {shown(claimed[place])} but "
                f"the draws at {shown(shares[place])}",
                "For vectors the cdf is the probability that no coordinate is above that of x.",
            )
