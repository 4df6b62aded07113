"""Checks of reverse-mode gradients against finite differences."""

from collections.abc import Iterator

import numpy as np

from vernal.testing.conformance.differences import NOT_FINITE, SIZES, STEPS, Ladder, disagreement
from vernal.testing.conformance.findings import Finding, Numbers, shown
from vernal.testing.conformance.hessians import Hessian, check_hessian
from vernal.testing.conformance.members import GRID, SLOTS, Parameter
from vernal.testing.conformance.methods import DEPTH, QUANTILES, SAMPLERS
from vernal.testing.conformance.structure import arguments_for
from vernal.testing.conformance.subject import Subject, centre_and_spread

# Student's t with one degree of freedom fewer than the slots passes this once in 1e9 times.
_T_LIMIT = 8.6
# The gradient of a larger value may overflow in its own right.
_OVERFLOW = 1e18

_WRONG = "Look for stop_gradient, rounding or a wrong custom rule."


def check_gradients(
    subject: Subject, hessians: dict[str, Hessian], with_draws: bool
) -> Iterator[Finding]:
    member, methods = subject.member, subject.methods
    directions = [(p, member.direction(p, subject.rng)) for p in member.real_parameters()]
    ladders = [(p, member.moved(p, direction, STEPS)) for p, direction in directions]
    for name in filter(methods.has_gradient, methods.names()):
        if name not in SAMPLERS:
            faults = list(_pointwise(subject, name, ladders))
            yield from faults
            if not faults and name in hessians:
                yield from check_hessian(subject, hessians[name], ladders)
        elif with_draws:
            yield from _through_draws(subject, name, ladders)


def _by_slot(values: Numbers) -> Numbers:
    """A program's values as `(slot, depth, ...)`."""
    return values.reshape(len(values), SLOTS, *values.shape[1 + len(GRID) :]).swapaxes(0, 1)


def _products(gradients: Numbers, changes: Numbers) -> Numbers:
    """The predicted effect of each change on each value. Entries that stay put have none."""
    gradients, changes = gradients.reshape(len(gradients), -1), changes.reshape(len(changes), 1, -1)
    return np.where(np.isfinite(changes) & (changes != 0), changes * gradients, 0).sum(-1)


def _pointwise(subject: Subject, name: str, ladders: list[Ladder]) -> Iterator[Finding]:
    member, methods = subject.member, subject.methods
    points = subject.rounded(arguments_for(name, subject))
    count, shape, grid = len(points), methods.result_shape(name), member.grid()
    stacked = points[np.arange(DEPTH[name]) % count][:, None, None]
    results = _by_slot(methods.run(name, grid, stacked).value)[0, :count]
    # An infinite moment has no gradient, and may spoil those of the other coordinates.
    is_finite = (abs(results) < _OVERFLOW).reshape(count, -1).all(1)
    weights = subject.rng.uniform(0.5, 1.5, shape)

    def totals(arrays: list[np.ndarray], argument: Numbers) -> Numbers:
        values = _by_slot(methods.run(name, arrays, argument).value)[:, :count]
        return (values * weights).reshape(SLOTS, count, -1).sum(-1)

    # With one point in each slot, one backward pass gives the gradients at all of them.
    in_slots = points[np.arange(SLOTS) % count].reshape(*GRID, *points.shape[1:])
    cotangent = np.zeros((DEPTH[name], *GRID, *shape))
    cotangent[0] = weights
    *gradients, at_argument = methods.run(name, grid, in_slots, cotangent).gradients

    start, trials = totals(grid, stacked), {}
    own = abs(results * weights).reshape(count, -1).sum(1) + ("log" in name or name == "entropy")
    sensitivity = own.copy()  # To the rounding of the inputs.
    for parameter, values in ladders:
        value = member.arrays[parameter.leaf].astype(float)
        gradient = gradients[parameter.leaf].reshape(SLOTS, -1)[:count]
        sensitivity += np.nan_to_num(_products(abs(gradient), abs(value[None]))[0], posinf=0)
        moved = totals(member.grid_with(parameter, values), stacked)
        trials[parameter.name] = moved - start, _products(gradient, values - value)
    if count > 1 and not methods.is_discrete:
        # Towards the next point, which keeps a vector on its simplex.
        towards = points[np.arange(count) ^ 1] - points
        moved = subject.rounded(points + np.multiply.outer(STEPS, towards))
        gradient = _by_slot(at_argument)[:count, 0]
        sensitivity += np.nan_to_num(abs(gradient * points).reshape(count, -1).sum(1), posinf=0)
        predicted = np.where(moved != points, (moved - points) * gradient, 0)
        argument = moved.swapaxes(0, 1)[np.arange(DEPTH[name]) % count]
        trials["q" if name in QUANTILES else "x"] = (
            totals(grid, argument.reshape(DEPTH[name], *GRID, *points.shape[1:])) - start,
            predicted.reshape(SLOTS, count, -1).sum(-1),
        )
    for label, (changes, predicted) in trials.items():
        for i in np.flatnonzero(is_finite):
            if derivatives := disagreement(changes[:, i], predicted[:, i], own[i], sensitivity[i]):
                where = f"at {shown(points[i])}, " if count > 1 else ""
                yield _finding(name, where, label, *derivatives)
                return


def _through_draws(subject: Subject, name: str, ladders: list[Ladder]) -> Iterator[Finding]:
    """Compare the gradient of the mean of a bounded function of the draws with its difference.

    Single draws cannot be compared: a rejection sampler's gradient is right only on average.
    """
    member, methods, key = subject.member, subject.methods, subject.keys[0]
    draws = subject.batches[0] if name == "sample" else methods.run(name, member.grid(), key).value
    rows = draws.reshape(DEPTH[name] * SLOTS, -1)
    if not abs(rows).max() < _OVERFLOW:
        return
    centre, spread = centre_and_spread(rows)
    spread = np.where(spread > 1e-3 * abs(centre), spread, 1 + abs(centre))
    weights = subject.rng.uniform(0.5, 1.5, rows.shape[1]) / rows.shape[1] ** 0.5

    def offsets(draws: Numbers) -> Numbers:
        # Off centre, so that the function responds to scales as well as to locations.
        return (draws.reshape(DEPTH[name], SLOTS, -1) - centre) / spread - 0.5

    def means(parameter: Parameter, value: Numbers) -> Numbers:
        arrays = member.grid_with(parameter, np.stack([value] * SLOTS))
        return (np.arctan(offsets(methods.run(name, arrays, key).value)) @ weights).mean(0)

    cotangent = weights / spread / (1 + offsets(draws) ** 2) / DEPTH[name]
    gradients = methods.run(name, member.grid(), key, cotangent.reshape(draws.shape)).gradients
    for parameter, values in ladders:
        k = 2 * _gentle_step(subject, parameter, values)
        ahead, behind = np.asarray(values[k]), np.asarray(values[k + 1])
        found = means(parameter, ahead) - means(parameter, behind)
        gradient = gradients[parameter.leaf].reshape(SLOTS, -1)
        claimed = _products(gradient, (ahead.astype(float) - behind)[None])[0]
        error = (found - claimed).std(ddof=1) / SLOTS**0.5
        allowed = _T_LIMIT * error + abs(found.mean()) / 10 + 2e-3
        if np.isfinite(found).all() and not abs(found.mean() - claimed.mean()) < allowed:
            derivatives = (float(v.mean() / (2 * STEPS[k])) for v in (claimed, found))
            finding = _finding(name, "averaged over draws, ", parameter.name, *derivatives)
            advice = " If the draws have no gradient, make the property `reparameterized` False."
            yield finding._replace(cause=finding.cause + advice)
            return


def _gentle_step(subject: Subject, parameter: Parameter, values: Numbers) -> int:
    """The first rung of the ladder at which the distribution changes only a little."""
    points = subject.draws[: DEPTH["log_prob"]]
    arrays = subject.member.grid_with(parameter, values)
    moved = _by_slot(subject.methods.run("log_prob", arrays, points[:, None, None]).value)
    changes = np.fmin(abs(moved - subject.log_probs[: len(points)]), 1)
    changes = np.where(subject.is_atom(points) | subject.is_censored(points), 0, changes)
    is_gentle = changes.mean(1).reshape(-1, 2).max(1) < 0.2
    return int(np.argmax(is_gentle)) if is_gentle.any() else len(SIZES) - 1


def _finding(name: str, where: str, label: str, claimed: float, found: float) -> Finding:
    seen = (
        f"{where}a change in {label} has a derivative of {shown(claimed)} by jax.grad but "
        f"{shown(found)} by finite differences"
    )
    return Finding(f"gradient of {name}", seen, _WRONG if np.isfinite(claimed) else NOT_FINITE)
