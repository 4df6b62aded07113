"""Checks of second derivatives against finite differences of the gradient."""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from vernal.core.skeleton import Skeleton
from vernal.parameters.conversion import is_float
from vernal.testing.conformance.compiling import quick_jit
from vernal.testing.conformance.differences import NOT_FINITE, STEPS, Ladder, disagreement
from vernal.testing.conformance.findings import Finding, Numbers, shown
from vernal.testing.conformance.members import GRID, SLOTS, Member
from vernal.testing.conformance.methods import DEPTH, Methods, as_function
from vernal.testing.conformance.subject import Subject

# A second derivative takes about four times as long to compile as the gradient. That of `log_cdf`
# is checked up to this size of its gradient, which admits closed forms but no series.
_MOST_OPERATIONS = 400
# The second derivative of a quotient holds a cube, which leaves float32 past about 1e12.
_EXTREME = 1e10
# Of the subject's probes: one in each tail, and one on each side of the centre.
_PROBES = (0, 3, 4, 7)

_MODES = {"forward": "jax.hessian", "reverse": "jax.grad of jax.grad"}
_WRONG = (
    "The gradient is right, but its own derivative is not. Look for stop_gradient, or a value "
    "held constant, in a custom rule or in a term that cancels."
)


class Hessian(NamedTuple):
    """That of a method, in the modes in which JAX agrees to compute it."""

    name: str
    skeleton: Skeleton
    modes: tuple[str, ...]

    def times(self, inputs: list[np.ndarray], tangents: list[Any]) -> dict[str, list[Any]]:
        found = _program(self.name, self.modes, self.skeleton, inputs, tangents)
        return jax.tree.map(lambda array: np.asarray(array).astype(float), found)


def hessians_of(methods: Methods, member: Member) -> dict[str, Hessian]:
    found = {}
    if methods.is_discrete and not member.real_parameters():
        return found
    for name in filter(methods.has_gradient, ("log_prob", "log_cdf")):
        if name == "log_cdf" and methods.operations(name, member) > _MOST_OPERATIONS:
            continue
        inputs = [*member.grid(), methods.placeholder(name)[0]]
        for modes in (tuple(_MODES), *((mode,) for mode in _MODES)):
            hessian = Hessian(name, methods.skeleton, modes)
            # An error, as from a custom_vjp or a while_loop, is loud and so misleads nobody.
            with contextlib.suppress(Exception):
                hessian.times(inputs, _zeros(inputs))
                found[name] = hessian
                break
    return found


def _zeros(inputs: list[np.ndarray]) -> list[Any]:
    return [np.zeros_like(array) if is_float(array) else None for array in inputs]


def check_hessian(subject: Subject, hessian: Hessian, ladders: list[Ladder]) -> Iterator[Finding]:
    """Move one input along its ladder, and watch the derivative along each input's direction."""
    member, probes = subject.member, subject.rounded(subject.probes)
    if any(_is_extreme(member.arrays[parameter.leaf]) for parameter, _ in ladders):
        return
    for index in _PROBES:
        point = np.asarray(probes[index])
        moves = {p.name: (p.leaf, values) for p, values in ladders}
        if not subject.methods.is_discrete:
            # Towards another point, which keeps a vector on its simplex.
            steps = np.multiply.outer(STEPS, probes[index ^ 1] - point)
            moves["x"] = len(member.arrays), subject.rounded(point + steps)
        if not _is_extreme(point) and (finding := _at_point(subject, hessian, point, moves)):
            yield finding
            return


def _is_extreme(values: np.ndarray) -> bool:
    sizes = abs(values[np.isfinite(values) & (values != 0)])
    return bool(np.any((sizes > _EXTREME) | (sizes < 1 / _EXTREME)))


def _at_point(
    subject: Subject, hessian: Hessian, point: Numbers, moves: dict[str, tuple[int, Numbers]]
) -> Finding | None:
    methods, name = subject.methods, hessian.name
    x = np.broadcast_to(point, GRID + point.shape).astype(methods.dtype)
    inputs = [*subject.member.grid(), x]
    weights = np.zeros((DEPTH[name], *GRID))
    weights[0] = 1

    def gradients(inputs: list[np.ndarray]) -> list[Any]:
        *of_arrays, of_x = methods.run(name, inputs[:-1], inputs[-1], weights).gradients
        return [*of_arrays, of_x[0]]

    start = gradients(inputs)
    if not all(abs(start[leaf]).max() < _EXTREME for leaf, _ in moves.values()):
        return None
    shifts = {}
    for label, (leaf, values) in moves.items():
        shift = values.reshape(inputs[leaf].shape).astype(float) - inputs[leaf]
        shifts[label] = np.where(np.isfinite(shift), shift, 0)
    # The longest step shows a direction best.
    directions = {label: shift[0, 0].ravel() / STEPS[0] for label, shift in shifts.items()}

    def derivatives(gradients: list[Any], size: Any = np.asarray) -> Numbers:
        """By the input whose derivative it is, and by slot. Entries that stay put have none."""
        rows = [(gradients[moves[k][0]].reshape(SLOTS, -1), d) for k, d in directions.items()]
        return np.stack([size(g[:, d != 0] * d[d != 0]).sum(1) for g, d in rows])

    changes, predictions = {}, {}
    for label, (leaf, values) in moves.items():
        moved, tangents = list(inputs), _zeros(inputs)
        moved[leaf] = values.reshape(inputs[leaf].shape).astype(inputs[leaf].dtype)
        tangents[leaf] = shifts[label].astype(inputs[leaf].dtype)
        changes[label] = derivatives(gradients(moved)) - derivatives(start)
        for mode, product in hessian.times(inputs, tangents).items():
            predictions[label, mode] = derivatives(product)

    # A derivative of 0 may be a difference of terms as large as the value, or as the others.
    value = abs(subject.at(name, point[None])[0])
    sizes = derivatives(start, abs)[:, 0] + 1 + value
    sensitivities = sizes.copy()  # To the rounding of the inputs.
    for (label, _), predicted in predictions.items():
        length = abs(directions[label]).sum()
        reach = np.nan_to_num(abs(inputs[moves[label][0]][0, 0]), posinf=0).sum() / (length or 1)
        sensitivities += np.nan_to_num(abs(predicted[:, 0] / STEPS[0]) * reach, posinf=0)
    # Forward mode first: of a matrix that is wrongly asymmetric, reverse mode sees the transpose.
    for mode, label in itertools.product(hessian.modes, moves):
        for row, other in enumerate(moves):
            found, predicted = changes[label][row], predictions[label, mode]
            if pair := disagreement(found, predicted[row], sizes[row], sensitivities[row]):
                seen = (
                    f"at {shown(point)}, a change in {label} changes the derivative with respect "
                    f"to {other} at a rate of {shown(pair[0])} by {_MODES[mode]} but "
                    f"{shown(pair[1])} by finite differences"
                )
                cause = _WRONG if np.isfinite(pair[0]) else NOT_FINITE
                return Finding(f"Hessian of {name}", seen, cause)
    return None


@functools.partial(quick_jit, static_argnums=(0, 1))
def _program(
    name: str, modes: tuple[str, ...], skeleton: Skeleton, inputs: Any, tangents: Any
) -> dict[str, list[Any]]:
    """Reverse mode is the transpose of forward mode, so one linearisation serves both."""
    method, floats = as_function(name, skeleton, inputs)
    forward = jax.linearize(jax.grad(lambda floats: method(floats).sum()), floats)[1]
    return {
        mode: forward(tangents)
        if mode == "forward"
        else jax.linear_transpose(forward, floats)(tangents)[0]
        for mode in modes
    }
