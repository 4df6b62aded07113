"""Checks of a scalar family against the integral of its density."""

from collections.abc import Callable, Iterator

import numpy as np

from vernal.testing.conformance.draws import quantiles_against_draws, shares_below
from vernal.testing.conformance.findings import Finding, Numbers, shown, worst
from vernal.testing.conformance.methods import QUANTILES, TAILS
from vernal.testing.conformance.quadrature import Quadrature
from vernal.testing.conformance.significance import share_excess
from vernal.testing.conformance.subject import Subject

# A narrow mode with more mass than this is all but sure to be found.
_MASS_TOLERANCE = 3e-3
_MOMENT_TOLERANCE = 1e-2
_HALF = np.concatenate([2.0 ** np.arange(-20, -5), np.arange(1, 16) / 32 + 1 / 256])
_LEVELS = np.concatenate([_HALF, 1 - _HALF[::-1]])

_WRONG_SAMPLER = "_sample draws from another distribution. Check its parameterisation."


def check_scalar(subject: Subject) -> Iterator[Finding]:
    faults = list(_tails_against_each_other(subject))
    faults += _against_density(subject) if subject.is_resolved else []
    yield from faults
    if "log_cdf" not in subject.methods:
        yield from quantiles_against_draws(subject)
    elif not any(fault.check in ("cdf", "cdf and sf") for fault in faults):
        # The cdf is sharper than the quadrature, and reaches mass that is too near a bound for it.
        points = np.unique(np.sort(subject.typical)[::32])
        points = points[~subject.is_censored(points)]
        yield from _draws_against(subject, points, subject.implied_cdf(points), 0.0, "cdf is")
        yield from _quantiles_against(subject, lambda x, _: subject.implied_cdf(x), 2e-5)


def _against_density(subject: Subject) -> Iterator[Finding]:
    methods = subject.methods
    # Far quantiles lead the way to mass that is too rare to be drawn.
    landmarks = subject.at("icdf", _LEVELS) if "icdf" in methods else np.zeros(0)
    quadrature = Quadrature(subject, landmarks)
    total, error = quadrature.integral(lambda x, _: np.ones_like(x))
    if abs(total - 1) > _MASS_TOLERANCE + error:
        yield Finding(
            "normalisation",
            f"the {'mass sums' if methods.is_discrete else 'density integrates'} to "
            f"{shown(total)}, not 1",
            f"_log_prob is off by {shown(np.log(total))}: a constant or a Jacobian is missing, or "
            "the support is wrong.",
        )
    else:
        entropy, doubt = quadrature.integral(lambda _, log_prob: -log_prob)
        yield from _compared(subject, "entropy", entropy, doubt, 1 + abs(entropy) / 10)
    if not error < total / 10:
        return
    # Dividing by the total keeps a missing constant from being blamed on the other methods.
    scale = total if abs(total - 1) > error else 1.0
    edges, mass = quadrature.cumulative()
    mass, slack = mass / scale, _MASS_TOLERANCE + 2 * error / scale
    points, below = _spread_out(edges, mass)
    yield from _tails_against_density(subject, points, below, slack)
    yield from _draws_against(subject, points, below, slack, "the density gives")
    steps = np.concatenate([[0], mass, [1]])
    yield from _quantiles_against(
        subject,
        lambda x, up: steps[np.searchsorted(edges, x, "left" if up else "right") + up],
        slack,
    )
    moments = _circular_moments if methods.support._is_periodic else _moments
    yield from moments(subject, quadrature, scale)


def _spread_out(points: Numbers, mass: Numbers) -> tuple[Numbers, Numbers]:
    chosen = np.unique(np.searchsorted(mass, np.linspace(0.001, 0.999, 256) * mass[-1]))
    return points[chosen], mass[chosen]


def _tails_against_each_other(subject: Subject) -> Iterator[Finding]:
    names, points = subject.methods.names(TAILS), subject.typical[:256]
    for name in names[1:]:
        one, other = subject.implied_cdf(points, names[0]), subject.implied_cdf(points, name)
        if not abs(one - other)[place := worst(abs(one - other))] < 2e-4:
            yield Finding(
                "cdf and sf",
                f"at x = {shown(points[place])}, {names[0]} puts the cdf at {shown(one[place])} "
                f"and {name} at {shown(other[place])}",
                "One of their hooks is wrong.",
            )


def _tails_against_density(
    subject: Subject, points: Numbers, below: Numbers, slack: float
) -> Iterator[Finding]:
    for name in subject.methods.names(TAILS):
        claimed = subject.implied_cdf(points, name)
        if not abs(claimed - below)[place := worst(abs(claimed - below))] < slack:
            hint = " The cdf includes the mass at x." if subject.methods.has_atoms else ""
            yield Finding(
                "cdf",
                f"at x = {shown(points[place])}, {name} puts it at {shown(claimed[place])} but "
                f"the density at {shown(below[place])}",
                f"The cdf or survival function does not match _log_prob.{hint}",
            )


def _draws_against(
    subject: Subject, points: Numbers, below: Numbers, slack: float, source: str
) -> Iterator[Finding]:
    if "sample" not in subject.methods or not points.size:
        return
    shares = np.clip(below, *shares_below(subject, points))
    excess = share_excess(shares, below - slack, below + slack, len(subject.draws))
    if excess[place := worst(excess)] > 1:
        seen = (
            f"a fraction {shown(shares[place])} of the draws is at most {shown(points[place])}, "
            f"where {source} {shown(below[place])}"
        )
        yield Finding("sample", seen, _WRONG_SAMPLER)


def _quantiles_against(
    subject: Subject, cdf: Callable[[Numbers, bool], Numbers], slack: float
) -> Iterator[Finding]:
    """`cdf(x, True)` bounds the cdf from above, and `cdf(x, False)` from below."""
    for name in subject.methods.names(QUANTILES):
        x = subject.at(name, _LEVELS)
        wanted = _LEVELS if name == "icdf" else 1 - _LEVELS
        # The cdf must cross the level within rounding error of the quantile, or for counts at it.
        step = 16 * subject.rounding(x)
        before, after = x - step - subject.methods.is_discrete, x + step
        low, high = cdf(before.clip(None, 1e35), False), cdf(after.clip(-1e35), True)
        allowed = 2e-3 * np.minimum(wanted, 1 - wanted) + slack
        excess = np.maximum(low - wanted, wanted - high) / allowed
        if not excess[place := worst(excess)] < 1:
            yield Finding(
                name,
                f"{name}({shown(_LEVELS[place])}) is {shown(x[place])}, where the cdf is "
                f"{shown(high[place])}",
                f"_{name} does not invert the cdf, or inverts a wrong one.",
            )


def _moments(subject: Subject, quadrature: Quadrature, total: float) -> Iterator[Finding]:
    centre = float(np.median(subject.typical))
    offset, error = quadrature.integral(lambda x, _: (x - centre) / total)
    spread = quadrature.integral(lambda x, _: abs(x - centre) / total)[0]
    mean, rounding = centre + offset, 64 * subject.eps * abs(centre)
    yield from _compared(subject, "mean", mean, error + rounding, spread)
    variance, more = quadrature.integral(lambda x, _: (x - mean) ** 2 / total)
    error = more + (error + rounding) ** 2
    yield from _compared(subject, "variance", variance, error, variance)
    stddev = variance**0.5
    yield from _compared(subject, "stddev", stddev, (variance + error) ** 0.5 - stddev, stddev)


def _circular_moments(subject: Subject, quadrature: Quadrature, total: float) -> Iterator[Finding]:
    if "mean" not in subject.methods:
        return
    mean = float(subject.statistic("mean"))
    across, error = quadrature.integral(lambda x, _: np.sin(x - mean) / total)
    fall = quadrature.integral(lambda x, _: 2 * np.sin((x - mean) / 2) ** 2 / total)[0]
    if fall < 0.9 or fall > 1.1:  # A nearly uniform angle has no direction to check.
        yield from _compared(subject, "mean", mean + np.arctan2(across, 1 - fall), error, fall**0.5)
    yield from _compared(subject, "variance", fall, error, fall)


def _compared(
    subject: Subject, name: str, wanted: float, error: float, unit: float
) -> Iterator[Finding]:
    if name not in subject.methods or not np.isfinite(error):
        return
    claimed, tolerance = subject.statistic(name), _MOMENT_TOLERANCE * unit
    # An integral that has not settled may well be infinite or undefined.
    if abs(claimed - wanted) > tolerance + error if np.isfinite(claimed) else error <= tolerance:
        seen = f"{name}() is {shown(claimed)}, but the density gives {shown(wanted)}"
        yield Finding(name, seen, "The formula does not match _log_prob.")
