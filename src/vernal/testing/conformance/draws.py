"""Checks on the draws of any family, scalar or not."""

from collections.abc import Iterator

import numpy as np

from vernal.testing.conformance.findings import Finding, Numbers, first, shown, worst
from vernal.testing.conformance.methods import QUANTILES
from vernal.testing.conformance.significance import centred_ranks, correlation_excess, share_excess
from vernal.testing.conformance.subject import Subject

_AXES = ("from two keys", "along the sample axis", "along a batch axis", "along a batch axis")
_LEVELS = np.array([0.01, 0.05, 0.15, 0.3, 0.45, 0.55, 0.7, 0.85, 0.95, 0.99])
_MOST_COORDINATES = 16


def sound_draws(subject: Subject) -> Iterator[Finding]:
    """Whether the draws are possible and independent, as every later use of them assumes."""
    draws, log_probs = subject.draws, subject.log_probs
    is_nan = np.isnan(draws).reshape(len(draws), -1).any(1)
    is_impossible = ~(log_probs > -np.inf) & ~subject.is_censored(draws)
    # Rounding can take the odd draw past an end that the support does not declare.
    if is_nan.any() or is_impossible.mean() > 0.005:
        place = first(is_nan if is_nan.any() else is_impossible)
        yield Finding(
            "support",
            f"log_prob is {shown(log_probs[place])} at the draw {shown(draws[place])}",
            "_sample leaves the support or gives NaN, or _log_prob fails inside it.",
        )
        return
    ranks = centred_ranks(draws.reshape(len(draws), -1)[:, :_MOST_COORDINATES])
    features = np.hstack([ranks, abs(ranks) - abs(ranks).mean(0)])
    features = features.reshape(*subject.batches.shape[: len(_AXES)], -1)
    halves = [
        [np.moveaxis(features, axis, 0)[i::2].reshape(-1, features.shape[-1]) for i in (0, 1)]
        for axis in range(len(_AXES))
    ]
    excess = [correlation_excess(*pair) for pair in halves]
    if excess[axis := int(np.argmax(excess))] > 1:
        even, odd = halves[axis]
        correlation = np.nanmax(abs((even * odd).mean(0) / (even * even).mean(0)))
        yield Finding(
            "shared noise",
            f"draws {_AXES[axis]} have a rank correlation of {correlation:.2f}",
            "_sample(key, shape) must draw noise of that whole shape, from that key.",
        )


def fused_draws(subject: Subject) -> Iterator[Finding]:
    """Whether `sample_and_log_prob` agrees with `sample` and with `log_prob`."""
    name = "sample_and_log_prob"
    found = subject.methods.run(name, subject.member.grid(), subject.keys[0]).value
    found = found.reshape(-1, found.shape[-1])
    draws, log_probs = subject.draws[: len(found)], subject.log_probs[: len(found)]
    flat = draws.reshape(len(found), -1)
    is_other = ~np.isclose(found[:, :-1], flat, 1e-3, 1e-3 * np.median(abs(flat), 0)).all(1)
    if is_other.mean() > 0.01:
        place = first(is_other)
        seen = f"it draws {shown(found[place][:-1])} where sample draws {shown(flat[place])}"
        yield Finding(name, seen, "The two hooks must use the key in the same way.")
        return
    # Its log density is that of the draw before rounding, which matters where draws pile up.
    is_clear = ~subject.is_censored(draws) & np.isfinite(log_probs)
    is_off = is_clear & ~np.isclose(found[:, -1], log_probs, 1e-3, 1e-2)
    if subject.is_resolved and is_off.sum() > max(is_clear.sum() / 4, 64):
        place = first(is_off)
        seen = (
            f"it gives {shown(found[place][-1])} for the draw {shown(draws[place])}, where "
            f"log_prob gives {shown(log_probs[place])}"
        )
        yield Finding(name, seen, "The two hooks must give the same density.")


def shares_below(subject: Subject, points: Numbers) -> tuple[Numbers, Numbers]:
    """The least and the most that the share of scalar draws at or below each point can be."""
    draws, slack = np.sort(subject.draws), subject.rounding(points)
    low, high = (np.searchsorted(draws, x, "right") for x in (points - slack, points + slack))
    return low / len(draws), high / len(draws)


def quantiles_against_draws(subject: Subject) -> Iterator[Finding]:
    if "sample" not in subject.methods:
        return
    draws = subject.draws[:, None]
    for name in subject.methods.names(QUANTILES):
        x = subject.at(name, _LEVELS)
        levels = _LEVELS.reshape(-1, *[1] * (x.ndim - 1))
        wanted = np.broadcast_to(levels if name == "icdf" else 1 - levels, x.shape)
        slack = subject.rounding(x)
        low, high = (draws < x.clip(None, 1e35) - slack), (draws <= x.clip(-1e35) + slack)
        shares = np.clip(wanted, low.mean(0), high.mean(0))
        excess = share_excess(shares, wanted, wanted, len(draws))
        if excess[place := worst(excess)] > 1:
            yield Finding(
                name,
                f"{name}({shown(_LEVELS[place[0]])}) is {shown(x[place])}, but a fraction "
                f"{shown(shares[place])} of the draws is at most that",
                "The quantiles and _sample describe different distributions.",
            )


def mode_against_density(subject: Subject) -> Iterator[Finding]:
    methods = subject.methods
    # A mass and a density cannot be compared.
    if "mode" not in methods or (methods.has_atoms and not methods.is_discrete):
        return
    mode, points = subject.statistic("mode"), subject.typical[:2048]
    if np.isnan(mode).any() or subject.is_censored(mode[None])[0] or not subject.is_resolved:
        return
    at_mode = subject.at("log_prob", mode[None])[0]
    others = np.nan_to_num(subject.at("log_prob", points), nan=-np.inf)
    if others[place := worst(others)] > at_mode + 1e-2 + 1e-4 * abs(others[place]):
        yield Finding(
            "mode",
            f"log_prob is {shown(at_mode)} at the mode {shown(mode)}, but {shown(others[place])} "
            f"at {shown(points[place])}",
            "The formula does not match _log_prob.",
        )


def prob_against_log_prob(subject: Subject) -> Iterator[Finding]:
    if "prob" not in subject.methods:
        return
    points = subject.probes
    found, wanted = subject.at("prob", points), np.exp(subject.at("log_prob", points))
    if (differs := ~np.isclose(found, wanted, 1e-2, 1e-35) & (wanted < 1e35)).any():
        place = first(differs)
        seen = f"prob({shown(points[place])}) is {shown(found[place])}, not {shown(wanted[place])}"
        yield Finding("prob", seen, "_prob does not match _log_prob.")
