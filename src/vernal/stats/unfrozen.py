"""Methods that can be called on the class too, with the parameters among their arguments."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from jax.tree_util import Partial

_P = ParamSpec("_P")
_R = TypeVar("_R")

if TYPE_CHECKING:

    class _Method(Generic[_P, _R]):
        @overload
        def __get__(self, instance: None, owner: type) -> Callable[..., _R]: ...
        @overload
        def __get__(self, instance: object, owner: type) -> Callable[_P, _R]: ...
        def __get__(self, instance: Any, owner: type) -> Any: ...

    def also_unfrozen(method: Callable[Concatenate[Any, _P], _R]) -> _Method[_P, _R]: ...
    def unfrozen_with_args(method: Callable[Concatenate[Any, _P], _R]) -> _Method[_P, _R]: ...

else:

    class also_unfrozen:
        """Make `norm.cdf(x, loc, scale)` mean `norm(loc, scale).cdf(x)`."""

        def __init__(self, method: Any) -> None:
            self._method = method

        def __get__(self, instance: Any, owner: type) -> Any:
            if instance is None:
                return _unfrozen(owner, self._method)
            # Unlike a module's bound method, it can be hashed, and so be given to `jax.jit`.
            return Partial(self._method, instance)

    class unfrozen_with_args(also_unfrozen):
        """Make `gamma.expect(f, (a,), loc)` mean `gamma(a, loc).expect(f)`."""

        def __get__(self, instance: Any, owner: type) -> Any:
            if instance is None:
                return _unfrozen_with_args(owner, self._method)
            return super().__get__(instance, owner)


@functools.cache  # `jax.jit` knows a function by its identity.
def _unfrozen(family: Any, method: Any) -> Callable[..., Any]:
    """A function of the method's required arguments, the parameters, and then its optional ones."""
    _, *own = inspect.signature(method).parameters.values()
    own = [
        p.replace(name=family._unfrozen_names.get(p.name, p.name), annotation=p.empty) for p in own
    ]
    name = f"{family.__name__}.{method.__name__}"

    @functools.cache  # Not at once: the class may not be complete yet.
    def signature() -> inspect.Signature:
        required = [p for p in own if p.default is p.empty]
        return inspect.Signature([*required, *_parameters(family), *own[len(required) :]])

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            given = signature().bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{name}: {error}. Call it as {name}{signature()}.") from None
        arguments = [given.pop(p.name, p.default) for p in own]
        return method(family(**given), *arguments)

    call.__name__, call.__qualname__, call.__doc__ = method.__name__, name, method.__doc__
    return call


@functools.cache
def _unfrozen_with_args(family: Any, method: Any) -> Callable[..., Any]:
    """A function of the method's first argument, `args`, `loc` and `scale`, and then its others."""
    first, *rest = (
        p.replace(annotation=p.empty)
        for p in list(inspect.signature(method).parameters.values())[1:]
    )
    name = f"{family.__name__}.{method.__name__}"

    def call(*args: Any, **kwargs: Any) -> Any:
        places = [p for p in _parameters(family) if p.name in ("loc", "scale")]
        signature = inspect.Signature(
            [first, first.replace(name="args", default=()), *places, *rest]
        )
        try:
            given = signature.bind(*args, **kwargs).arguments
            shapes = given.pop("args", ())
            if len(shapes) != (count := len(_parameters(family)) - len(places)):
                raise TypeError(f"args must hold the {count} shape parameters")
        except TypeError as error:
            raise TypeError(f"{name}: {error}. Call it as {name}{signature}.") from None
        frozen = family(*shapes, **{p.name: given.pop(p.name) for p in places if p.name in given})
        return method(frozen, **given)

    call.__name__, call.__qualname__, call.__doc__ = method.__name__, name, method.__doc__
    return call


def _parameters(family: Any) -> list[inspect.Parameter]:
    kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    return [
        inspect.Parameter(
            f.name, kind, default=empty if f.default is dataclasses.MISSING else f.default
        )
        for f in dataclasses.fields(family)
        if f.init
    ]
