"""`check_pure`."""

import contextlib
import copy
import inspect
import random
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import eval_shape

from vernal.core.skeleton import Packed, split
from vernal.testing.snapshot import TRACER, Snapshot, changes, snapshot

# Part of every trace cache key: a new value makes jitted code run its Python again.
_attempt = jax.make_user_context(default_value=None)

_MOST_PLACES = 5
_NOISE_FIX = "Take a key, and draw with jax.random."
_LEAK_FIX = "Return the value instead, or keep it in a state field."


def check_pure(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
    """Raise an `AssertionError` that names each way in which `fn(*args, **kwargs)` is not pure.

    It calls `fn` two or three times and traces it, on copies of the arguments, and finds a mutated
    argument, a draw from NumPy's or Python's global generator, outside state that changes from
    call to call, a result that does, and a leaked tracer. What `fn` does to outside state is done.

    It cannot see a dependence on outside state that holds still during the check, effects on
    files, terminals or networks, or code that these arguments do not reach.

    >>> vn.testing.check_pure(lambda items: items.pop(), [1.0, 2.0])
    Traceback (most recent call last):
    AssertionError: <lambda> is not pure.
    - It mutates its argument items. Return a changed copy instead.
    """
    if not callable(fn):
        raise TypeError(f"check_pure takes a function and then its arguments, not {fn!r}.")
    findings: list[str] = []
    try:
        findings += _from_calls(fn, args, kwargs)
    except jax.errors.UnexpectedTracerError as error:
        findings.append(f"It leaks a tracer and then uses it. {_LEAK_FIX} JAX says: {error}")
    else:
        findings += _from_tracing(fn, args, kwargs, must_trace=not findings)
    if findings:
        name = getattr(fn, "__name__", type(fn).__name__)
        raise AssertionError("\n- ".join([f"{name} is not pure.", *dict.fromkeys(findings)]))


class _Call(NamedTuple):
    result: Snapshot
    outside: Snapshot
    mutated: list[str]


def _call(fn: Any, args: Any, kwargs: Any) -> _Call:
    args, kwargs = _copied((args, kwargs))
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
        yield f"It mutates its argument {_listed(first.mutated)}. Return a changed copy instead."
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
        yield f"It changes outside state: {_listed(changed)}. Pass it in, and return its new value."
    if differing:
        yield (
            f"Two calls with the same arguments differ in {_listed(differing)}: it depends on "
            "changing outside state. Pass that in as an argument."
        )


def _from_tracing(fn: Any, args: Any, kwargs: Any, must_trace: bool) -> Iterator[str]:
    arrays, skeleton = split(_copied((args, kwargs)))

    def on_arrays(arrays: list[Any]) -> Packed:
        args, kwargs = skeleton.join(arrays)
        return Packed(fn(*args, **kwargs))

    try:
        with _attempt(object()), jax.checking_leaks():
            eval_shape(on_arrays, arrays)
    except Exception as error:
        kept = [path for path, value in snapshot({"fn": fn}).items() if value is TRACER]
        if kept:
            yield f"It leaks a tracer into {_listed(kept)}. {_LEAK_FIX}"
        elif str(error).startswith("Leaked") or isinstance(error, jax.errors.UnexpectedTracerError):
            yield f"It leaks a tracer. {_LEAK_FIX} JAX says: {error}"
        elif must_trace:
            warnings.warn(
                f"check_pure could not look for leaked tracers, because the function cannot be "
                f"traced: {type(error).__name__}: {str(error).splitlines()[0]}",
                stacklevel=3,
            )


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


def _listed(paths: list[str]) -> str:
    more = f" and {len(paths) - _MOST_PLACES} more" if len(paths) > _MOST_PLACES else ""
    return ", ".join(paths[:_MOST_PLACES]) + more
