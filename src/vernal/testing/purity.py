"""`check_pure`."""

import contextlib
import copy
import inspect
import random
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jax import eval_shape

from vernal.core.skeleton import Packed, Skeleton, split
from vernal.core.trees import first_few
from vernal.testing.snapshot import TRACER, Snapshot, changes, snapshot

# Part of every trace cache key: a new value makes jitted code run its Python again.
_attempt = jax.make_user_context(default_value=None)

_NOISE_FIX = "Take a key, and draw with jax.random."
_LEAK_FIX = "Return the value instead, or keep it in a state field."


def check_pure(fn: Callable[..., Any], /, *args: object, **kwargs: object) -> None:
    """Check that `fn(*args, **kwargs)` is pure, as JAX's transforms require.

    It traces `fn`, and calls it two or three times on copies of the arguments. It detects a mutated
    argument, a draw from NumPy's or Python's global random generator, outside state or a result
    that changes from call to call, and a leaked tracer. It raises an `AssertionError` that lists
    everything that it finds. Any changes that `fn` makes to outside state are not undone.

    It cannot detect a dependence on outside state that stays constant during the check, effects on
    files, terminals or networks, or impurity in code that these arguments do not reach.

    Args:
        fn: The function or module to check.
        *args: Typical positional arguments.
        **kwargs: Typical keyword arguments.

    >>> vn.testing.check_pure(lambda items: items.pop(), [1.0, 2.0])
    Traceback (most recent call last):
    AssertionError: <lambda> is not pure.
    - It mutates its argument items. Return a changed copy instead.
    """
    if not callable(fn):
        raise TypeError(f"check_pure takes a function and then its arguments, not {fn!r}.")
    # Tracing comes first: a call would fill the very slots that a tracer could leak into.
    leaks, obstacle = _from_tracing(fn, args, kwargs)
    try:
        findings = [*_from_calls(fn, args, kwargs), *leaks]
    except jax.errors.UnexpectedTracerError as error:
        findings = leaks or [f"It leaks a tracer and then uses it. {_LEAK_FIX} JAX says: {error}"]
    if obstacle and not findings:
        warnings.warn(
            f"check_pure could not look for leaked tracers, as tracing failed: {obstacle}",
            stacklevel=2,
        )
    if findings:
        name = getattr(fn, "__name__", type(fn).__name__)
        raise AssertionError("\n- ".join([f"{name} is not pure.", *dict.fromkeys(findings)]))


class _Call(NamedTuple):
    result: Snapshot
    outside: Snapshot
    mutated: list[str]


def _call(fn: Any, args: Any, kwargs: Any) -> _Call:
    args, kwargs = _copies(args, kwargs)
    arguments = _by_name(fn, args, kwargs)
    before = snapshot(arguments)
    with _attempt(object()):
        result = snapshot({"result": fn(*args, **kwargs)})
    return _Call(result, snapshot({"fn": fn}), changes(before, snapshot(arguments)))


def _from_calls(fn: Any, args: Any, kwargs: Any) -> Iterator[str]:
    numpy_state, python_state = _numpy_state(), random.getstate()
    first, second = _call(fn, args, kwargs), _call(fn, args, kwargs)
    differing = changes(first.result, second.result)
    if first.mutated:
        yield f"It mutates its argument {first_few(first.mutated)}. Return a changed copy instead."
    if _numpy_state() != numpy_state:
        yield f"It uses NumPy's global generator. {_NOISE_FIX}"
    # Libraries draw from Python's generator for ends of their own, so see if a replay repeats.
    if differing and (latest := random.getstate()) != python_state:
        random.setstate(python_state)
        if not changes(first.result, _call(fn, args, kwargs).result):
            yield f"It uses Python's global generator. {_NOISE_FIX}"
        random.setstate(latest)
    # Comparing after each call overlooks what is filled once, such as a cache.
    if changed := changes(first.outside, second.outside):
        places = first_few(changed)
        yield f"It changes outside state: {places}. Pass it in, and return its new value."
    if differing:
        yield (
            f"Two calls with the same arguments differ in {first_few(differing)}: it depends on "
            "changing outside state. Pass that in as an argument."
        )


def _from_tracing(fn: Any, args: Any, kwargs: Any) -> tuple[list[str], str | None]:
    """The leaks found, and what stopped the trace if it was something else."""
    obstacle = None
    # Python floats are traced as `jax.jit` would, or if that fails kept as `filter_jit` would.
    for is_traced in (lambda x: eqx.is_array(x) or isinstance(x, float), eqx.is_array):
        try:
            _trace(fn, *split(_copies(args, kwargs), is_traced))
        except Exception as error:
            if kept := [path for path, value in snapshot({"fn": fn}).items() if value is TRACER]:
                return [f"It leaks a tracer into {first_few(kept)}. {_LEAK_FIX}"], None
            if not str(error).startswith("Leaked"):
                obstacle = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
                continue
            if not all(map(_is_held_by_a_cache, str(error).strip().split("\n\n")[1:] or [""])):
                return [f"It leaks a tracer. {_LEAK_FIX} JAX says: {error}"], None
        return [], None
    return [], obstacle


def _trace(fn: Any, arrays: list[Any], skeleton: Skeleton) -> None:
    def on_arrays(arrays: list[Any]) -> Packed:
        args, kwargs = skeleton.join(arrays)
        return Packed(fn(*args, **kwargs))

    with _attempt(object()), jax.checking_leaks():
        eval_shape(on_arrays, arrays)


def _is_held_by_a_cache(chain_of_references: str) -> bool:
    """JAX's cache keeps a jitted closure over a tracer, but has no way to use it again."""
    return "WeakrefLRUCache" in chain_of_references


def _copies(args: Any, kwargs: Any) -> tuple[Any, Any]:
    return tuple(map(_copied, args)), {name: _copied(value) for name, value in kwargs.items()}


def _copied(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except (TypeError, NotImplementedError, copy.Error):  # A lock or an open file, for instance.
        return value


def _by_name(fn: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    with contextlib.suppress(TypeError, ValueError):
        return dict(inspect.signature(fn).bind(*args, **kwargs).arguments)
    return {"args": args, **kwargs}


def _numpy_state() -> Snapshot:
    return snapshot({"state": np.random.get_state()})
