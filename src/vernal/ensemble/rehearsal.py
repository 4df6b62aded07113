"""Tracing one step of a rollout ahead of the rest, for its dtypes and for what it computes."""

import contextlib
import warnings
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import subjaxprs

from vernal.core.calling import call
from vernal.core.kernels import standard_promotion
from vernal.core.module import Module, field, is_module
from vernal.core.programs import Program, answer, shapes_of, trace
from vernal.core.skeleton import Skeleton
from vernal.ensemble.members import Ensemble
from vernal.ensemble.paths import Feedback, first_step, is_recurrent, next_draw

STARTS_OF_RECURRENT = (
    "A recurrent model starts from whole sequences: give starts the shape (rows, time, features)."
)


class _Traced(Module):
    """A function that is known by what it computes.

    So a new lambda compiles nothing, and a change in what one closes over is not missed.
    """

    program: Program = field(static=True)
    constants: list[Any]
    result: Skeleton

    @classmethod
    def of(cls, function: Any, *shapes: Any) -> "_Traced":
        """The last of the `shapes` is that of a key."""

        def by_position(*args: Any) -> Any:
            return call(function, *args[:-1], key=args[-1])[0]

        return cls(*trace(by_position, *shapes, hoists_numbers=True))

    def __call__(self, *args: Any, key: Any) -> Any:
        return self.result.join(self.program(self.constants, *args, key))


def settled(model: Any, feedback: Feedback, starts: Any, xs: Any, key: Any) -> tuple[Any, Any]:
    """The starts in dtypes that hold what `advance` returns, and the two functions as traced."""
    x, key, dtypes = _shapes_of_one(_shapes_of_one(xs)), shapes_of(key), []

    def noting_dtypes(*args: Any, key: Any) -> Any:
        after, kept = feedback(*args, key=key)
        dtypes[:] = (array.dtype for array in jax.tree.leaves(after))
        return after, kept

    while True:
        start, is_function = _shapes_of_one(starts), not (is_module(model) or is_recurrent(model))
        own = _Traced.of(model, start, key) if is_function else model
        inputs, draw = _inputs_and_draw(own, start, key)
        if _are_all(jnp.integer, inputs) and _are_all(jnp.floating, draw):
            # A draw that is set into a window of integers would be truncated.
            starts = jax.tree.map(lambda array: array.astype(jnp.result_type(float)), starts)
            continue
        arrays, structure = jax.tree.flatten(starts)
        if (index := _truncating_input(feedback, inputs, draw, x, key)) is not None:
            arrays[index] = arrays[index].astype(jnp.result_type(float))
            starts = structure.unflatten(arrays)
            continue
        traced = _Traced.of(noting_dtypes, inputs, draw, x, key)
        if [array.dtype for array in arrays] == dtypes:
            return starts, (own, traced)
        starts = structure.unflatten(a.astype(t) for a, t in zip(arrays, dtypes, strict=True))


def _truncating_input(feedback: Feedback, inputs: Any, draw: Any, x: Any, key: Any) -> int | None:
    """The index of an integer array among the inputs that `advance` writes floats into, if any.

    Other integers keep their dtype, since one may be an index or have more digits than a float.
    """
    arrays, structure = jax.tree.flatten(inputs)
    integers = [index for index, array in enumerate(arrays) if _are_all(jnp.integer, array)]

    def truncations(arrays: list[Any]) -> int:
        advance = jax.make_jaxpr(lambda key, *args: feedback(*args, key=key)[0])
        with warnings.catch_warnings(action="ignore"), standard_promotion():
            return _truncating_writes(advance(key, structure.unflatten(arrays), draw, x).jaxpr)

    if not integers or not (count := truncations(arrays)):
        return None
    for index in integers:
        as_float = jax.ShapeDtypeStruct(arrays[index].shape, jnp.result_type(float))
        # It raises if `advance` needs this array to hold integers.
        with contextlib.suppress(TypeError, ValueError, IndexError):
            if truncations([*arrays[:index], as_float, *arrays[index + 1 :]]) < count:
                return index
    return None


def _truncating_writes(jaxpr: Any) -> int:
    """`integers.at[i].set(floats)` scatters in floats, and then converts the result to integers."""
    written = [eqn.outvars[0] for eqn in jaxpr.eqns if eqn.primitive.name.startswith("scatter")]
    floats = {id(var) for var in written if _are_all(jnp.floating, var.aval)}
    own = sum(
        id(eqn.invars[0]) in floats and _are_all(jnp.integer, eqn.outvars[0].aval)
        for eqn in jaxpr.eqns
        if eqn.primitive.name == "convert_element_type"
    )
    return own + sum(map(_truncating_writes, subjaxprs(jaxpr)))


def _are_all(kind: Any, tree: Any) -> bool:
    return all(jnp.issubdtype(array.dtype, kind) for array in jax.tree.leaves(tree))


def _shapes_of_one(tree: Any) -> Any:
    return shapes_of(tree, lambda shape: shape[1:])


def _inputs_and_draw(model: Any, start: Any, key: Any) -> Any:
    member = _shapes_of_one(model.members) if isinstance(model, Ensemble) else model
    try:
        return answer(_first_shapes, member, start, key)
    except (TypeError, ValueError) as error:
        if is_recurrent(model):
            error.add_note(STARTS_OF_RECURRENT)
        raise


def _first_shapes(member: Any, start: Any, key: Any) -> Any:
    inputs, hidden, member = first_step(member, start, key)
    return shapes_of((inputs, next_draw(member, inputs, hidden, key).value))
