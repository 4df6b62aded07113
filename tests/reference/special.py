"""Special functions, at 80 digits."""

from __future__ import annotations

import math
from collections.abc import Callable
from decimal import Decimal, localcontext
from functools import cache
from typing import Any

from mpmath import mp, mpf

mp.dps = 80

Pair = tuple[mpf, mpf]  # A probability and its complement, each fully accurate.
Vector = tuple[mpf, ...]

INF = math.inf
ZERO, HALF, ONE = mpf(0), mpf(0.5), mpf(1)


def xlogy(x: mpf, y: mpf) -> mpf:
    return ZERO if x == 0 else x * mp.log(y)


@cache
def log_gamma(x: mpf) -> mpf:
    with mp.workdps(80):
        return mp.loggamma(x)


def log_beta(*args: mpf) -> mpf:
    return mp.fsum(map(log_gamma, args)) - log_gamma(mp.fsum(args))


def log_first(pair: Pair) -> mpf:
    return mp.log(pair[0]) if pair[0] < pair[1] else mp.log1p(-pair[1])


def sigmoids(u: mpf) -> Pair:
    return 1 / (1 + mp.exp(-u)), 1 / (1 + mp.exp(u))


def normalised(weights: Vector) -> Vector:
    return tuple(w / mp.fsum(weights) for w in weights)


def continued_fraction(term: Callable[..., tuple[Decimal, Decimal]], *args: mpf) -> mpf:
    """Evaluate b0 + a1 / (b1 + a2 / (b2 + ...)), where (an, bn) = term(n, *args).

    The loop runs in `decimal` at mpmath's precision, which is many times faster.
    """
    with localcontext(prec=mp.dps):
        numbers = [Decimal(str(arg)) for arg in args]
        limit, nudge = Decimal(10) ** (7 - mp.dps), Decimal(10) ** (-2 * mp.dps)
        value = c = term(0, *numbers)[1]
        d, n, settled = Decimal(0), 0, 0
        while settled < 2:
            n += 1
            a, b = term(n, *numbers)
            c, d = (b + a / c) or nudge, 1 / ((b + a * d) or nudge)
            ratio = c * d
            value *= ratio
            settled = settled + 1 if abs(ratio - 1) < limit else 0
        return mpf(str(value))


def lower_gamma_term(n: int, a: Decimal, x: Decimal) -> tuple[Decimal, Decimal]:
    return (-(a + n // 2) if n % 2 else n // 2) * x, a + n


def upper_gamma_term(n: int, a: Decimal, x: Decimal) -> tuple[Decimal, Decimal]:
    return n * (a - n), x - a + (2 * n + 1)


def beta_term(n: int, a: Decimal, b: Decimal, x: Decimal) -> tuple[Decimal, Decimal]:
    m = n // 2
    return (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) * x, a + n


def normal_tails(z: mpf) -> Pair:
    return mp.erfc(-z / mp.sqrt(2)) / 2, mp.erfc(z / mp.sqrt(2)) / 2


def normal_mass(a: mpf, b: mpf) -> mpf:
    if a > 0:
        a, b = -b, -a
    return normal_tails(b)[0] - normal_tails(a)[0]


def normal_log_pdf(z: mpf) -> mpf:
    return -(z * z + mp.log(2 * mp.pi)) / 2


def gamma_tails(a: mpf, x: mpf) -> Pair:
    """The regularised incomplete gamma functions P(a, x) and Q(a, x)."""
    front = mp.exp(a * mp.log(x) - x - log_gamma(a))
    if x < a + 8:
        lower = front / continued_fraction(lower_gamma_term, a, x)
        return lower, 1 - lower
    upper = front / continued_fraction(upper_gamma_term, a, x)
    return 1 - upper, upper


def beta_tails(a: mpf, b: mpf, x: mpf, y: mpf) -> Pair:
    """The regularised incomplete beta function and its complement, with y = 1 - x."""
    front = mp.exp(a * mp.log(x) + b * mp.log(y) - log_beta(a, b))
    if x * (b + 1) < y * (a + 1):
        lower = front / continued_fraction(beta_term, a, b, x)
        return lower, 1 - lower
    upper = front / continued_fraction(beta_term, b, a, y)
    return 1 - upper, upper


def invert(
    tails: Callable[[mpf], Pair],
    log_pdf: Callable[[mpf], mpf],
    level: Pair,
    u: mpf,
    ceiling: float = INF,
    tolerance: float = 1e-35,
) -> mpf:
    """Newton's method on the log of the smaller tail of a log-concave density."""
    side = int(level[0] > level[1])
    for _ in range(200):
        tail = tails(u)[side]
        step = mp.log(tail / level[side]) * tail * mp.exp(-log_pdf(u))
        u = min(u + step if side else u - step, ceiling)
        if abs(step) < tolerance:
            return u
    raise ArithmeticError("quantile did not converge")


def normal_quantile(level: Pair) -> mpf:
    return invert(normal_tails, normal_log_pdf, level, ZERO)


def beta_logit_quantile(a: mpf, b: mpf, level: Pair) -> mpf:
    def log_pdf(u: mpf) -> mpf:
        x, y = sigmoids(u)
        return a * mp.log(x) + b * mp.log(y) - log_beta(a, b)

    return invert(lambda u: beta_tails(a, b, *sigmoids(u)), log_pdf, level, mp.log(a / b))


def search(tails: Callable, log_pdf: Callable, level: Pair, u: mpf, low: mpf, high: mpf) -> mpf:
    """Newton's method on the log odds of any density. It bisects if a step leaves the bracket."""
    for _ in range(400):
        below, above = tails(u)
        error = mp.log(below / above * level[1] / level[0])
        low, high = (u, high) if error < 0 else (low, u)
        step = -error * below * above * mp.exp(-log_pdf(u))
        if abs(step) < 1e-22:
            return u + step
        u += max(-2 - abs(u), min(step, 2))
        u = u if low < u < high else (low + high) / 2
    raise ArithmeticError("quantile did not converge")


def search_positive(d: Any, level: Pair, start: mpf) -> mpf:
    """The quantile of a family of positive numbers, by a search over their log."""

    def log_pdf(u: mpf) -> mpf:
        return d.log_prob(start * mp.exp(u)) + u + mp.log(start)

    return start * mp.exp(
        search(lambda u: d.tails(start * mp.exp(u)), log_pdf, level, ZERO, -mp.inf, mp.inf)
    )
