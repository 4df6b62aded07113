"""One compiled program for each method of a family, which gives its values and its gradients."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import jaxprs_in_params
from jaxtyping import Array

from vernal.core.batched import Shape
from vernal.core.precision import at_least_float32
from vernal.core.skeleton import Skeleton
from vernal.parameters.conversion import is_float
from vernal.testing.conformance.compiling import quick_jit
from vernal.testing.conformance.findings import Finding, Numbers, described
from vernal.testing.conformance.members import GRID, SLOTS, Member

SAMPLERS = ("sample", "sample_and_log_prob")
TAILS = ("log_cdf", "log_sf", "cdf", "sf")
QUANTILES = ("icdf", "isf")
STATISTICS = ("mean", "variance", "stddev", "covariance", "entropy", "mode")
DENSITIES = ("log_prob", "prob")

# The size of the leading axis of an argument, or of the draws.
DEPTH = {
    **dict.fromkeys(("log_prob", *SAMPLERS), 128),
    **dict.fromkeys(("prob", *TAILS, *QUANTILES), 8),
    **dict.fromkeys(STATISTICS, 1),
}

# Without one of these hooks, a method is the base class's arithmetic on another, and is left out.
_HOOKS = {
    **{
        name: [f"_{name}"] for name in ("prob", "sample_and_log_prob", "cdf", "sf", "isf", "stddev")
    },
    "log_sf": ["_log_sf", "_log_tails"],
}


class Result(NamedTuple):
    value: Numbers
    gradients: list[Any]  # For each array and then the argument; None where it is not a float.
    notes: dict[str, Any]


class Methods:
    """The methods that a family has, callable on NumPy arrays of batch shape `GRID`."""

    def __init__(self, d: Any, member: Member, names: Iterable[str] = DEPTH) -> None:
        self.skeleton, self.event_shape = member.skeleton, d.event_shape
        self.dtype = np.dtype(at_least_float32(d._float_type))
        self.is_discrete, self.has_atoms = d.support.is_discrete, d._has_atoms
        self.support = d.support
        self.findings: list[Finding] = []
        self._has_gradient: dict[str, bool] = {}
        for name in names:
            is_derived = name in _HOOKS and not d._defines(*_HOOKS[name])
            if not is_derived and (name != "covariance" or self.event_shape):
                self._try(name, member, _wants_gradient(d, name))

    def _try(self, name: str, member: Member, with_gradient: bool) -> None:
        failure = None
        for attempt in (True, False) if with_gradient else (False,):
            self._has_gradient[name] = attempt
            try:
                self.run(name, member.grid(), self.placeholder(name))
            except Exception as error:
                failure = error
                continue
            # Fitting needs these two gradients. For some others JAX itself raises an error.
            if failure and name in ("log_prob", "sample"):
                seen = f"jax.grad of {name} raises {described(failure)}"
                cause = "Use operations that JAX can differentiate in reverse, or jax.custom_jvp."
                self.findings.append(Finding(f"gradient of {name}", seen, cause))
            return
        self.drop(name)
        if failure and not isinstance(failure, NotImplementedError):
            seen = f"{name} of a batch of shape {GRID} raises {described(failure)}"
            cause = (
                "A hook gets traced parameters with any number of leading batch axes: count axes "
                "from the end, store no shapes, and use jnp.where for a Python `if`."
            )
            self.findings.append(Finding(f"{name} under jit", seen, cause))

    def __contains__(self, name: str) -> bool:
        return name in self._has_gradient

    def names(self, among: Iterable[str] = DEPTH) -> list[str]:
        return [name for name in among if name in self]

    def has_gradient(self, name: str) -> bool:
        return self._has_gradient.get(name, False)

    def drop(self, name: str) -> None:
        """Leave a method out of the later checks, where its fault would be blamed on others."""
        self._has_gradient.pop(name, None)

    def argument_shape(self, name: str) -> Shape:
        """The shape of one argument. Statistics take none, and ignore theirs."""
        return self.event_shape if name in DENSITIES + TAILS else ()

    def result_shape(self, name: str) -> Shape:
        if name == "sample_and_log_prob":
            return (math.prod(self.event_shape) + 1,)
        if name in (*DENSITIES, *TAILS, "entropy"):
            return ()
        return self.event_shape * (2 if name == "covariance" else 1)

    def placeholder(self, name: str) -> Any:
        if name in SAMPLERS:
            return jax.random.key(0)
        return np.full((DEPTH[name], *GRID, *self.argument_shape(name)), 0.375, self.dtype)

    def run(self, name: str, arrays: list[Any], argument: Any, weights: Any = 0.0) -> Result:
        """A method's values, of shape `(depth, *GRID, ...)`, and their weighted sum's gradient."""
        lead = (DEPTH[name], *GRID)
        if name not in SAMPLERS:
            argument = np.broadcast_to(argument, lead + self.argument_shape(name))
            argument = argument.astype(self.dtype)
        weights = np.broadcast_to(weights, lead + self.result_shape(name)).astype(self.dtype)
        found = _program(name, self._has_gradient[name], self.skeleton, arrays, argument, weights)
        return Result(*jax.tree.map(lambda array: np.asarray(array).astype(float), found))

    def operations(self, name: str, member: Member) -> int:
        """The size of a method's program, from the trace that `run` has already made."""
        argument = self.placeholder(name)
        weights = np.zeros((DEPTH[name], *GRID, *self.result_shape(name)), self.dtype)
        inputs = self._has_gradient[name], self.skeleton, member.grid(), argument, weights
        return _operations(cast(Any, _program).trace(name, *inputs).jaxpr.jaxpr)

    def at(self, name: str, member: Member, points: Numbers, note: str | None = None) -> Numbers:
        """A method of one member, or a note on it, at any number of points."""
        shape, size, arrays = self.argument_shape(name), DEPTH[name] * SLOTS, member.grid()
        chunks = []
        for start in range(0, max(len(points), 1), size):
            chunk = np.resize(points[start : start + size], (DEPTH[name], *GRID, *shape))
            result = self.run(name, arrays, chunk)
            values = result.notes[note] if note else result.value
            chunks.append(values.reshape(size, *values.shape[1 + len(GRID) :]))
        return np.concatenate(chunks)[: len(points)]

    def statistic(self, name: str, member: Member) -> Numbers:
        return np.asarray(self.at(name, member, np.zeros(1))[0])


def _wants_gradient(d: Any, name: str) -> bool:
    if name in SAMPLERS:
        return d.reparameterized
    if name in QUANTILES:
        # The search is slow to differentiate, and its gradient follows from that of the CDF.
        return not d.support.is_discrete and d._defines(f"_{name}")
    if name == "log_sf":
        return d._defines("_log_sf")  # From `_log_tails`, it shares its work with `log_cdf`.
    return name != "mode"


def call(d: Any, name: str, argument: Any, depth: int) -> Array:
    """Any method as a function of one argument, with one array of floats as its result."""
    if name in STATISTICS:
        result = getattr(d, name)()[None]
    elif name == "sample":
        result = d.sample(argument, depth)
    elif name == "sample_and_log_prob":
        x, log_prob = d.sample_and_log_prob(argument, depth)
        x = x.reshape(*log_prob.shape, math.prod(d.event_shape)).astype(log_prob.dtype)
        result = jnp.concatenate([x, log_prob[..., None]], -1)
    elif name in QUANTILES:
        result = getattr(d, name)(jnp.expand_dims(argument, range(-len(d.event_shape), 0)))
    else:
        result = getattr(d, name)(argument)
    return result.astype(d._float_type)


def as_function(
    name: str, skeleton: Skeleton, inputs: list[Any]
) -> tuple[Callable[[list[Any]], Array], list[Any]]:
    """A method as a function of the floats among its arrays and its argument, and those floats."""

    def method(floats: list[Any]) -> Array:
        *arrays, argument = (a if f is None else f for a, f in zip(inputs, floats, strict=True))
        return call(skeleton.join(arrays), name, argument, DEPTH[name])

    return method, [array if is_float(array) else None for array in inputs]


@functools.partial(quick_jit, static_argnums=(0, 1))
def _program(
    name: str, with_gradient: bool, skeleton: Skeleton, arrays: Any, argument: Any, weights: Array
) -> tuple[Array, list[Any], dict[str, Any]]:
    method, floats = as_function(name, skeleton, [*arrays, argument])
    notes = _notes(skeleton.join(arrays), argument) if name == "log_prob" else {}
    if not with_gradient:
        return method(floats), [], notes
    value, pull_back = jax.vjp(method, floats)
    return value, pull_back(weights)[0], notes


def _operations(jaxpr: Any) -> int:
    return sum(sum(map(_operations, jaxprs_in_params(e.params))) or 1 for e in jaxpr.eqns)


def _notes(d: Any, x: Array) -> dict[str, Any]:
    """What else the checks ask of a member, which would each cost a compilation of its own."""
    low, high = (jnp.broadcast_to(jnp.asarray(b, x.dtype), x.shape) for b in d.support.bounds)
    shape = x.shape[: 1 + len(GRID)]
    atoms, is_valid = (jnp.broadcast_to(a, shape) for a in (d._atom_count(x), d._is_valid()))
    return {"low": low, "high": high, "atoms": atoms, "is_valid": is_valid}
