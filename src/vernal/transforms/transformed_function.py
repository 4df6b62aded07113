"""What the transforms have in common: wrapping a function, and passing options on."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx

from vernal.core.skeleton import same_static


class TransformedFunction(eqx.Module):
    """A transformed function. It is a pytree, so the weights of a wrapped module stay visible."""

    function: Any

    @property
    def __wrapped__(self) -> Any:
        return self.function

    def __get__(self: Any, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else eqx.Partial(self, instance)


def wrap(kind: Callable[..., TransformedFunction], function: Any, *options: Any) -> Any:
    """Wrap `function`; if it is None, return a decorator that will."""
    if function is None:
        return functools.partial(_decorate, kind, options)
    return _decorate(kind, options, function)


def _decorate(
    kind: Callable[..., TransformedFunction], options: tuple[Any, ...], function: Any
) -> Any:
    if not callable(function):
        raise TypeError(
            f"A transform takes a function first, not {function!r}. Pass options by keyword."
        )
    return eqx.module_update_wrapper(kind(function, *options))


def changed_options(**options: tuple[Any, Any]) -> dict[str, Any]:
    """Of `name=(value, default)` pairs, the values that are not the default.

    Only these are passed on, so that a replacement need take only the options in use.
    """
    return {
        name: value for name, (value, default) in options.items() if not same_static(value, default)
    }
