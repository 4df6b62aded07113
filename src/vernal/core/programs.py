"""Compiling a user's function once for what it computes, whichever object it is.

`jit` knows a function by its identity. So it compiles an equal lambda again, and misses a change in
a value that the function reads from outside. Here the function is traced, which is cheap beside
compiling, its constants become inputs, and what is left is the key to the compiled code.
"""

import dataclasses
import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import jax
from jax import jit, make_jaxpr
from jax.extend.core import ClosedJaxpr, Literal, Var, jaxpr_as_fun, subjaxprs

from vernal.core.fingerprints import Fingerprint, contents, fingerprint
from vernal.core.placement import is_in_trace
from vernal.core.skeleton import Packed, Skeleton, split
from vernal.core.trees import has_shape, is_traced

# A run of `fit` takes about six of each.
_MOST_COMPILED = _MOST_REMEMBERED = 64


@dataclasses.dataclass(frozen=True)
class Program:
    """A traced function without its constants. Equal programs may differ in their derivatives."""

    fingerprint: Fingerprint
    _jaxpr: Any = dataclasses.field(compare=False)

    def __call__(self, constants: list[Any], *inputs: Any) -> list[Any]:
        """The arrays of the result, from those of the inputs."""
        return jaxpr_as_fun(ClosedJaxpr(self._jaxpr, []))(*constants, *jax.tree.leaves(inputs))

    @property
    def is_observable(self) -> bool:
        return is_observable(self._jaxpr)


class Traced(NamedTuple):
    program: Program
    constants: list[Any]
    result: Skeleton

    def identity(self) -> Hashable:
        """Equal for traces that compute the same, down to the values of their constants."""
        return self.program.fingerprint, *map(contents, self.constants)


def trace(
    function: Callable[..., Any],
    *args: Any,
    remembers: Hashable = False,
    hoists_numbers: bool = False,
    axes: tuple[tuple[str, int], ...] = (),
) -> Traced:
    """Trace a call. Each `ShapeDtypeStruct` in `args` is an input, and each array a constant.

    Args:
        remembers: Reuse the trace of an earlier call with equal arguments, as `jit` would. A value
            other than True must be equal too.
        hoists_numbers: Make constants of single numbers too. The compiler cannot fold them then.
        axes: The names and sizes of mapped axes that the function may use.
    """
    leaves, skeleton = split(args, has_shape)
    is_input = tuple(isinstance(leaf, jax.ShapeDtypeStruct) for leaf in leaves)
    given = [leaf for leaf, flag in zip(leaves, is_input, strict=True) if not flag]
    inputs = [leaf for leaf, flag in zip(leaves, is_input, strict=True) if flag]
    on_arrays = (_remembered if remembers else _on_arrays)(function, skeleton, is_input, remembers)
    closed, result = make_jaxpr(on_arrays, axis_env=axes or None, return_shape=True)(given, inputs)
    jaxpr, constants = closed.jaxpr, [*closed.consts, *given]
    opened = jaxpr.replace(constvars=[], invars=[*jaxpr.constvars, *jaxpr.invars])
    if hoists_numbers:
        opened, numbers = _without_numbers(opened)
        jaxpr, constants = opened, numbers + constants
    return Traced(Program(fingerprint(jaxpr), opened), constants, result.skeleton)


def _on_arrays(function: Any, skeleton: Skeleton, is_input: tuple[bool, ...], _: Hashable) -> Any:
    """A new function, of which JAX has no trace."""

    def on_arrays(given: list[Any], inputs: list[Any]) -> Packed:
        supplies = iter(given), iter(inputs)
        return Packed(function(*skeleton.join(next(supplies[flag]) for flag in is_input)))

    return on_arrays


# JAX keeps a function's traces for as long as it lives, apart for each shape, setting and scope.
_remembered = functools.lru_cache(_MOST_REMEMBERED)(_on_arrays)


def _without_numbers(jaxpr: Any) -> tuple[Any, list[Any]]:
    """The program with a leading input in place of each literal, and their values."""
    numbers: dict[Var, Any] = {}

    def hoisted(atom: Any) -> Any:
        if not isinstance(atom, Literal):
            return atom
        numbers[variable := Var(atom.aval)] = atom.val
        return variable

    eqns = [eqn.replace(invars=[*map(hoisted, eqn.invars)]) for eqn in jaxpr.eqns]
    outvars = [*map(hoisted, jaxpr.outvars)]
    invars = [*numbers, *jaxpr.invars]
    return jaxpr.replace(invars=invars, eqns=eqns, outvars=outvars), [*numbers.values()]


def is_observable(jaxpr: Any) -> bool:
    """Whether running it does more than give a result, as a print or a callback does."""
    return bool(jaxpr.effects) or _calls_python(jaxpr)


def _calls_python(jaxpr: Any) -> bool:
    is_direct = any("callback" in eqn.primitive.name for eqn in jaxpr.eqns)
    return is_direct or any(map(_calls_python, subjaxprs(jaxpr)))


@functools.lru_cache(_MOST_COMPILED)
def compiled(function: Callable[..., Any], *static: Hashable, **options: Hashable) -> Any:
    """`function`, jitted with these first arguments and options of the compiler.

    Only the latest are kept, where `jit` would keep thousands.
    """

    def on_arrays(*args: Any) -> Any:
        return function(*static, *args)

    on_arrays.__name__ = function.__name__
    return jit(on_arrays, compiler_options=options or None)


def run(function: Callable[..., Any], *args: Any, remembers: bool = False) -> Any:
    """`function(*args)`, compiled unless an equal program has been."""
    if is_in_trace():
        return function(*args)
    program, constants, result = trace(function, *args, remembers=remembers)
    if any(map(is_traced, constants)):
        return function(*args)
    return result.join(compiled(Program.__call__, program)(constants))


def answer(function: Callable[..., Any], *args: Any) -> Any:
    """What `function` makes of the shapes of its arguments. Its result must hold no array."""
    return trace(function, *shapes_of(args), remembers=True).result.join(())


def shapes_of(tree: Any, reshape: Callable[[tuple[int, ...]], Any] = tuple) -> Any:
    """The tree with a `ShapeDtypeStruct` in place of each array."""
    arrays, skeleton = split(tree, has_shape)
    return skeleton.join(jax.ShapeDtypeStruct(reshape(a.shape), a.dtype) for a in arrays)
