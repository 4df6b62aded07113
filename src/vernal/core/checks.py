"""The scope in which invalid traced values raise instead of giving NaN."""

import contextlib
from collections.abc import Iterator
from typing import Any

import equinox as eqx
import jax

from vernal.core.scopes import without_overrides

# Part of every JAX trace cache key, so a function jitted outside the scope is traced again in it.
_enabled = jax.make_user_context(default_value=False)


@contextlib.contextmanager
def checks() -> Iterator[None]:
    """Return a context manager in which invalid traced parameters raise an error at run time.

    It applies to the current thread only. Outside it, an invalid traced parameter gives NaN, which
    has no run-time cost. Concrete parameters are always checked.

    >>> entropy = jax.jit(lambda scale: dist.Normal(0.0, scale).entropy())
    >>> print(entropy(-1.0))
    nan
    >>> with vn.checks():
    ...     print(entropy(1.0).round(4))  # With -1.0 it would raise.
    1.4189
    """
    with _enabled(True):
        yield


def checks_enabled() -> bool:
    return _enabled.value


def raised_if(value: Any, condition: Any, message: str) -> Any:
    """`value`, which raises when it is computed if the traced `condition` holds anywhere."""
    with without_overrides():
        return eqx.error_if(value, condition, message)
