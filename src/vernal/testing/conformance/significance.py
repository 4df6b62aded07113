"""Statistical tests, each of which rejects a true claim with a probability of about 1e-10.

A whole check makes some tens of thousands of them at most.
"""

import numpy as np

from vernal.testing.conformance.findings import Numbers

SIGMAS = 7.0
_LOG_ODDS = 23.0


def share_excess(shares: Numbers, low: Numbers, high: Numbers, count: int) -> Numbers:
    """Above 1 where a share of `count` draws refutes a probability from `low` to `high`.

    This is Chernoff's bound, which holds for rare events too.
    """
    p = np.clip(np.clip(shares, low - 1e-4, high + 1e-4), 1e-12, 1 - 1e-12)
    share = np.clip(shares, 1e-12, 1 - 1e-12)
    divergence = share * np.log(share / p) + (1 - share) * np.log((1 - share) / (1 - p))
    return count * divergence / _LOG_ODDS


def difference_excess(first: Numbers, second: Numbers) -> Numbers:
    """Above 1 where two samples of values from 0 to 1 differ in mean, by Bernstein's bound."""
    error = np.sqrt(first.var(0) / len(first) + second.var(0) / len(second))
    allowed = SIGMAS * error + _LOG_ODDS / min(len(first), len(second))
    return np.asarray(abs(first.mean(0) - second.mean(0)) / allowed)


def correlation_excess(first: Numbers, second: Numbers) -> float:
    """Above 1 if some pair of columns of two samples of centred ranks is correlated."""
    products = first * second
    # Either estimate of the variance alone is too small, at times, if most values are tied.
    expected = (first**2).mean(0) * (second**2).sum(0)
    variance = np.maximum((products**2).sum(0), expected) + 1e-30
    return float(np.max(abs(products.sum(0)) / np.sqrt(variance))) / SIGMAS


def centred_ranks(values: Numbers) -> Numbers:
    """For each column, ranks from -1/2 to 1/2, equal for ties."""
    ranks = [
        sum(np.searchsorted(ordered, column, side) for side in ("left", "right"))
        for column, ordered in zip(values.T, np.sort(values, 0).T, strict=True)
    ]
    return np.transpose(ranks) / (2 * len(values)) - 0.5


def kurtosis(values: Numbers) -> Numbers:
    """Of each coordinate; NaN for a constant."""
    centred = values - values.mean(0)
    return np.asarray((centred**4).mean(0) / (centred**2).mean(0) ** 2)
