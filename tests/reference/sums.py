"""Sums over the masses of a count."""

from collections.abc import Callable

from mpmath import mp, mpf

from tests.reference.family import Family
from tests.reference.special import xlogy

MOST_TERMS = 20_000  # Of a direct sum. An entropy that needs more is left out.
MOST_TRIALS = 3_000  # Of a count whose every mass is summed.
NEGLIGIBLE = 1e-40  # A term that no finite difference can see.


def walk(dist: Family, mean: mpf, ratio: Callable[[int], mpf]) -> dict[int, mpf] | None:
    """The masses that matter, of a count with one mode and `ratio(k)` = p(k + 1) / p(k)."""
    if mean > 2**24:
        return None
    start, (low, high) = int(mp.nint(mean)), dist.support()
    masses = {start: mp.exp(dist.log_prob(mpf(start)))}
    for step, end in ((1, high), (-1, low)):
        k = start
        while k != end and masses[k] > NEGLIGIBLE and masses[start] < 1:
            masses[k + step] = masses[k] * ratio(k) if step > 0 else masses[k] / ratio(k - 1)
            k += step
            if len(masses) > MOST_TERMS:
                return None
    return masses


def entropy_of(masses: dict[int, mpf] | None) -> mpf | None:
    return masses and -mp.fsum(xlogy(p, p) for p in masses.values())
