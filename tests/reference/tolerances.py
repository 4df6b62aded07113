"""A case's value, and how near to it a result must be.

Each input is zero, infinite or a normal float32 number; values are computed from the
rounded inputs with 80 digits. A result passes if it equals `value` or is within `tol`:

    tol = 64 eps (|value| + sum |input * d value / d input|) + floor

The sum leaves out integer inputs (counts, and a total_count of trials). A point on a
point mass moves with it, as one input. The floor is 64 eps for log_prob and entropy and
the smallest normal number otherwise. Exact edge values, and quantiles that are counts or
point masses, have tol = 0.

Conventions: supports are closed, with the density's limit on the boundary; log_prob is
-inf off the support, non-integer counts included; sf(x) = P(X > x); icdf(0) and icdf(1)
are the ends of the support. Simplex vectors sum to 1 (within 1e-25) and are
differentiated along the simplex.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from mpmath import mp, mpf

from tests.reference.family import Family, Params
from tests.reference.special import ONE, ZERO, Pair, log_first

Case = dict[str, Any]

STEP = mpf("1e-20")  # Relative step of the finite differences.
FORMATS = {"tol32": (2.0**-23, 2.0**-126), "tol64": (2.0**-52, 2.0**-1022)}
TAIL_METHODS = ("cdf", "log_cdf", "sf", "log_sf")


@cache
def tails(dist: Family, x: mpf) -> Pair:
    low, high = dist.support()
    if x >= high:
        return ONE, ZERO
    if x < low or (x == low and not dist.discrete and not dist.is_atom(x)):
        return ZERO, ONE
    return dist.tails(mp.floor(x) if dist.discrete else x)


@cache
def quantile(dist: Family, level: Pair) -> mpf:
    return mpf(dist.support()[level[1] == 0]) if 0 in level else dist.quantile(level)


def evaluate(dist: Family, method: str, x: Any) -> Any:
    if method == "entropy":
        return dist.entropy()
    if method == "icdf":
        return quantile(dist, (x, 1 - x))
    if method == "log_prob":
        if not dist.multivariate:
            low, high = dist.support()
            if mp.isinf(x) or not low <= x <= high or (dist.discrete and not mp.isint(x)):
                return -mp.inf
        return dist.log_prob(x)
    pair = tails(dist, x) if method.endswith("cdf") else tails(dist, x)[::-1]
    return log_first(pair) if method.startswith("log") else pair[0]


def sensitivity(f: Callable[[Any], mpf], at: Any) -> mpf:
    """Sum |t * df/dt| over the entries t of `at`, from a side on which f is finite."""
    if isinstance(at, tuple):
        return mp.fsum(
            sensitivity(lambda t, i=i: f((*at[:i], t, *at[i + 1 :])), entry)
            for i, entry in enumerate(at)
        )
    if at is not None and at != 0 and mp.isfinite(at):
        for factor in (1 - STEP, 1 + STEP):
            if mp.isfinite(moved := f(at * factor)):
                return abs(moved - f(at)) / STEP
    return ZERO


def parameter_sensitivity(dist: Any, method: str, x: Any) -> mpf:
    def moved(name: str, t: Any) -> mpf:
        is_carried = name in dist.atoms and x == getattr(dist, name)
        return evaluate(replace(dist, **{name: t}), method, t if is_carried else x)

    return mp.fsum(
        sensitivity(lambda t, name=name: moved(name, t), at)
        for name, at in vars(dist).items()
        if name not in dist.integer_params
    )


def tolerances(dist: Family, method: str, x: Any, value: mpf, edge: bool) -> Case | None:
    """Return the tolerances, or None if the case would be unfair in float32."""
    exact = dict.fromkeys(FORMATS, 0.0)
    if mp.isinf(value) or (method == "icdf" and x in (0, 1)):
        return exact
    if edge and (value == 0 or (value == 1 and method in ("cdf", "sf"))):
        return exact
    if abs(value) > 1e37:
        return None
    if method != "icdf":
        slope = parameter_sensitivity(dist, method, x)
        if not dist.discrete and not dist.is_atom(x):
            slope += sensitivity(lambda t: evaluate(dist, method, t), x)
    elif dist.discrete:
        for k, sign in ((value - 1, 1), (value, -1)):
            step = evaluate(dist, "cdf", k)
            blur = 128 * 2.0**-23 * (step + parameter_sensitivity(dist, "cdf", k))
            if sign * (x - step) <= blur:
                return None
        return exact
    elif dist.is_atom(value):
        return exact
    elif min(abs(value - end) for end in dist.support()) < 1e-12 * abs(value):
        slope = abs(value) if dist.has_parameter_as_bound else ZERO
    else:  # Differentiate cdf(value) = x implicitly.
        slope = (x + parameter_sensitivity(dist, "cdf", value)) / mp.exp(dist.log_prob(value))
    is_log = method in ("log_prob", "entropy")
    return {
        name: float(f"{float(64 * eps * (abs(value) + slope + is_log)) + tiny * (not is_log):.9g}")
        for name, (eps, tiny) in FORMATS.items()
    }


def f32(x: Any) -> Any:
    """Round a number, or each number in a sequence, to float32."""
    if isinstance(x, (list, tuple)):
        return tuple(map(f32, x))
    return x if x is None else mpf(struct.unpack("f", struct.pack("f", float(x)))[0])


def encode(x: Any) -> Any:
    if isinstance(x, tuple):
        return list(map(encode, x))
    return x if x is None else str(float(x)) if mp.isinf(x) else float(x)


def build(family: type[Family], params: Params) -> Family:
    return family(**{name: f32(value) for name, value in params.items()})


def cases(dist: Family, methods: Iterable[str], x: Any, regime: str) -> Iterator[Case]:
    x = f32(x)
    for method in methods:
        value = evaluate(dist, method, x)
        if value is not None and (tol := tolerances(dist, method, x, value, regime == "edge")):
            yield {
                "family": type(dist).__name__,
                "params": {name: encode(v) for name, v in vars(dist).items() if v is not None},
                "method": method,
                "x": encode(x),
                "value": encode(value),
                **tol,
                "regime": regime,
            }
