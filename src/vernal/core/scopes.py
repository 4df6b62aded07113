"""The stack of override scopes, and which function a name stands for under it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax

Function = Callable[..., Any]


class Scope(NamedTuple):
    replacements: tuple[tuple[str, Function], ...]
    patch_jax: bool


class _Running(NamedTuple):
    """Marks that the replacement from scope `depth` is running, so its own calls look past it."""

    name: str
    depth: int


Stack = tuple[Scope | _Running, ...]

# Per thread, and part of every JAX trace cache key, so no trace is served across scopes.
_stack = jax.make_user_context(default_value=())


def entered(scope: Scope) -> Any:
    """A context manager within which `scope` is the innermost."""
    return _stack((*_stack.value, scope))


def without_overrides() -> Any:
    """A context manager for another library's code that Vernal runs for its own ends."""
    return _stack(())


class Override(NamedTuple):
    """The replacement that a call has resolved to, and the scopes that the call was made in."""

    replacement: Function
    call_site: Stack
    mark: _Running

    def running(self) -> Any:
        """A context manager for the replacement's own code."""
        return _stack((*self.call_site, self.mark))

    def body(self, function: Function) -> Function:
        """Wrap the caller's function, so that inside it the replacement applies again."""
        inside = (*self.call_site, self.mark)

        @functools.wraps(function, updated=())
        def in_callers_scopes(*args: Any, **kwargs: Any) -> Any:
            # A replacement may open scopes of its own, or call the body after the scope has
            # closed, as a `custom_vjp` backward rule does.
            now = _stack.value
            opened = now[len(inside) :] if now[: len(inside)] == inside else ()
            with _stack((*self.call_site, *filter(_is_scope, opened))):
                return function(*args, **kwargs)

        return in_callers_scopes


def _is_scope(entry: Scope | _Running) -> bool:
    return isinstance(entry, Scope)


def find_override(name: str, *, by_attribute: bool = False) -> Override | None:
    """The innermost replacement for `name` that is not already running.

    A call made `by_attribute` of JAX reaches only scopes that patch it.
    """
    stack = _stack.value
    index = len(stack)
    while index > 0:
        index -= 1
        entry = stack[index]
        if isinstance(entry, _Running):
            if entry.name == name:
                index, by_attribute = entry.depth, False
        elif entry.patch_jax or not by_attribute:
            for known, replacement in entry.replacements:
                if known == name:
                    return Override(replacement, stack, _Running(name, index))
    return None
