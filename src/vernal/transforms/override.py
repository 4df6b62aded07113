"""`override_context`."""

import contextlib
import difflib
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

import jax
from jaxtyping import PyTree

from vernal.core.dispatch import NAMES, stand_in
from vernal.core.scopes import Function, Scope, entered


def override_context(
    replacements: Mapping[str, Callable[..., PyTree]], *, patch_jax: bool = False
) -> AbstractContextManager[None]:
    """Return a context manager in which some of JAX's higher-order functions are replaced.

    The override applies in the current thread to the `filter_*` functions, to everything in Vernal
    that is built on them, and to `vernal.lax`. A replacement is called with the same arguments as
    JAX's function. When it calls the `vernal.lax` function of the same name, that call goes to the
    replacement of the next enclosing context, or to JAX if there is none. Inside the functions that
    it is given, such as the body of a loop, the replacement applies again.

    Args:
        replacements: A dict from names to replacement functions. The names are "lax.scan",
            "lax.cond", "lax.switch", "lax.while_loop", "lax.fori_loop", "lax.map",
            "lax.associative_scan", "jit", "vmap", "grad", "value_and_grad", "checkpoint" and
            "eval_shape". `vernal.overrides` has ready-made dicts.
        patch_jax: Whether the override also applies to code that looks the function up on JAX's
            modules when it calls it, as in `jax.lax.scan(...)`.

    >>> def announce(f, *args, **options):
    ...     print("scanning")
    ...     return vn.lax.scan(f, *args, **options)
    >>> with vn.override_context({"lax.scan": announce}):
    ...     total, _ = vn.filter_scan(lambda total, x: (total + x, None), 0, jnp.arange(4))
    scanning
    """
    if not isinstance(replacements, Mapping):
        raise TypeError(
            f"override_context takes a dict such as {{'lax.scan': my_scan}}, not {replacements!r}. "
            "Call a ready-made override to get one: vn.overrides.python_loops()."
        )
    for name, replacement in replacements.items():
        _check(name, replacement)
    pairs = tuple((name, _hashable(replacements[name])) for name in sorted(replacements))
    return _opened(Scope(pairs, bool(patch_jax)))


def _check(name: Any, replacement: Any) -> None:
    if name not in NAMES:
        close = difflib.get_close_matches(str(name).removeprefix("jax."), NAMES, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ValueError(f"Cannot override {name!r}.{hint} The known names: {', '.join(NAMES)}.")
    if not callable(replacement):
        raise TypeError(
            f"The replacement for {name!r} is {replacement!r}. Give a function like jax.{name}."
        )


def _hashable(function: Function) -> Function:
    """A scope is a cache key. What cannot be one gets a new identity, and so fresh traces."""
    try:
        hash(function)
    except TypeError:
        return lambda *args, **kwargs: function(*args, **kwargs)
    return function


@contextlib.contextmanager
def _opened(scope: Scope) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for name, _ in scope.replacements if scope.patch_jax else ():
            for patch in _PATCHES[name]:
                stack.enter_context(patch.applied())
        stack.enter_context(entered(scope))
        yield


class _Patch:
    """One attribute of JAX, which holds a stand-in while any scope in any thread needs it.

    The stand-in reads the calling thread's scopes, so other threads get JAX's own function.
    """

    def __init__(self, name: str, attribute: str) -> None:
        self._name, self._attribute = name, attribute
        self._module = jax.lax if name.startswith("lax.") else jax
        self._lock = threading.Lock()
        self._users = 0
        self._original: Any = None

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        with self._lock:
            if self._users == 0:
                self._original = getattr(self._module, self._attribute)
                patched = stand_in(self._name, self._original, by_attribute=True)
                setattr(self._module, self._attribute, patched)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    setattr(self._module, self._attribute, self._original)


_PATCHES = {name: [_Patch(name, name.removeprefix("lax."))] for name in NAMES}
if "remat" in vars(jax):
    _PATCHES["checkpoint"].append(_Patch("checkpoint", "remat"))
