"""Stand-ins for JAX's higher-order functions that look for an override at each call."""

import functools
import types
from typing import Any, TypeVar, cast

from vernal.core.scopes import Function, Override, find_override

# For those that run at once: the position and keyword of each argument that holds functions.
_BODIES = {
    "lax.scan": {0: "f"},
    "lax.cond": {1: "true_fun", 2: "false_fun"},
    "lax.switch": {1: "branches"},
    "lax.while_loop": {0: "cond_fun", 1: "body_fun"},
    "lax.fori_loop": {2: "body_fun"},
    "lax.map": {0: "f"},
    "lax.associative_scan": {0: "fn"},
    "eval_shape": {0: "fun"},
}
_RETURN_A_FUNCTION = ("jit", "vmap", "grad", "value_and_grad", "checkpoint")
NAMES = (*_BODIES, *_RETURN_A_FUNCTION)

_REMEMBERED_SCOPES = 16

_F = TypeVar("_F", bound=Function)


def stand_in(name: str, original: _F, *, by_attribute: bool = False) -> _F:
    """A function like `original` that defers to the override of `name`, if there is one."""
    find = functools.partial(find_override, name, by_attribute=by_attribute)

    def run(*args: Any, **kwargs: Any) -> Any:
        if (override := find()) is None:
            return original(*args, **kwargs)
        arguments = list(args)
        for position, keyword in _BODIES[name].items():
            if position < len(args):
                arguments[position] = _bodies(override, args[position])
            elif keyword in kwargs:
                kwargs[keyword] = _bodies(override, kwargs[keyword])
        with override.running():
            return override.replacement(*arguments, **kwargs)

    def transform(*args: Any, **options: Any) -> Any:
        if by_attribute and find() is None:
            return original(*args, **options)
        if not args and "fun" not in options:
            return functools.partial(transform, **options)
        function, *rest = args or (options.pop("fun"),)
        return _Transformed(find, original, function, tuple(rest), options)

    return cast(_F, functools.wraps(original, updated=())(run if name in _BODIES else transform))


def _bodies(override: Override, argument: Any) -> Any:
    if callable(argument):
        return override.body(argument)
    return tuple(map(override.body, argument))


class _Transformed:
    """What `jit(f)` and its like return: it is transformed by whichever scope it is called in."""

    def __init__(
        self,
        find: Function,
        original: Function,
        function: Function,
        args: tuple[Any, ...],
        options: dict[str, Any],
    ) -> None:
        self._plain = original(function, *args, **options)
        self._find, self._args, self._options = find, args, options
        # The same scopes get the same body, so that a replacement's own jit finds it compiled.
        self._body = functools.lru_cache(_REMEMBERED_SCOPES)(lambda found: found.body(function))
        functools.update_wrapper(self, function, updated=())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if (override := self._find()) is None:
            return self._plain(*args, **kwargs)
        with override.running():
            transformed = override.replacement(self._body(override), *self._args, **self._options)
            return transformed(*args, **kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    # `jax.export` looks for these two on the class.
    lower = property(lambda self: self._plain.lower)
    trace = property(lambda self: self._plain.trace)

    def __getattr__(self, name: str) -> Any:
        """`lower`, `trace` and the like are those of JAX's own function."""
        if name == "_plain" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._plain, name)
